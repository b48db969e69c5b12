// SLIC superpixels (Achanta et al., 2012). This file is a worker's script.
// Returns each pixel's superpixel number; `step` is a superpixel's side in pixels.
function slic(rgba, width, height, step) {
  const ITERATIONS = 5;
  const COMPACTNESS = 9;
  const count = width * height;

  function toLab() {
    const linear = Float32Array.from({ length: 256 }, (_, n) =>
      n > 10 ? ((n / 255 + 0.055) / 1.055) ** 2.4 : n / 255 / 12.92);
    const curve = Float32Array.from({ length: 8193 }, (_, n) =>
      n > 72 ? Math.cbrt(n / 8192) : (7.787 * n) / 8192 + 16 / 116);
    const lab = new Float32Array(3 * count);
    for (let p = 0; p < count; p++) {
      const r = linear[rgba[4 * p]], g = linear[rgba[4 * p + 1]], b = linear[rgba[4 * p + 2]];
      const x = curve[(8192 * (0.434 * r + 0.3762 * g + 0.1898 * b)) | 0];
      const y = curve[(8192 * (0.2127 * r + 0.7151 * g + 0.0722 * b)) | 0];
      const z = curve[(8192 * (0.0177 * r + 0.1095 * g + 0.8728 * b)) | 0];
      lab[3 * p] = 116 * y;
      lab[3 * p + 1] = 500 * (x - y);
      lab[3 * p + 2] = 200 * (y - z);
    }
    return lab;
  }

  // Each row of the result is x, y, L, a, b and the number of pixels.
  function centresOf(lab, owner, total) {
    const centres = new Float64Array(6 * total);
    for (let y = 0, p = 0; y < height; y++) {
      for (let x = 0; x < width; x++, p++) {
        const c = 6 * owner[p];
        centres[c] += x;
        centres[c + 1] += y;
        centres[c + 2] += lab[3 * p];
        centres[c + 3] += lab[3 * p + 1];
        centres[c + 4] += lab[3 * p + 2];
        centres[c + 5]++;
      }
    }
    for (let c = 0; c < centres.length; c += 6) for (let n = 0; n < 5; n++) centres[c + n] /= centres[c + 5];
    return centres;
  }

  function assign(lab, centres, owner, nearest) {
    const weight = (COMPACTNESS / step) ** 2;
    nearest.fill(Infinity);
    for (let c = 0; c < centres.length; c += 6) {
      if (!centres[c + 5]) continue;
      const cx = centres[c], cy = centres[c + 1], l = centres[c + 2], a = centres[c + 3], b = centres[c + 4];
      const left = Math.max(0, cx - step) | 0, right = Math.min(width, cx + step + 1) | 0;
      const bottom = Math.min(height, cy + step + 1) | 0, number = (c / 6) | 0;
      for (let y = Math.max(0, cy - step) | 0; y < bottom; y++) {
        for (let x = left, p = y * width + left; x < right; x++, p++) {
          const dl = lab[3 * p] - l, da = lab[3 * p + 1] - a, db = lab[3 * p + 2] - b;
          const distance = dl * dl + da * da + db * db + weight * ((x - cx) * (x - cx) + (y - cy) * (y - cy));
          if (distance < nearest[p]) {
            nearest[p] = distance;
            owner[p] = number;
          }
        }
      }
    }
  }

  // Numbers the connected pieces. A crumb joins the earlier neighbour nearest to it in colour.
  function connected(lab, owner) {
    const pieces = new Int32Array(count).fill(-1), members = new Int32Array(count), colours = [];
    for (let seed = 0; seed < count; seed++) {
      if (pieces[seed] >= 0) continue;
      const number = colours.length, touching = new Set();
      let size = 1, l = 0, a = 0, b = 0;
      const visit = (p) => {
        if (pieces[p] < 0 && owner[p] === owner[seed]) pieces[(members[size++] = p)] = number;
        else if (pieces[p] >= 0 && pieces[p] !== number) touching.add(pieces[p]);
      };
      pieces[(members[0] = seed)] = number;
      for (let n = 0; n < size; n++) {
        const p = members[n], x = p % width;
        l += lab[3 * p];
        a += lab[3 * p + 1];
        b += lab[3 * p + 2];
        if (x > 0) visit(p - 1);
        if (x < width - 1) visit(p + 1);
        if (p >= width) visit(p - width);
        if (p < count - width) visit(p + width);
      }
      const colour = [l / size, a / size, b / size];
      if (size >= (step * step) / 10 || !touching.size) {
        colours.push(colour);
        continue;
      }
      const gap = (other) => colours[other].reduce((sum, value, n) => sum + (value - colour[n]) ** 2, 0);
      const closest = [...touching].reduce((best, other) => (gap(other) < gap(best) ? other : best));
      for (let n = 0; n < size; n++) pieces[members[n]] = closest;
    }
    return pieces;
  }

  const lab = toLab(), owner = new Int32Array(count), nearest = new Float32Array(count);
  const across = Math.ceil(width / step), down = Math.ceil(height / step);
  for (let y = 0, p = 0; y < height; y++) {
    for (let x = 0; x < width; x++, p++) owner[p] = (((y * down) / height) | 0) * across + (((x * across) / width) | 0);
  }
  for (let n = 0; n < ITERATIONS; n++) assign(lab, centresOf(lab, owner, across * down), owner, nearest);
  return connected(lab, owner);
}

// From coarse to fine: a superpixel's side as a share of the photo's longer side.
const SCALES = [1 / 8, 1 / 12, 1 / 18, 1 / 27, 1 / 40, 1 / 60, 1 / 100];

onmessage = ({ data: { rgba, width, height, scale } }) => {
  const started = performance.now();
  const pieces = slic(rgba, width, height, Math.max(3, Math.round(SCALES[scale] * Math.max(width, height))));
  postMessage({ pieces, scales: SCALES.length, milliseconds: performance.now() - started }, [pieces.buffer]);
};
