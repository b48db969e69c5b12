const SWATCHES = {
  black: "#161616", grey: "#8b8d91", white: "#fff", beige: "#d8c3a0", brown: "#74492a",
  red: "#cf2233", burgundy: "#73182c", pink: "#f191b5", orange: "#ef7f22", yellow: "#f2cf33",
  olive: "#71702f", green: "#2f8d4e", teal: "#1c8f92", blue: "#3c70c9", navy: "#1d2957",
  purple: "#7a3fa5",
};

function chip([name, color, extra], compared) {
  const why = compared ? (extra ? "extra" : "shared") : "";
  const title = `${color} ${name}${why && `: ${why}`}`;
  return make("span", { className: `chip ${why}`, title }, swatch(SWATCHES[color]), extra ? `+${name}` : name);
}

function card(hit, send) {
  const picture = hit.image
    ? make("img", { src: hit.image, alt: hit.name })
    : make("span", { className: "moved" }, "Photo has moved");
  const photo = make(
    "button",
    { className: "photo", title: "Search from this photo", onclick: () => send("pick", hit.id) },
    picture,
    hit.distance && make("span", { className: "distance", title: "Distance" }, hit.distance),
    hit.copies ? make("span", { className: "copies" }, `${hit.copies + 1} copies`) : null,
  );
  const name = make("span", { className: "name", title: hit.name }, hit.name);
  const detail = make("button", { className: "detail", onclick: () => send("detail", hit.id) }, "Details");
  const chips = make(
    "div",
    { className: "chips" },
    ...hit.garments.map((garment) => chip(garment, hit.compared)),
    ...hit.missing.map((text) => make("s", { className: "chip missing", title: `${text}: missing` }, text)),
  );
  return make("article", { className: "hit" }, photo, make("header", {}, name, detail), chips);
}

export default latestOnly(function ({ data, parentElement, setTriggerValue }) {
  const cards = data.cards.map((hit) => card(hit, setTriggerValue));
  const grid = make("div", { className: "grid" }, ...cards);
  const shown = data.cards.map(({ id }) => id).join();
  replaceContent(parentElement, grid);
  // New hits start from their first row, wherever the click that asked for them was.
  if (shown !== parentElement.shown && grid.getBoundingClientRect().top < 0) grid.scrollIntoView();
  parentElement.shown = shown;
});
