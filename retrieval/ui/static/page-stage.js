const DRAG_PIXELS = 8;
const LEAST_NAMED_SHARE = 0.002; // of the photo; smaller parts of the mask get no name on them

// A parsed photo. Pointing at a garment lights it, a click chooses it, and a drag draws a box.
class Stage {
  constructor(element, page) {
    Object.assign(this, { element, page, figure: element.closest(".parsed") });
    element.onpointerdown = (event) => ([this.start, this.edges] = [event, null]);
    element.onpointermove = (event) => this.onMove(event);
    element.onpointerup = (event) => this.onRelease(event);
    element.onpointercancel = () => ((this.start = null), this.drawBox(null));
    element.onclick = (event) => void (this.edges && event.detail && event.preventDefault()); // a drag's end
    element.ondragstart = () => false;
    const pointed = ({ target }) => this.light(target.closest("[data-garment]")?.dataset.garment);
    this.figure.addEventListener("pointerover", pointed);
    this.figure.addEventListener("focusin", pointed);
    for (const type of ["pointerleave", "focusout"]) this.figure.addEventListener(type, () => this.light());
    this.figure.addEventListener("change", () => this.draw());
  }

  update() {
    if (this.address !== this.element.dataset.mask) {
      [this.address, this.loading, this.pointed] = [this.element.dataset.mask, null, null];
      this.paint(null);
    }
    this.drawBox(null);
    this.draw();
  }

  // Fetched when first needed, so that hits never wait for it.
  mask() {
    return (this.loading ??= fetch(this.address)
      .then((response) => response.json())
      .then((mask) => ({ ...mask, classes: Uint8Array.from(atob(mask.classes), (c) => c.charCodeAt()) }))
      .catch(() => null));
  }

  placeOf(event) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((v) => Math.min(0.999, Math.max(0, v)));
  }

  async linkAt(event) {
    const [x, y] = this.placeOf(event);
    const mask = await this.mask();
    const name = mask?.labels[mask.classes[Math.floor(y * mask.height) * mask.width + Math.floor(x * mask.width)]];
    return [...this.figure.querySelectorAll("a[data-garment]")].find((link) => link.dataset.garment === name);
  }

  async onMove(event) {
    if (!event.buttons) this.start = null;
    if (!this.start) return this.light((await this.linkAt(event))?.dataset.garment);
    const [across, down] = [event.clientX - this.start.clientX, event.clientY - this.start.clientY];
    if (!this.element.dataset.boxBase || Math.min(Math.abs(across), Math.abs(down)) < DRAG_PIXELS) return;
    this.element.setPointerCapture(event.pointerId);
    const [a, b] = [this.placeOf(this.start), this.placeOf(event)];
    this.edges = [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[0], b[0]), Math.max(a[1], b[1])];
    this.drawBox(this.edges);
  }

  // Not on `click`: after a quick drag, Chromium takes the next tap for the end of a fling.
  onRelease(event) {
    const pressed = this.start?.button === 0;
    this.start = null;
    if (!pressed) return;
    if (!this.edges) return this.choose(event);
    const address = new URL(this.element.dataset.boxBase, location);
    address.searchParams.set("box", this.edges.map((edge) => edge.toFixed(3)).join());
    this.page.go(address, true);
  }

  async choose(event) {
    if (event.target.closest("a")) return;
    const link = await this.linkAt(event);
    const [x, y] = [event.clientX, event.clientY];
    const around = [...this.element.querySelectorAll(".person:not([aria-current])")].find((person) => {
      const { left, top, right, bottom } = person.getBoundingClientRect();
      return left <= x && x <= right && top <= y && y <= bottom;
    });
    (link ?? around?.querySelector("a"))?.click();
  }

  drawBox(edges) {
    const box = this.element.querySelector(".dragged");
    box.hidden = !edges;
    if (edges) box.style.inset = [edges[1], 1 - edges[2], 1 - edges[3], edges[0]].map((v) => `${100 * v}%`).join(" ");
  }

  light(garment) {
    if (garment === this.pointed) return;
    this.pointed = garment;
    this.draw();
  }

  async draw() {
    const lit = () => this.pointed ?? this.figure.querySelector("[data-garment][aria-current]")?.dataset.garment;
    const tinted = () => this.figure.querySelector(".shows-mask")?.checked;
    const address = this.address;
    const mask = lit() || tinted() ? await this.mask() : null;
    if (address === this.address) this.paint(lit() || tinted() ? mask : null, lit(), tinted());
  }

  paint(mask, lit, tinted) {
    const canvas = this.element.querySelector("canvas");
    [canvas.width, canvas.height] = [mask?.width ?? 1, mask?.height ?? 1];
    if (!mask) return;
    const colors = mask.labels.map((name, n) => {
      if (lit && name !== lit) return [12, 10, 9, 140];
      return tinted && n ? [...mask.tints[n], 140] : [0, 0, 0, 0];
    });
    const image = new ImageData(mask.width, mask.height);
    mask.classes.forEach((n, pixel) => image.data.set(colors[n], 4 * pixel));
    const context = canvas.getContext("2d");
    context.putImageData(image, 0, 0);
    if (tinted) this.writeNames(context, mask);
  }

  // Names stand on the mask itself, so that a swatch elsewhere always means a garment's real colour.
  writeNames(context, { labels, classes, width }) {
    const size = (13 * width) / this.element.clientWidth;
    Object.assign(context, { font: `600 ${size}px sans-serif`, textAlign: "center", textBaseline: "middle" });
    Object.assign(context, { fillStyle: "#fff", strokeStyle: "#000a", lineWidth: size / 4, lineJoin: "round" });
    for (const [n, pixels] of Map.groupBy(classes.keys(), (pixel) => classes[pixel])) {
      if (!n || pixels.length < LEAST_NAMED_SHARE * classes.length) continue;
      const y = Math.floor(pixels[pixels.length >> 1] / width);
      const row = pixels.filter((pixel) => Math.floor(pixel / width) === y);
      for (const write of ["strokeText", "fillText"]) context[write](labels[n], row[row.length >> 1] % width, y);
    }
  }
}
