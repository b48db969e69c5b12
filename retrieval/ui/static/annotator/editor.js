import { Draft } from "./draft.js";
import { listen } from "./input.js";
import { listLabels, listPhotos, showChoices, showNotice, showStatus } from "./panels.js";
import { ask, pause } from "./server.js";
import { Stage } from "./stage.js";
import { Superpixels } from "./superpixels.js";
import { Tools } from "./tools.js";

const OPEN_POLYGON = "The polygon is still open. Close it with Enter, or drop it with Esc.";

// The photos, the one on show, and what the user asks for. Input is acted on strictly in order:
// a click on a photo that is still loading waits for it, and so does all that follows the click.
class Editor {
  constructor() {
    Object.assign(this, { names: [], labels: [], confirmed: new Set(), drafts: new Map(), draft: null, waiting: [] });
    this.stage = new Stage(document.querySelector(".stage"));
    this.superpixels = new Superpixels(() => this.advance());
    this.tools = new Tools(this.stage, this.superpixels);
    this.commands = this.defineCommands();
  }

  // By key, or by the name of the button.
  defineCommands() {
    const { stage, superpixels, tools } = this;
    const inTurn = (act) => () => this.inTurn(act), onMask = (act) => () => this.onMask(act);
    const edit = (act) => onMask(() => (this.endStroke(), act()));
    const stepLabel = (by) => inTurn(() => (tools.label = (tools.label + by + this.labels.length) % this.labels.length || 0));
    return {
      ...Object.fromEntries([..."sbpfcih"].map((tool) => [tool, inTurn(() => (this.putToolsDown(), (tools.tool = tool)))])),
      escape: inTurn(() => this.putToolsDown()),
      arrowup: stepLabel(-1),
      arrowdown: stepLabel(1),
      "[": onMask(() => superpixels.rescale(-1)),
      "]": onMask(() => superpixels.rescale(1)),
      g: inTurn(() => (stage.borders.hidden = !stage.borders.hidden)),
      m: edit(() => (stage.mask.smooth(Math.round(tools.unit)), this.draft.commit())),
      z: edit(() => this.draft.undo()),
      y: edit(() => this.draft.redo()),
      "+": onMask(() => stage.zoomBy(1.5)),
      "-": onMask(() => stage.zoomBy(1 / 1.5)),
      0: onMask(() => stage.fit()),
      arrowleft: inTurn(() => this.open(this.ahead().at(-2) ?? this.draft.name)),
      arrowright: inTurn(() => this.open(this.ahead()[0])),
      enter: () => this.enter(() => showNotice(OPEN_POLYGON)),
      u: edit(() => this.draft.confirmed && this.draft.confirm(false)),
      export: () => this.export(),
      dismiss: () => showNotice(),
    };
  }

  inTurn(act, isReady = () => true) {
    this.waiting.push({ act, isReady });
    this.advance();
  }

  // As inTurn, for what needs the photo. If that cannot be had, it is dropped.
  onMask(act, isReady = () => true) {
    this.inTurn(() => this.stage.mask && act(), () => (this.stage.mask ? isReady() : this.draft.problem));
  }

  advance() {
    if (!this.draft) return;
    while (this.waiting[0]?.isReady()) this.waiting.shift().act();
    if (this.stage.mask) this.stage.drawMask();
    this.stage.drawBorders(this.superpixels.grid);
    const { tool, label } = this.tools, { name, confirmed } = this.draft;
    showChoices({ place: this.names.indexOf(name), tool, label, confirmed, detail: this.superpixels.summary });
    showStatus(...this.status());
  }

  status() {
    const { draft } = this, stuck = [...this.drafts.values()].find((other) => other.problem && other.unsaved.length);
    if (stuck) return [`Not saved yet: ${stuck.name}. ${stuck.problem}`, true];
    if (draft.problem) return [draft.problem, true];
    if (this.hasUnsaved()) return ["Saving…", false];
    if (!this.stage.mask || draft.outdated) return ["Loading…", false];
    return [draft.confirmed ? "Saved and confirmed" : draft.edited ? "Saved, not confirmed" : "Not confirmed", false];
  }

  hasUnsaved() {
    return Boolean(this.waiting.length || this.stage.mask?.changes.length) || [...this.drafts.values()].some((draft) => draft.unsaved.length);
  }

  endStroke() {
    this.tools.release();
    if (this.stage.mask) this.draft.commit();
  }

  putToolsDown() {
    this.endStroke();
    this.tools.cancel();
  }

  closePolygon() {
    this.tools.closePolygon();
    this.endStroke();
  }

  // Only a mask that was on show when the user asked can be confirmed.
  enter(onOpenPolygon = () => this.closePolygon()) {
    const { draft } = this, { mask } = this.stage;
    if (!mask && !draft.problem) return;
    this.inTurn(() => {
      if (this.draft !== draft || this.stage.mask !== mask) return;
      if (this.tools.corners.length) return onOpenPolygon();
      this.endStroke();
      if (mask) draft.confirm(true);
      const isDone = (name) => this.drafts.get(name)?.confirmed ?? this.confirmed.has(name);
      const others = this.ahead().slice(0, -1), open = others.filter((name) => !isDone(name));
      this.open(open.find((name) => !this.drafts.get(name)?.problem) ?? (mask ? draft.name : this.ahead()[0]));
    });
  }

  // The photos after this one, round to this one.
  ahead() {
    const next = this.names.indexOf(this.draft.name) + 1;
    return [...this.names.slice(next), ...this.names.slice(0, next)];
  }

  open(name) {
    this.putToolsDown();
    if (name === this.draft?.name) return;
    this.draft?.hide();
    if (!this.drafts.has(name)) this.drafts.set(name, new Draft(name, this));
    this.draft = this.drafts.get(name);
    this.draft.show();
    this.stageDraft();
    history.replaceState(null, "", `?${new URLSearchParams({ photo: name })}`);
  }

  // The palette, the stage and the superpixels follow the draft on show.
  stageDraft() {
    const { mask, image, sheet } = this.draft;
    if (mask && JSON.stringify(sheet.labels) !== JSON.stringify(this.labels)) this.followLabels(sheet);
    if (mask === this.stage.mask) return;
    this.tools.cancel();
    this.superpixels.setImage(mask && image);
    this.stage.show(mask, image, this.superpixels.source);
  }

  followLabels({ labels, colors }) {
    const kept = labels.indexOf(this.labels[this.tools.label]);
    // Clicks that are waiting were meant for the old labels.
    if (this.labels.some((name, n) => name !== labels[n])) this.waiting.length = 0;
    this.tools.label = kept < 0 ? 1 : kept;
    this.labels = labels;
    this.stage.setColors(colors);
    listLabels(labels, colors);
  }

  changed(draft) {
    if (draft.sheet && draft.sheet.confirmed !== this.confirmed.has(draft.name)) {
      this.confirmed[draft.sheet.confirmed ? "add" : "delete"](draft.name);
      listPhotos(this.names, this.confirmed);
    }
    if (draft === this.draft) {
      if (this.stage.mask && this.stage.mask !== draft.mask) this.waiting.length = 0; // they were meant for what is gone
      this.stageDraft();
    }
    this.advance();
  }

  notify(text) {
    showNotice(text);
  }

  // Fetches the list of photos. Those that this tab knows keep their order.
  async fetchPhotos() {
    const photos = new Map(await ask("photos").catch(() => []));
    if (!photos.size) return;
    this.names = [...new Set([...this.names.filter((name) => photos.has(name)), ...photos.keys()])];
    this.confirmed = new Set(this.names.filter((name) => photos.get(name)));
    listPhotos(this.names, this.confirmed);
    const wanted = this.draft?.name ?? new URLSearchParams(location.search).get("photo");
    if (!this.draft || !photos.has(wanted)) this.open(photos.has(wanted) ? wanted : this.names[0]);
    this.advance();
  }

  // Another tab, or a restart, may have changed things while this one was in the background.
  refresh() {
    this.draft.refresh();
    this.fetchPhotos();
  }

  async export() {
    while (this.hasUnsaved()) await pause();
    Object.assign(document.createElement("a"), { href: "annotations.zip", download: "annotations.zip" }).click();
  }
}

const editor = new Editor();
await editor.fetchPhotos();
while (!editor.draft) await pause().then(() => editor.fetchPhotos());
listen(editor);
