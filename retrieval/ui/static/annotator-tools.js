const TOOLS = { s: "Superpixel", b: "Brush", p: "Polygon", f: "Region", c: "Class", i: "Pick", h: "Pan" };

// What the pointer does to the sheet. `editor` holds the chosen tool, label and superpixels.
class Tools {
  constructor(editor) {
    Object.assign(this, { editor, stage: editor.stage, corners: [], last: null, grip: null });
    const { element } = this.stage;
    element.onpointerdown = (event) => this.press(event);
    element.onpointermove = (event) => this.move(event);
    element.onpointerup = element.onpointercancel = () => this.release();
    element.ondblclick = () => this.closePolygon();
    element.oncontextmenu = (event) => event.preventDefault();
    element.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.stage.zoomBy(Math.exp(-event.deltaY / 400), event);
    }, { passive: false });
  }

  press(event) {
    const { editor, stage } = this, { sheet, label } = editor;
    const point = stage.pointOf(event), p = sheet.at(point);
    const picking = event.altKey || event.button === 2;
    const tool = event.button === 1 || editor.spaceDown ? "h" : picking ? "i" : editor.tool;
    stage.element.setPointerCapture(event.pointerId);
    if (tool === "h") this.grip = [event.clientX - stage.left, event.clientY - stage.top];
    else if (tool === "p") this.addCorner(point);
    else if (tool === "s" || tool === "b") this.drag((this.last = point));
    else if (p < 0) return;
    else if (tool === "i") editor.choose({ label: sheet.labels[p] });
    else if (tool === "f") sheet.fill(sheet.labels.slice(), p, label);
    else sheet.relabel(sheet.labels[p], label);
  }

  move(event) {
    const { editor, stage } = this, point = stage.pointOf(event), p = editor.sheet.at(point);
    if (this.grip) return stage.place(stage.zoom, event.clientX - this.grip[0], event.clientY - this.grip[1]);
    if (this.last) this.drag(point);
    if (editor.tool === "b") stage.drawCursor({ circle: [...point, editor.radius] });
    else if (editor.tool === "p") stage.drawCursor({ corners: [...this.corners, point] });
    else if (editor.tool === "s" && editor.pieces && editor.pieces[p] !== this.hovered) {
      this.hovered = editor.pieces[p];
      stage.drawCursor({ region: p < 0 ? [] : editor.sheet.regionOf(editor.pieces, p) });
    }
  }

  release() {
    this.last = this.grip = null;
    this.editor.finishEdit();
  }

  // Every pixel along the way, since a quick hand jumps far between two events.
  drag(point) {
    const { sheet, pieces, label, tool, radius } = this.editor, [x, y] = this.last;
    const steps = Math.ceil(Math.hypot(point[0] - x, point[1] - y)) || 1;
    let painted = -1;
    for (let n = 0; n <= steps; n++) {
      const here = [x + ((point[0] - x) * n) / steps, y + ((point[1] - y) * n) / steps], p = sheet.at(here);
      if (tool === "b") sheet.dab(here, radius, label);
      else if (pieces && p >= 0 && pieces[p] !== painted) {
        painted = pieces[p];
        sheet.fill(pieces, p, label);
      }
    }
    this.last = point;
    this.stage.drawLabels();
  }

  addCorner(point) {
    const [first] = this.corners;
    const backAtStart = this.corners.length > 2 && Math.hypot(point[0] - first[0], point[1] - first[1]) * this.stage.zoom < 6;
    if (backAtStart) this.closePolygon();
    else this.corners.push(point);
  }

  closePolygon() {
    if (this.corners.length > 2) this.editor.sheet.polygon(this.corners, this.editor.label);
    this.cancel();
    this.editor.finishEdit();
  }

  cancel() {
    [this.corners, this.hovered] = [[], null];
    this.stage.drawCursor({});
  }
}
