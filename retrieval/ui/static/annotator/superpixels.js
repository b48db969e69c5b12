const LONGEST_SIDE = 1200;
const FIRST_SCALE = 3;

// Fetched once, so that superpixels keep coming while the server is away.
const SCRIPT = URL.createObjectURL(await (await fetch("slic.js")).blob());

// The superpixels of the photo on show, computed in a worker on a reduced copy of it.
export class Superpixels {
  constructor(onChange) {
    Object.assign(this, { onChange, scale: FIRST_SCALE, scales: FIRST_SCALE + 2, source: null, grid: null, summary: "" });
  }

  setImage(image) {
    this.worker?.terminate();
    Object.assign(this, { source: null, grid: null, summary: "" });
    if (!image) return;
    const shrink = Math.min(1, LONGEST_SIDE / Math.max(image.width, image.height));
    const [width, height] = [image.width, image.height].map((side) => Math.ceil(side * shrink - 1e-6));
    const context = new OffscreenCanvas(width, height).getContext("2d");
    context.drawImage(image, 0, 0, width, height);
    this.source = context.getImageData(0, 0, width, height);
    this.rescale(0);
  }

  // The grid on show stays usable until the new one arrives.
  rescale(steps) {
    const { source } = this, scale = this.scale + steps;
    if (!source || scale < 0 || scale >= this.scales) return;
    const { width, height } = source;
    this.worker?.terminate();
    Object.assign(this, { scale, summary: "Computing superpixels…", worker: new Worker(SCRIPT) });
    this.worker.postMessage({ rgba: source.data, width, height, scale });
    this.worker.onmessage = ({ data: { pieces, scales, milliseconds } }) => {
      const count = 1 + pieces.reduce((most, piece) => Math.max(most, piece));
      const summary = `${count} superpixels in ${Math.round(milliseconds)} ms`;
      Object.assign(this, { scales, summary, grid: { pixels: pieces, width, height } });
      this.onChange();
    };
  }
}
