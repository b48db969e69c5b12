// The photo with its layers, zoomed and panned as one.
class Stage {
  constructor() {
    this.photo = make("img", { draggable: false, alt: "" });
    [this.tint, this.borders, this.cursor] = ["tint", "borders", "cursor"].map((className) => make("canvas", { className }));
    this.layers = make("div", { className: "layers" }, this.photo, this.tint, this.borders, this.cursor);
    this.element = make("div", { className: "stage" }, this.layers);
    new ResizeObserver(() => this.sheet && this.fit()).observe(this.element);
  }

  // Resolves to the photo's pixels.
  async show(sheet, address, labels) {
    const { width, height } = (this.sheet = sheet);
    this.colours = new Uint32Array(256).fill(0xffffffff);
    labels.forEach(([, [r, g, b]], n) => (this.colours[n] = n ? (0xff << 24) | (b << 16) | (g << 8) | r : 0));
    for (const layer of this.layers.children) Object.assign(layer, { width, height });
    this.layers.hidden = !address;
    this.fit();
    this.drawLabels();
    if (!address) return null;
    const photo = Object.assign(new Image(), { src: (this.photo.src = address) });
    await photo.decode();
    const context = new OffscreenCanvas(width, height).getContext("2d");
    context.drawImage(photo, 0, 0);
    return context.getImageData(0, 0, width, height).data;
  }

  fit() {
    const { clientWidth, clientHeight } = this.element, { width, height } = this.sheet;
    const zoom = Math.min(clientWidth / width, clientHeight / height) || 1;
    this.place(zoom, (clientWidth - zoom * width) / 2, (clientHeight - zoom * height) / 2);
  }

  place(zoom, left, top) {
    Object.assign(this, { zoom, left, top });
    this.layers.style.transform = `translate(${left}px, ${top}px) scale(${zoom})`;
  }

  // The point under `event`, or else the middle, stays where it is.
  zoomBy(factor, event) {
    const frame = this.element.getBoundingClientRect();
    const [x, y] = event ? [event.clientX - frame.left, event.clientY - frame.top] : [frame.width / 2, frame.height / 2];
    const zoom = Math.min(40, Math.max(0.1, this.zoom * factor)), change = zoom / this.zoom;
    this.place(zoom, x - (x - this.left) * change, y - (y - this.top) * change);
  }

  pointOf(event) {
    const { left, top } = this.tint.getBoundingClientRect();
    return [(event.clientX - left) / this.zoom, (event.clientY - top) / this.zoom];
  }

  drawLabels() {
    const { labels } = this.sheet;
    this.fillLayer(this.tint, (p) => this.colours[labels[p]]);
  }

  drawBorders(pieces) {
    const { width } = this.sheet;
    const differs = (p, other) => other < pieces.length && pieces[p] !== pieces[other];
    this.fillLayer(this.borders, (p) => (((p + 1) % width && differs(p, p + 1)) || differs(p, p + width) ? 0x70ffffff : 0));
  }

  // What a click would paint: a region's pixels, the brush, or the polygon so far.
  drawCursor({ region = [], circle, corners = [] }) {
    const context = this.cursor.getContext("2d"), { width, height } = this.sheet;
    context.clearRect(0, 0, width, height);
    Object.assign(context, { fillStyle: "#fff6", strokeStyle: "#fff", lineWidth: Math.max(0.7, 1.5 / this.zoom) });
    for (const p of region) context.fillRect(p % width, Math.floor(p / width), 1, 1);
    context.beginPath();
    if (circle) context.arc(...circle, 0, 2 * Math.PI);
    for (const corner of corners) context.lineTo(...corner);
    context.stroke();
  }

  fillLayer(canvas, colourAt) {
    const image = new ImageData(canvas.width, canvas.height), pixels = new Uint32Array(image.data.buffer);
    for (let p = 0; p < pixels.length; p++) pixels[p] = colourAt(p);
    canvas.getContext("2d").putImageData(image, 0, 0);
  }
}
