// A photo's classes at its full size, and the ways to paint them. Points are [x, y] in its pixels.
// A run is [first pixel, length, class]; a change is a run followed by the class that it replaced.
export class Mask {
  constructor([width, height]) {
    Object.assign(this, { width, height, pixels: new Uint8Array(width * height), changes: [], dirty: [0, width * height] });
  }

  // Takes the server's runs, and lays those not yet saved and the stroke under way over them.
  // Returns whether that altered any pixel.
  load(runs, unsaved) {
    const before = this.pixels, pixels = (this.pixels = new Uint8Array(before.length));
    for (const [start, length, label] of [...runs, ...unsaved, ...this.changes]) pixels.fill(label, start, start + length);
    let p = 0;
    while (p < pixels.length && pixels[p] === before[p]) p++;
    if (p < pixels.length) this.dirty = [0, pixels.length];
    return p < pixels.length;
  }

  // The changes since this was last called.
  takeChanges() {
    return this.changes.splice(0);
  }

  revert(changes) {
    for (const [start, length, , replaced] of changes.toReversed()) this.paint(start, start + length, replaced);
  }

  paint(start, end, label) {
    const { pixels, dirty } = this;
    for (let p = start, first = start; p < end; first = p) {
      const replaced = pixels[p];
      while (p < end && pixels[p] === replaced) p++;
      if (replaced === label) continue;
      pixels.fill(label, first, p);
      this.changes.push([first, p - first, label, replaced]);
      [dirty[0], dirty[1]] = [Math.min(dirty[0], first), Math.max(dirty[1], p)];
    }
  }

  // The pixels of row y whose centres lie between `left` and `right`.
  paintRow(y, left, right, label) {
    if (y < 0 || y >= this.height) return;
    const row = y * this.width;
    this.paint(row + Math.max(0, Math.round(left)), row + Math.min(this.width, Math.round(right)), label);
  }

  // Spans of a grid that covers the photo and may be coarser.
  paintSpans(spans, grid, label) {
    const across = this.width / grid.width, down = this.height / grid.height;
    for (const [row, left, right] of spans) {
      for (let y = Math.round(row * down); y < Math.round((row + 1) * down); y++) this.paintRow(y, left * across, right * across, label);
    }
  }

  relabel(old, label) {
    const { pixels } = this;
    for (let start = pixels.indexOf(old), end = start; start >= 0; start = end = pixels.indexOf(old, end)) {
      while (pixels[end] === old) end++;
      this.paint(start, end, label);
    }
  }

  // What a round brush covers on its way between two points.
  line([x0, y0], [x1, y1], radius, label) {
    const reach = radius / Math.hypot(x1 - x0, y1 - y0), [dx, dy] = [(y0 - y1) * reach, (x1 - x0) * reach];
    if (isFinite(reach)) this.polygon([[x0 + dx, y0 + dy], [x1 + dx, y1 + dy], [x1 - dx, y1 - dy], [x0 - dx, y0 - dy]], label);
    for (let y = Math.round(y1 - radius); y < Math.round(y1 + radius); y++) {
      const half = Math.sqrt(Math.max(0, radius ** 2 - (y + 0.5 - y1) ** 2));
      this.paintRow(y, x1 - half, x1 + half, label);
    }
  }

  polygon(corners, label) {
    const heights = corners.map(([, y]) => y), edges = corners.map((corner, n) => [corner, corners.at(n - 1)]);
    const bottom = Math.min(this.height, Math.max(...heights));
    for (let y = Math.max(0, Math.floor(Math.min(...heights))); y < bottom; y++) {
      const crossings = edges
        .filter(([a, b]) => a[1] <= y + 0.5 !== b[1] <= y + 0.5)
        .map(([a, b]) => a[0] + ((y + 0.5 - a[1]) * (b[0] - a[0])) / (b[1] - a[1]))
        .sort((a, b) => a - b);
      for (let n = 0; n < crossings.length; n += 2) this.paintRow(y, crossings[n], crossings[n + 1], label);
    }
  }

  // A mode filter over 5×5 pixels that lie `step` apart: the many-label form of opening and closing.
  smooth(step) {
    const { width, height } = this, before = this.pixels.slice(), votes = new Uint8Array(256), below = step * width;
    for (let p = 0; p < before.length; p++) {
      const own = before[p];
      if (before[p - step] === own && before[p + step] === own && before[p - below] === own && before[p + below] === own) continue;
      const x = p % width, y = (p - x) / width;
      let winner = own;
      votes.fill(0);
      for (let v = y - 2 * step; v <= y + 2 * step; v += step) {
        for (let u = x - 2 * step; u <= x + 2 * step; u += step) {
          if (u < 0 || v < 0 || u >= width || v >= height) continue;
          const label = before[v * width + u];
          if (++votes[label] > votes[winner]) winner = label;
        }
      }
      if (votes[winner] > votes[own]) this.paint(p, p + 1, winner);
    }
  }

  // The pixel under a point, in this mask or in a grid that covers it; -1 outside.
  at([x, y], grid = this) {
    if (!(x >= 0 && y >= 0 && x < this.width && y < this.height)) return -1;
    return Math.floor((y * grid.height) / this.height) * grid.width + Math.floor((x * grid.width) / this.width);
  }
}

// The connected pixels of a grid that share the seed's value, as spans [y, left, right).
export function regionOf({ pixels, width }, seed) {
  const value = pixels[seed], seen = new Set(), seeds = [seed], spans = [];
  while (seeds.length) {
    let start = seeds.pop(), end = start;
    const y = Math.floor(start / width), row = y * width;
    while (start > row && pixels[start - 1] === value) start--;
    if (seen.has(start)) continue;
    seen.add(start);
    while (end < row + width && pixels[end] === value) end++;
    spans.push([y, start - row, end - row]);
    for (const shift of [-width, width]) {
      const first = start + shift;
      if (first < 0 || first >= pixels.length) continue;
      for (let p = first; p < end + shift; p++) if (pixels[p] === value && (p === first || pixels[p - 1] !== value)) seeds.push(p);
    }
  }
  return spans;
}
