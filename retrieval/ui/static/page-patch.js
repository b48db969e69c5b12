// Changing only what differs keeps the focus, half-typed text, open menus and loaded pictures.
function patchChildren(parent, wanted) {
  const unused = Map.groupBy(parent.childNodes, kindOf);
  const children = [...wanted.childNodes].map((child) => {
    const old = unused.get(kindOf(child))?.shift();
    return old ? patchNode(old, child) : child;
  });
  for (const old of [...unused.values()].flat()) old.remove();
  children.forEach((child, place) => {
    if (parent.childNodes[place] !== child) parent.insertBefore(child, parent.childNodes[place] ?? null);
  });
}

function kindOf(node) {
  return [node.nodeName, node.id, node.classList?.[0], node.getAttribute?.("src")].join();
}

function patchNode(old, wanted) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== wanted.data) old.data = wanted.data;
    return old;
  }
  const beingTyped = old.matches("textarea:focus, input:focus") && old.value !== old.defaultValue;
  // `data-drawn` marks what a script fills in; it changes when the script must start again.
  if (beingTyped || (old.dataset.drawn && old.dataset.drawn === wanted.dataset.drawn)) return old;
  if (old.dataset.drawn) return (old.remove(), wanted);
  // A picture's style and a menu's being open are the browser's own state.
  for (const name of new Set([...old.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === (old.matches("img") ? "style" : "open") || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const value = wanted.value;
  patchChildren(old, wanted);
  if (old.matches("[data-saves], [data-sets]") && old.value !== value) old.value = value;
  return old;
}
