// Browsers bear no larger canvas. Past it, the mask is drawn from every second or third pixel.
const CANVAS_PIXELS = 4096 * 4096, CANVAS_SIDE = 16384;

// The photo with its layers, zoomed and panned as one. Points are in the mask's pixels.
export class Stage {
  constructor(element) {
    Object.assign(this, { element, mask: null, grid: null, fitted: true });
    for (const name of ["layers", "tint", "borders", "cursor"]) this[name] = element.querySelector(`.${name}`);
    new ResizeObserver(() => this.mask && this.fitted && this.fit()).observe(element);
  }

  // `canvasSize` is that of the superpixels, which is fine enough for the cursor too.
  show(mask, image, canvasSize) {
    Object.assign(this, { mask, grid: null });
    this.layers.hidden = !mask;
    if (!mask) return;
    const { width, height } = mask;
    this.stride = Math.ceil(Math.max(Math.sqrt((width * height) / CANVAS_PIXELS), Math.max(width, height) / CANVAS_SIDE));
    Object.assign(this.layers.style, { width: `${width}px`, height: `${height}px` });
    Object.assign(this.tint, { width: Math.ceil(width / this.stride), height: Math.ceil(height / this.stride) });
    for (const canvas of [this.borders, this.cursor]) Object.assign(canvas, { width: canvasSize.width, height: canvasSize.height });
    this.layers.querySelector("img").replaceWith(Object.assign(image.cloneNode(), { alt: "", draggable: false }));
    mask.dirty = [0, width * height];
    this.fit();
  }

  // The background is clear, and ignored pixels are white.
  setColors(colors) {
    this.colors = new Uint32Array(256).fill(0xffffffff);
    colors.forEach(([r, g, b], n) => (this.colors[n] = n ? (0xff << 24) | (b << 16) | (g << 8) | r : 0));
  }

  fittingZoom() {
    return Math.min(this.element.clientWidth / this.mask.width, this.element.clientHeight / this.mask.height) || 1;
  }

  fit() {
    const { clientWidth, clientHeight } = this.element, { width, height } = this.mask, zoom = this.fittingZoom();
    this.place(zoom, (clientWidth - zoom * width) / 2, (clientHeight - zoom * height) / 2);
    this.fitted = true;
  }

  place(zoom, left, top) {
    Object.assign(this, { zoom, left, top, fitted: false });
    this.layers.style.transform = `translate(${left}px, ${top}px) scale(${zoom})`;
  }

  // The point under `event`, or else the middle, stays where it is.
  zoomBy(factor, event) {
    const frame = this.element.getBoundingClientRect();
    const [x, y] = event ? [event.clientX - frame.left, event.clientY - frame.top] : [frame.width / 2, frame.height / 2];
    const zoom = Math.min(40, Math.max(this.fittingZoom() / 4, this.zoom * factor)), change = zoom / this.zoom;
    this.place(zoom, x - (x - this.left) * change, y - (y - this.top) * change);
  }

  pointOf(event) {
    const { left, top } = this.tint.getBoundingClientRect();
    return [(event.clientX - left) / this.zoom, (event.clientY - top) / this.zoom];
  }

  // Only the rows that have changed since they were last drawn.
  drawMask() {
    const { stride, colors, tint } = this, { pixels, width, dirty: [first, end] } = this.mask;
    if (first >= end) return;
    this.mask.dirty = [pixels.length, 0];
    const top = Math.floor(first / width / stride), bottom = Math.min(tint.height, Math.ceil(end / width / stride));
    drawRows(tint, top, bottom, (row, y) => {
      for (let x = 0, p = y * stride * width; x < row.length; x++, p += stride) row[x] = colors[pixels[p]];
    });
  }

  drawBorders(grid) {
    if (!grid || grid === this.grid) return;
    const { pixels, width, height } = (this.grid = grid);
    drawRows(this.borders, 0, height, (row, y) => {
      for (let x = 0, p = y * width; x < width; x++, p++) {
        if ((x + 1 < width && pixels[p] !== pixels[p + 1]) || (y + 1 < height && pixels[p] !== pixels[p + width])) row[x] = 0x70ffffff;
      }
    });
  }

  // What a click would paint: a superpixel's spans, the brush, or the polygon so far.
  drawCursor({ spans = [], circle, corners = [] }) {
    const context = this.cursor.getContext("2d");
    context.reset();
    if (!this.mask) return;
    context.fillStyle = "#fff6";
    for (const [y, left, right] of spans) context.fillRect(left, y, right - left, 1);
    const scale = this.cursor.width / this.mask.width;
    context.scale(scale, scale);
    Object.assign(context, { strokeStyle: "#fff", lineWidth: Math.max(0.7 / scale, 1.5 / this.zoom) });
    if (circle) context.arc(...circle, 0, 2 * Math.PI);
    for (const corner of corners) context.lineTo(...corner);
    context.stroke();
  }
}

function drawRows(canvas, top, bottom, fillRow) {
  const { width } = canvas, image = new ImageData(width, bottom - top), pixels = new Uint32Array(image.data.buffer);
  for (let y = top; y < bottom; y++) fillRow(pixels.subarray((y - top) * width, (y - top + 1) * width), y);
  canvas.getContext("2d").putImageData(image, 0, top);
}
