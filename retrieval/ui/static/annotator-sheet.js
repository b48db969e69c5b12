const UNDO_STEPS = 100;

// One photo's labels, with their history and what the server has yet to confirm.
class Sheet {
  constructor([width, height], runs) {
    Object.assign(this, { width, height, id: Math.random(), edit: 0, savedEdit: 0, undos: [], redos: [] });
    this.labels = new Uint8Array(width * height);
    this.editOf = new Uint32Array(width * height); // the edit that last changed each pixel
    this.stroke = new Map(); // pixel to its label before the edit under way
    this.acknowledge(0, runs);
  }

  // Takes the server's mask, with another tab's work in it, wherever nothing newer is waiting here.
  acknowledge(edit, runs) {
    if (edit < this.savedEdit) return;
    this.savedEdit = edit;
    for (const [start, length, label] of runs) {
      for (let p = start; p < start + length; p++) if (this.editOf[p] <= this.savedEdit) this.labels[p] = label;
    }
  }

  unsavedRuns() {
    const runs = [];
    for (let p = 0; p < this.labels.length; p++) {
      if (this.editOf[p] <= this.savedEdit) continue;
      const last = runs.at(-1);
      if (last && last[0] + last[1] === p && last[2] === this.labels[p]) last[1]++;
      else runs.push([p, 1, this.labels[p]]);
    }
    return runs;
  }

  set(p, label) {
    if (this.labels[p] === label) return;
    if (!this.stroke.has(p)) this.stroke.set(p, this.labels[p]);
    this.labels[p] = label;
    this.editOf[p] = this.edit + 1;
  }

  // Ends the edit under way, and files its inverse.
  finish(history = this.undos) {
    if (!this.stroke.size) return false;
    history.push([Uint32Array.from(this.stroke.keys()), Uint8Array.from(this.stroke.values())]);
    if (history.length > UNDO_STEPS) history.shift();
    this.stroke = new Map();
    this.edit++;
    return true;
  }

  travel(from, to) {
    const [pixels, labels] = from.pop() ?? [[], []];
    pixels.forEach((p, n) => this.set(p, labels[n]));
    this.finish(to);
  }

  at([x, y]) {
    return x >= 0 && y >= 0 && x < this.width && y < this.height ? Math.floor(y) * this.width + Math.floor(x) : -1;
  }

  // The connected pixels that share the seed's value in `map`.
  regionOf(map, seed) {
    const { width } = this, seen = new Uint8Array(map.length), region = [seed];
    seen[seed] = 1;
    for (const p of region) {
      for (const next of [p % width ? p - 1 : -1, (p + 1) % width ? p + 1 : -1, p - width, p + width]) {
        if (next >= 0 && next < map.length && !seen[next] && map[next] === map[seed]) {
          seen[next] = 1;
          region.push(next);
        }
      }
    }
    return region;
  }

  fill(map, seed, label) {
    for (const p of this.regionOf(map, seed)) this.set(p, label);
  }

  relabel(old, label) {
    this.labels.forEach((value, p) => value === old && this.set(p, label));
  }

  dab([cx, cy], radius, label) {
    for (let y = Math.floor(cy - radius); y <= cy + radius; y++) {
      for (let x = Math.floor(cx - radius); x <= cx + radius; x++) {
        const p = this.at([x, y]);
        if (p >= 0 && Math.hypot(x + 0.5 - cx, y + 0.5 - cy) <= radius) this.set(p, label);
      }
    }
  }

  polygon(corners, label) {
    for (let y = 0; y < this.height; y++) {
      const crossings = corners
        .map((corner, n) => [corner, corners.at(n - 1)])
        .filter(([a, b]) => a[1] <= y + 0.5 !== b[1] <= y + 0.5)
        .map(([a, b]) => a[0] + ((y + 0.5 - a[1]) * (b[0] - a[0])) / (b[1] - a[1]))
        .sort((a, b) => a - b);
      for (let n = 0; n < crossings.length; n += 2) {
        const end = Math.min(this.width, Math.round(crossings[n + 1]));
        for (let x = Math.max(0, Math.round(crossings[n])); x < end; x++) this.set(y * this.width + x, label);
      }
    }
  }

  // A mode filter: the many-label form of opening and closing. It removes specks and ragged edges.
  smooth(reach = 2) {
    const { width, height } = this, before = this.labels.slice(), votes = new Uint8Array(256);
    for (let p = 0; p < before.length; p++) {
      const x = p % width, y = (p - x) / width;
      const around = [before[p - 1], before[p + 1], before[p - width], before[p + width]];
      if (around.every((label) => label === undefined || label === before[p])) continue;
      let winner = before[p];
      votes.fill(0);
      for (let v = Math.max(0, y - reach); v <= Math.min(height - 1, y + reach); v++) {
        for (let u = Math.max(0, x - reach); u <= Math.min(width - 1, x + reach); u++) {
          const label = before[v * width + u];
          if (++votes[label] > votes[winner]) winner = label;
        }
      }
      if (votes[winner] > votes[before[p]]) this.set(p, winner);
    }
  }
}
