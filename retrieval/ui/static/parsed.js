const DRAG_PIXELS = 8;

function placeBox(element, edges) {
  element.hidden = !edges;
  if (edges) element.style.inset = [edges[1], 1 - edges[2], 1 - edges[3], edges[0]].map((v) => `${100 * v}%`).join(" ");
}

function garmentAt(mask, legend, [x, y]) {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.drawImage(mask, -Math.floor(x * mask.naturalWidth), -Math.floor(y * mask.naturalHeight));
  const pixel = context.getImageData(0, 0, 1, 1).data;
  return legend.find(({ tint }) => tint.every((level, n) => Math.abs(level - pixel[n]) < 4));
}

// A click chooses the garment under the pointer; a drag draws a box around a person.
function listen(stage, mask, box, data, choose, send) {
  const place = (event) => {
    const { left, top, width, height } = stage.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((v) => Math.min(1, Math.max(0, v)));
  };
  let start = null;
  let edges = null;
  stage.onpointerdown = (event) => {
    [start, edges] = [event, null];
    stage.setPointerCapture(event.pointerId);
  };
  stage.onpointermove = (event) => {
    if (!start || !data.crop) return;
    const [across, down] = [event.clientX - start.clientX, event.clientY - start.clientY];
    if (Math.min(Math.abs(across), Math.abs(down)) < DRAG_PIXELS) return;
    const [a, b] = [place(start), place(event)];
    edges = [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[0], b[0]), Math.max(a[1], b[1])];
    placeBox(box, edges);
  };
  stage.onpointercancel = () => {
    start = null;
    placeBox(box, data.box);
  };
  stage.onpointerup = (event) => {
    if (!start) return;
    start = null;
    const garment = garmentAt(mask, data.legend, place(event));
    if (edges) send("box", edges);
    else if (garment) choose(garment.name);
  };
}

export default latestOnly(function ({ data, parentElement, setTriggerValue }) {
  const choose = (name) => setTriggerValue("garment", name === data.chosen ? "" : name);
  const mask = make("img", { className: "mask", src: data.mask, alt: "", draggable: false });
  const box = make("div", { className: "box" });
  const photo = make("img", { src: data.image, alt: data.name, draggable: false });
  const stage = make("div", { className: data.search ? "stage live" : "stage" }, photo, mask, box);
  placeBox(box, data.box);
  if (data.search) listen(stage, mask, box, data, choose, setTriggerValue);

  const entries = data.legend.map(({ name, color, confidence, tint }) => {
    const title = `${Math.round(100 * confidence)}% sure`;
    const entry = make("button", { title, disabled: !data.search, onclick: () => choose(name) }, swatch(`rgb(${tint})`), `${color} ${name}`);
    entry.setAttribute("aria-pressed", name === data.chosen);
    return entry;
  });
  const shown = parentElement.querySelector("input")?.checked ?? true;
  const toggle = make("input", { type: "checkbox", checked: shown, onchange: () => (mask.hidden = !toggle.checked) });
  mask.hidden = !shown;
  const hint = data.chosen
    ? `Matching the ${data.chosen} only. Click it again for the whole outfit.`
    : `Click a garment to search by it.${data.crop ? " Drag a box to choose a person." : ""}`;
  replaceContent(
    parentElement,
    make(
      "figure",
      {},
      stage,
      make("figcaption", {}, make("span", {}, data.name), make("label", {}, toggle, "Mask")),
      make(
        "div",
        { className: "legend" },
        ...entries,
        ...data.others.map(({ name, tint }) => make("span", {}, swatch(`rgb(${tint})`), name)),
        data.box && make("button", { onclick: () => setTriggerValue("box", []) }, "Remove the box"),
      ),
      data.search && data.crop && make("p", {}, hint),
    ),
  );
});
