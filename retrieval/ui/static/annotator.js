const RESEND_MILLISECONDS = 2000;

class Editor {
  constructor(parent) {
    Object.assign(this, { tool: "s", label: 1, radius: 4, scale: FIRST_SCALE, serial: Date.now(), ticket: 0, waiting: null });
    this.stage = new Stage();
    this.tools = new Tools(this);
    this.worker = startSlicWorker();
    this.worker.onmessage = ({ data }) => data.ticket === this.ticket && this.showSuperpixels(data);
    this.actions = this.defineActions();
    parent.append((this.element = this.build()));
    addEventListener("keydown", (event) => this.element.isConnected && this.onKey(event));
    addEventListener("keyup", (event) => event.key === " " && (this.spaceDown = false));
    addEventListener("beforeunload", (event) => this.waiting && event.preventDefault());
    setInterval(() => this.waiting && Date.now() - this.sentAt > RESEND_MILLISECONDS && this.save(), 500);
  }

  // By key: the name on its button, and what it does.
  defineActions() {
    const { stage } = this;
    const move = (by) => () => this.save({ go: this.data.place + by });
    const travel = (from, to) => () => {
      this.sheet.travel(this.sheet[from], this.sheet[to]);
      stage.drawLabels();
      this.save();
    };
    return {
      ...Object.fromEntries(Object.entries(TOOLS).map(([tool, name]) => [tool, [name, () => this.choose({ tool })]])),
      "[": ["Coarser", () => this.computeSuperpixels(this.scale - 1)],
      "]": ["Finer", () => this.computeSuperpixels(this.scale + 1)],
      m: ["Smooth", () => (this.sheet.smooth(), this.finishEdit())],
      z: ["Undo", travel("undos", "redos")],
      y: ["Redo", travel("redos", "undos")],
      "+": ["Zoom in", () => stage.zoomBy(1.5)],
      "-": ["Zoom out", () => stage.zoomBy(1 / 1.5)],
      0: ["Fit", () => stage.fit()],
      g: ["Boundaries", () => (stage.borders.hidden = !stage.borders.hidden)],
      arrowleft: ["Previous", move(-1)],
      arrowright: ["Next", move(1)],
      enter: ["Confirm and next", () => this.save({ confirm: true, go: this.nextUnconfirmed() })],
    };
  }

  build() {
    const signs = { arrowleft: "←", arrowright: "→", enter: "Enter" };
    const button = (key) => {
      const [name, onclick] = this.actions[key];
      return make("button", { onclick, name: key }, name, make("kbd", {}, signs[key] ?? key.toUpperCase()));
    };
    const group = (keys) => make("div", { className: "group" }, ...[...keys].map(button));
    const slider = (name, min, max, value, change) => {
      const input = make("input", { type: "range", min, max, value, oninput: () => change(+input.value) });
      change(value);
      return make("label", {}, name, input);
    };
    this.picker = make("select", { ariaLabel: "Photo", onchange: () => (this.save({ go: this.picker.selectedIndex }), this.picker.blur()) });
    this.progress = make("progress");
    [this.count, this.status, this.detail] = ["count", "status", "detail"].map((className) => make("span", { className }));
    this.status.role = "status";
    this.palette = make("div", { className: "palette" });
    const hints = "↑ ↓ label · right-click picks · wheel zooms · Space-drag pans · double-click closes a polygon, Esc drops it";
    const controls = make(
      "aside",
      {},
      group(Object.keys(TOOLS)), group("[]gm"), group("zy"), group("+-0"),
      slider("Brush", 1, 40, this.radius, (radius) => (this.radius = radius)),
      slider("Overlay", 0, 100, 50, (percent) => (this.stage.tint.style.opacity = percent / 100)),
      this.detail,
    );
    const header = make("header", {}, this.picker, this.progress, this.count, this.status, group(["arrowleft", "arrowright", "enter"]));
    return make("div", { className: "editor" }, header, controls, this.stage.element, this.palette, make("footer", {}, hints));
  }

  // Called with the server's state after each of its runs.
  update(data, send) {
    const another = data.photo !== this.data?.photo;
    Object.assign(this, { data, send });
    if (another) this.open();
    else if (data.saved.sheet === this.sheet.id) {
      this.sheet.acknowledge(data.saved.edit, data.runs);
      if (data.saved.serial === this.serial) this.waiting = null;
      this.stage.drawLabels();
    }
    const confirmed = data.queue.filter(([, done]) => done).length;
    this.picker.replaceChildren(...data.queue.map(([name, done]) => make("option", {}, `${done ? "✓ " : ""}${name}`)));
    this.picker.selectedIndex = data.place;
    Object.assign(this.progress, { max: data.queue.length, value: confirmed });
    this.count.textContent = `${confirmed} of ${data.queue.length} confirmed`;
    this.showStatus();
  }

  async open() {
    const { size, runs, image, labels } = this.data;
    const sheet = (this.sheet = new Sheet(size, runs));
    this.waiting = this.pieces = this.pixels = null;
    this.ticket++;
    this.detail.textContent = "";
    const entry = ([name, colour], label) =>
      make("button", { onclick: () => this.choose({ label }) }, swatch(`rgb(${colour})`), name);
    this.palette.replaceChildren(...labels.map(entry));
    const loading = this.stage.show(sheet, image, labels);
    this.choose({});
    const pixels = await loading;
    if (sheet === this.sheet && (this.pixels = pixels)) this.computeSuperpixels(this.scale);
  }

  choose(choice) {
    Object.assign(this, choice);
    if (!("label" in choice)) this.tools.cancel();
    [...this.palette.children].forEach((button, n) => (button.ariaPressed = n === this.label));
    for (const tool in TOOLS) this.element.querySelector(`[name=${tool}]`).ariaPressed = tool === this.tool;
  }

  // The superpixels on show stay usable until the new ones arrive.
  computeSuperpixels(scale) {
    if (!(scale in SCALES) || !this.pixels) return;
    const { width, height } = this.sheet;
    this.scale = scale;
    this.detail.textContent = "Computing superpixels…";
    this.worker.postMessage({ rgba: this.pixels, width, height, step: stepAt(scale, width, height), ticket: ++this.ticket });
  }

  showSuperpixels({ pieces, milliseconds }) {
    this.pieces = pieces;
    this.tools.hovered = null;
    this.stage.drawBorders(pieces);
    const count = 1 + pieces.reduce((most, piece) => Math.max(most, piece));
    this.detail.textContent = `${count} superpixels in ${Math.round(milliseconds)} ms`;
  }

  finishEdit() {
    if (!this.sheet.finish()) return;
    this.sheet.redos = [];
    this.stage.drawLabels();
    this.save();
  }

  // Each message holds all that is unconfirmed, so a lost or overtaken one does no harm.
  save(request = {}) {
    const { sheet } = this;
    this.waiting = { confirm: false, go: null, ...this.waiting, ...request };
    // Once a move is asked for, an edit could no longer reach this photo.
    this.stage.element.inert = this.waiting.go !== null;
    this.sentAt = Date.now();
    const message = { photo: this.data.photo, sheet: sheet.id, edit: sheet.edit, serial: ++this.serial };
    this.send("message", { ...message, ...this.waiting, runs: sheet.unsavedRuns() });
    this.showStatus();
  }

  showStatus() {
    const { error, queue, place } = this.data;
    const settled = queue[place][1] ? "Saved and confirmed" : this.sheet.edit ? "Saved, not confirmed" : "Not confirmed";
    this.status.textContent = error ?? (this.waiting ? "Saving…" : settled);
    this.status.classList.toggle("error", Boolean(error));
    if (!this.waiting) this.stage.element.inert = false;
  }

  nextUnconfirmed() {
    const { queue, place } = this.data;
    const ahead = queue.map((_, n) => (place + 1 + n) % queue.length);
    return ahead.find((n) => !queue[n][1]) ?? place;
  }

  onKey(event) {
    let key = event.key.toLowerCase();
    const modified = event.ctrlKey || event.metaKey, count = this.data.labels.length;
    if (event.composedPath()[0] === this.picker || (modified && !["z", "y"].includes(key))) return;
    if (key === "z" && event.shiftKey) key = "y";
    if (key === " ") this.spaceDown = true;
    else if (key === "escape") this.tools.cancel();
    else if (key === "enter" && this.tools.corners.length) this.tools.closePolygon();
    else if (key === "enter" && event.repeat) return; // a held key must not confirm unseen photos
    else if (key === "arrowdown") this.choose({ label: (this.label + 1) % count });
    else if (key === "arrowup") this.choose({ label: (this.label + count - 1) % count });
    else if (key === "=") this.actions["+"][1]();
    else if (Object.hasOwn(this.actions, key)) this.actions[key][1]();
    else return;
    event.preventDefault();
  }
}

export default function ({ data, parentElement, setTriggerValue }) {
  (parentElement.editor ??= new Editor(parentElement)).update(data, setTriggerValue);
}
