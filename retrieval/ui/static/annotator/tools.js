import { regionOf } from "./mask.js";

// What the pointer does to the mask on the stage.
export class Tools {
  constructor(stage, superpixels) {
    Object.assign(this, { stage, superpixels, tool: "s", label: 1, radius: 4, spaceDown: false });
    this.cancel();
  }

  // The mask's pixels to one of the superpixels' grid: the brush feels the same on any photo.
  get unit() {
    return this.stage.mask.width / this.superpixels.source.width;
  }

  toolFor(event) {
    return event.button === 1 || this.spaceDown ? "h" : event.altKey || event.button === 2 ? "i" : this.tool;
  }

  press(event) {
    const { stage, label } = this, { mask } = stage;
    const tool = this.toolFor(event), point = stage.pointOf(event), p = mask.at(point);
    if (tool === "h") this.grip = [event.clientX - stage.left, event.clientY - stage.top];
    else if (tool === "p") this.addCorner(point);
    else if (tool === "s" || tool === "b") this.drag((this.last = point));
    else if (p < 0) return;
    else if (tool === "i") this.label = mask.pixels[p];
    else if (tool === "f") mask.paintSpans(regionOf(mask, p), mask, label);
    else mask.relabel(mask.pixels[p], label);
  }

  move(event) {
    const { stage, tool } = this, { grid } = this.superpixels, point = stage.pointOf(event);
    if (this.grip) return stage.place(stage.zoom, event.clientX - this.grip[0], event.clientY - this.grip[1]);
    if (this.last) this.drag(point);
    if (tool === "b") stage.drawCursor({ circle: [...point, this.radius * this.unit] });
    else if (tool === "p") stage.drawCursor({ corners: [...this.corners, point] });
    else if (tool === "s" && grid) {
      const p = stage.mask.at(point, grid);
      stage.drawCursor({ spans: p < 0 ? [] : regionOf(grid, p) });
    }
  }

  release() {
    this.last = this.grip = null;
  }

  // All along the way, since a quick hand jumps far between two events.
  drag(point) {
    const { label, last: [x, y] } = this, { mask } = this.stage, { grid } = this.superpixels;
    this.last = point;
    if (this.tool === "b") return mask.line([x, y], point, this.radius * this.unit, label);
    const steps = Math.ceil(Math.hypot(point[0] - x, point[1] - y) / this.unit) || 1, painted = new Set();
    for (let n = 0; n <= steps; n++) {
      const p = mask.at([x + ((point[0] - x) * n) / steps, y + ((point[1] - y) * n) / steps], grid);
      if (p < 0 || painted.has(grid.pixels[p])) continue;
      painted.add(grid.pixels[p]);
      mask.paintSpans(regionOf(grid, p), grid, label);
    }
  }

  addCorner(point) {
    const [first] = this.corners;
    const backAtStart = this.corners.length > 2 && Math.hypot(point[0] - first[0], point[1] - first[1]) * this.stage.zoom < 6;
    if (backAtStart) this.closePolygon();
    else this.corners.push(point);
  }

  closePolygon() {
    if (this.corners.length > 2) this.stage.mask.polygon(this.corners, this.label);
    this.cancel();
  }

  // Drops the polygon, and ends a drag even though the button is still held.
  cancel() {
    this.corners = [];
    this.release();
    this.stage.drawCursor({});
  }
}
