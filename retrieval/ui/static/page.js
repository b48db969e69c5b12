// The address is all of a page's state. A link changes it, a form posts its change, and the page is
// then asked for again. Streamlit brings the first page, each other page, and Back and Forward.
const REFRESH_MILLISECONDS = 1000;
const CARD_SHAPE = 5 / 7; // as in page.css

// A photo of nearly its card's shape fills the card; any other is shown whole.
function fillIfClose(image) {
  const stretch = image.naturalWidth / image.naturalHeight / CARD_SHAPE;
  if (Math.abs(Math.log(stretch)) < 0.14 && !image.matches(".garment-item")) image.style.objectFit = "cover";
}

// Two addresses with the same view show the same hits, so going between them keeps the scroll.
function viewOf(href) {
  const address = new URL(href, location);
  for (const name of ["detail", "crf", "facet"]) address.searchParams.delete(name);
  address.searchParams.sort();
  return address.href;
}

function fetchPage(address) {
  return fetch("./api/page", { method: "POST", body: new URLSearchParams({ address }) })
    .then((response) => response.ok && response.json())
    .catch(() => false);
}

class Page {
  constructor(root) {
    this.root = root;
    this.content = make("div", { className: "site" });
    this.messages = make("div", { className: "messages", popover: "manual", role: "status" });
    this.scroller = root.host?.closest('[data-testid="stMain"]') ?? document.documentElement;
    this.posts = Promise.resolve();
    root.append(this.content, this.messages);
    root.addEventListener("click", (event) => this.onClick(event));
    root.addEventListener("change", (event) => this.onChange(event));
    root.addEventListener("submit", (event) => (event.preventDefault(), this.submit(event.target, event.submitter)));
    // Streamlit cannot tell that the focus is in a text box here, and has shortcuts on letters.
    for (const type of ["keydown", "keyup"]) root.addEventListener(type, (event) => event.stopPropagation());
    addEventListener("keydown", (event) => this.onKey(event), true);
    addEventListener("popstate", (event) => event.isTrusted && ((this.fetched = null), this.leave()));
    addEventListener("pagehide", () => this.saveNote());
    // Another tab may have changed a board.
    document.addEventListener("visibilitychange", () => document.hidden || this.refresh());
    root.addEventListener("load", ({ target }) => target.matches(".photo > img") && fillIfClose(target), true);
    acceptPhotos(this);
    allowReordering(this);
  }

  show({ html, address }) {
    const focused = this.root.activeElement;
    patchChildren(this.content, Object.assign(make("template"), { innerHTML: html }).content);
    this.content.ariaBusy = null;
    const moved = this.shown !== undefined && this.shown !== address;
    this.shown = address;
    if (moved) this.scroller.scrollTop = history.state?.scroll ?? 0;
    const candidates = moved && this.leaving ? [] : [focused, this.opener];
    if (focused) (candidates.find((one) => one?.isConnected) ?? this.find(".main")).focus({ preventScroll: true });
    if (moved) this.leaving = false;
    const dialog = this.find("dialog[data-closes-to]");
    if (!dialog) this.opener = null;
    else if (!dialog.seen) this.openFromAddress(dialog);
    for (const stage of this.root.querySelectorAll(".stage")) (stage.script ??= new Stage(stage, this)).update();
    for (const map of this.root.querySelectorAll(".map")) map.script ??= new LookMap(map);
    clearTimeout(this.timer);
    if (this.find("[data-refresh]")) this.timer = setTimeout(() => this.refresh(), REFRESH_MILLISECONDS);
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  // `stay` keeps the focus and any open drawer, for a change within the same view.
  go(href, stay = false) {
    const scroll = this.scroller.scrollTop;
    history.replaceState({ scroll }, "");
    if (new URL(href, location).href !== location.href) history.pushState({ scroll: viewOf(href) === viewOf(location) ? scroll : 0 }, "", href);
    this.leaving = !stay;
    if (!stay) this.find(":popover-open.drawer")?.hidePopover();
    this.say([]);
    this.leave();
    this.refresh();
  }

  leave() {
    this.content.ariaBusy = "true";
    this.saveNote();
  }

  saveNote() {
    if (this.root.activeElement?.matches("[data-saves]")) this.onChange({ target: this.root.activeElement });
  }

  async refresh() {
    const address = location.href;
    const samePage = new URL(this.shown, location).pathname === location.pathname;
    const data = samePage && (await fetchPage(address));
    if (address !== location.href) return;
    this.fetched = data && address;
    if (data) update({ data: { ...data, fetched: true }, parentElement: this.root });
    else dispatchEvent(new PopStateEvent("popstate")); // Streamlit also waits for a server that restarts
  }

  onClick(event) {
    const { target } = event;
    if (target.matches("dialog") || target.closest("[data-closes]")) return target.closest("dialog").close();
    const opener = target.closest("[data-opens]");
    if (opener) {
      const dialog = this.root.getElementById(opener.dataset.opens);
      dialog.fields = opener.dataset.fields;
      return dialog.showModal();
    }
    const link = target.closest("a[href]");
    if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (link.hasAttribute("download")) this.download(link);
    else this.go(link.href, "stay" in link.dataset);
  }

  onChange({ target }) {
    if (target?.matches("[data-saves]") && target.value !== target.defaultValue) {
      const was = new URLSearchParams({ was: target.defaultValue });
      target.defaultValue = target.value;
      this.post(target.form.getAttribute("action"), [...new FormData(target.form), ...was]);
    } else if (target?.matches("[data-sets]")) {
      const address = new URL(target.dataset.sets, location);
      if (target.value && target.value !== "0") address.searchParams.set(target.name, target.value);
      this.go(address, true);
    }
  }

  // A key presses the link or button that names it: 1 to 9 for people, / for the words box.
  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || this.root.activeElement?.matches("input, textarea, select")) return;
    const scope = this.find("dialog[open]") ?? this.content;
    const target = scope.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
    if (!target) return;
    event.preventDefault();
    target.focus();
    target.click();
  }

  async submit(form, button) {
    if (form.querySelector("[data-saves]")) return;
    const question = button?.dataset.confirms;
    if (question && !confirm(question)) return;
    const dialog = form.closest("dialog");
    const fields = [...new FormData(form, button), ...new URLSearchParams(dialog?.fields)];
    const typed = form.querySelector("input[type=text], input[type=search]");
    const sent = typed?.value;
    if (!(await this.post(button?.getAttribute("formaction") ?? form.getAttribute("action"), fields))) return;
    if (typed?.value === sent && !("keeps" in form.dataset)) form.reset();
    dialog?.close();
  }

  // Changes are sent one at a time, so that they take effect in the order in which they were made.
  post(action, fields) {
    const send = async () => {
      const body = new URLSearchParams([...fields, ["address", location.href]]);
      const answer = await (await this.ask(action, { method: "POST", body, keepalive: true }))?.json();
      if (answer?.go) this.go(answer.go, answer.stay);
      else this.refresh();
      if (answer?.say) this.say([answer.say]);
      return Boolean(answer);
    };
    return (this.posts = this.posts.then(send));
  }

  // The response, or nothing once the refusal has been shown.
  async ask(address, options, refused = (message) => this.say([message], "alert")) {
    const response = await fetch(address, options).catch(() => null);
    if (response?.ok) return response;
    refused(response ? await response.text() : "The app does not answer. Start it again with: outfit app");
  }

  async download(link) {
    this.say(["Preparing the download…"]);
    const response = await this.ask(link.href);
    if (!response) return;
    const href = URL.createObjectURL(await response.blob());
    make("a", { href, download: link.download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    this.say([]);
  }

  // An alert stays until it is dismissed; other news goes by itself.
  say(lines, kind = "news") {
    const dismiss = make("button", { className: "quiet", onclick: () => this.say([]) }, "Dismiss");
    const text = make("div", {}, ...lines.map((line) => make("p", {}, line)));
    this.messages.replaceChildren(...(lines.length ? [text, dismiss] : []));
    this.messages.dataset.kind = kind;
    this.messages.togglePopover(false); // shown anew, it lies above any dialog
    this.messages.togglePopover(lines.length > 0);
    clearTimeout(this.fading);
    if (kind === "news" && lines.length) this.fading = setTimeout(() => this.say([]), 5000);
  }

  openFromAddress(dialog) {
    [this.opener, dialog.seen] = [this.root.activeElement, true];
    dialog.onclose = () => dialog.isConnected && this.go(dialog.dataset.closesTo, true);
    dialog.showModal();
  }
}

const update = latestOnly(({ data, parentElement }) => {
  const page = (parentElement.page ??= new Page(parentElement));
  // When Streamlit runs the page unasked, it is for the last address that it knew of.
  if (!data.fetched && page.fetched === location.href) page.refresh();
  else page.show(data);
});

export default update;
