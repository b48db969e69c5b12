import { Mask } from "./mask.js";
import { ask, pause } from "./server.js";

const UNDO_STEPS = 100;
const TAB = crypto.randomUUID().slice(0, 13);
let lastNumber = 0;

// This tab's copy of one photo's mask, with its history, kept in step with the file.
// It has one request under way at most, so answers cannot overtake one another.
// `listener` has changed(draft), notify(text), and fetchPhotos() for when other photos are open.
export class Draft {
  constructor(name, listener) {
    Object.assign(this, { name, listener, undos: [], redos: [], shown: false, edited: false, problem: null });
    this.sheet = null; // the server's last word: hash, labels, revision and whether confirmed
    this.mask = this.image = null; // only while shown, or until all is saved
    this.unsaved = []; // each is { runs } or { confirmed }
    this.sent = null; // an edit whose fate is not known: it is sent again as it is
    this.outdated = this.busy = false;
  }

  get confirmed() {
    return this.unsaved.findLast((step) => "confirmed" in step)?.confirmed ?? this.sheet?.confirmed;
  }

  show() {
    this.shown = true;
    this.refresh();
  }

  hide() {
    this.shown = false;
    this.sync();
  }

  refresh() {
    this.outdated = true;
    if (!this.busy) this.problem = null;
    this.sync();
  }

  // Ends the stroke under way.
  commit() {
    if (this.record(this.undos)) this.redos = [];
  }

  undo() {
    this.mask.revert(this.undos.pop() ?? []);
    this.record(this.redos);
  }

  redo() {
    this.mask.revert(this.redos.pop() ?? []);
    this.record(this.undos);
  }

  confirm(confirmed) {
    this.unsaved.push({ confirmed });
    this.sync();
  }

  record(history) {
    const changes = this.mask.takeChanges();
    if (!changes.length) return false;
    history.push(changes);
    if (history.length > UNDO_STEPS) history.shift();
    this.unsaved.push({ runs: changes.map((change) => change.slice(0, 3)) });
    this.sync();
    return true;
  }

  unsavedRuns() {
    return this.unsaved.flatMap((step) => step.runs ?? []);
  }

  async sync() {
    if (this.busy) return;
    this.busy = true;
    while (this.unsaved.length || (this.outdated && this.shown)) {
      try {
        await (this.outdated && !this.sent ? this.load() : this.save());
        this.problem = null;
        this.listener.changed(this);
      } catch (error) {
        this.problem = error.message;
        if (error.status === 404) {
          this.forget("it is not among the photos that are open now");
          this.listener.fetchPhotos();
        }
        this.listener.changed(this);
        if (error.status && !this.unsaved.length) break; // asking again would not help
        await pause();
      }
    }
    if (!this.shown) this.mask = this.image = null;
    this.busy = false;
  }

  async save() {
    this.sent ??= {
      steps: this.unsaved.length,
      edit: {
        photo: this.name, sha256: this.sheet.sha256, labels: this.sheet.labels, revision: this.sheet.revision,
        tab: TAB, number: ++lastNumber, runs: this.unsavedRuns(),
        confirmed: this.unsaved.some((step) => "confirmed" in step) ? this.confirmed : null,
      },
    };
    const { outcome, revision, confirmed } = await ask("edits", this.sent.edit);
    if (outcome !== "stale") {
      this.unsaved.splice(0, this.sent.steps);
      this.edited = true;
    }
    if (outcome === "saved") Object.assign(this.sheet, { revision, confirmed });
    else this.outdated = true;
    if (outcome === "repeated") this.sheet.confirmed = this.sent.edit.confirmed ?? this.sheet.confirmed;
    this.sent = null;
  }

  // Unsaved strokes go on top of the stored mask, so that two tabs add up.
  async load() {
    const { runs, image, ...sheet } = await ask(`sheet?${new URLSearchParams({ photo: this.name })}`);
    const photo = Object.assign(new Image(), { src: image });
    await photo.decode();
    if (this.sheet && this.sheet.sha256 !== sheet.sha256) this.forget("another photo has its name now");
    else if (this.sheet?.labels.some((name, n) => name !== sheet.labels[n])) this.forget("the labels have changed");
    Object.assign(this, { sheet, image: photo, outdated: false, mask: this.mask ?? new Mask(sheet.size) });
    if (this.mask.load(runs, this.unsavedRuns()) && this.unsaved.some((step) => step.confirmed)) {
      this.unsaved = this.unsaved.filter((step) => !step.confirmed);
      this.listener.notify(`${this.name} was not confirmed, since its mask had changed elsewhere. Look at it again.`);
    }
  }

  // What was painted here no longer means anything to the server.
  forget(reason) {
    if (this.unsaved.length || this.mask?.changes.length) this.listener.notify(`Not saved: your last changes to ${this.name}, since ${reason}.`);
    if (this.sheet) this.listener.fetchPhotos();
    Object.assign(this, { sheet: null, mask: null, unsaved: [], undos: [], redos: [], edited: false });
  }
}
