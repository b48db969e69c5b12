const TILE_SHAPE = 4 / 3; // height to width
const [SMALLEST_TILE, LARGEST_TILE] = [48, 280]; // pixels across
const mapViews = new Map(); // so that Back returns to the same place

// A grid of photos to pan and zoom. From afar, one photo stands for the square of cells around it.
class LookMap {
  constructor(element) {
    const { ids, columns, drawn } = element.dataset;
    Object.assign(this, { element, ids: ids.split(" "), columns: +columns, name: drawn });
    this.rows = Math.ceil(this.ids.length / this.columns);
    this.tiles = new Map();
    this.pointers = new Map();
    this.view = mapViews.get(drawn) ?? { x: this.columns / 2, y: this.rows / 2, cell: 0 };
    element.onwheel = (event) => (event.preventDefault(), this.zoom(Math.exp(-event.deltaY / 400), event));
    element.onpointerdown = (event) => (this.pointers.set(event.pointerId, event), (this.travel = 0));
    element.onpointermove = (event) => this.onMove(event);
    element.onpointerup = element.onpointercancel = element.onpointerleave = (event) => this.pointers.delete(event.pointerId);
    element.ondragstart = () => false;
    element.onkeydown = (event) => this.onKey(event);
    element.onclick = (event) => {
      if (this.travel > DRAG_PIXELS && event.detail) event.preventDefault();
      const factor = event.target.closest("[data-zoom]")?.dataset.zoom;
      if (factor) this.zoom(+factor);
    };
    new ResizeObserver(() => element.isConnected && this.draw()).observe(element);
  }

  onMove(event) {
    const before = this.pointers.get(event.pointerId);
    if (!before) return;
    const other = [...this.pointers.values()].find((pointer) => pointer !== before);
    const apart = (one) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
    const [across, down] = [before.clientX - event.clientX, before.clientY - event.clientY];
    this.pointers.set(event.pointerId, event);
    this.travel += Math.hypot(across, down);
    if (other) this.zoom(apart(event) / apart(before), other);
    else this.pan(across, down);
  }

  onKey(event) {
    const step = { ArrowLeft: [-100, 0], ArrowRight: [100, 0], ArrowUp: [0, -100], ArrowDown: [0, 100] }[event.key];
    if (!step) return;
    event.preventDefault();
    this.pan(...step);
  }

  pan(across, down) {
    this.view.x += across / this.view.cell;
    this.view.y += down / this.view.cell / TILE_SHAPE;
    this.draw();
  }

  // The place under the pointer stays under it.
  zoom(factor, pointer) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    const offset = pointer ? [pointer.clientX - left - width / 2, pointer.clientY - top - height / 2] : [0, 0];
    const before = this.view.cell;
    this.view.cell = this.allowedCell(before * factor);
    this.pan(...offset.map((pixels) => pixels * (this.view.cell / before - 1)));
  }

  allowedCell(cell) {
    const whole = Math.min(this.element.clientWidth / this.columns, this.element.clientHeight / this.rows / TILE_SHAPE);
    return Math.min(LARGEST_TILE, Math.max(whole, cell));
  }

  draw() {
    const { view, columns, rows } = this;
    view.cell = this.allowedCell(view.cell);
    const [halfWidth, halfHeight] = [this.element.clientWidth / view.cell / 2, this.element.clientHeight / view.cell / TILE_SHAPE / 2];
    const within = (place, half, cells) => (2 * half >= cells ? cells / 2 : Math.min(cells - half, Math.max(half, place)));
    [view.x, view.y] = [within(view.x, halfWidth, columns), within(view.y, halfHeight, rows)];
    mapViews.set(this.name, view);
    const span = 2 ** Math.max(0, Math.ceil(Math.log2(SMALLEST_TILE / view.cell)));
    const [left, top] = [view.x - halfWidth, view.y - halfHeight];
    const first = (edge) => Math.max(0, Math.floor(edge / span) * span);
    const shown = new Map();
    for (let y = first(top); y < Math.min(rows, view.y + halfHeight); y += span) {
      for (let x = first(left); x < Math.min(columns, view.x + halfWidth); x += span) {
        const place = y * columns + x;
        if (place >= this.ids.length) continue;
        const tile = this.tiles.get(place) ?? this.element.appendChild(this.tile(this.ids[place]));
        const [width, height] = [Math.min(span, columns - x) * view.cell, Math.min(span, rows - y) * view.cell * TILE_SHAPE];
        tile.style.cssText = `translate: ${(x - left) * view.cell}px ${(y - top) * view.cell * TILE_SHAPE}px; width: ${width}px; height: ${height}px`;
        shown.set(place, tile);
      }
    }
    for (const [place, tile] of this.tiles) if (!shown.has(place)) tile.remove();
    this.tiles = shown;
  }

  tile(id) {
    const picture = make("img", { src: `./api/thumbnail/${id}`, alt: "Search from this photo" });
    return make("a", { href: `./?photo=${id}` }, picture);
  }
}
