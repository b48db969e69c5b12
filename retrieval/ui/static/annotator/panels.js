// Everything around the stage. What comes from the user's files is set as text, never as markup.
const find = (selector) => document.querySelector(selector);

export function listPhotos(names, confirmed) {
  const options = document.createDocumentFragment();
  for (const name of names) options.append(new Option(`${confirmed.has(name) ? "✓ " : ""}${name}`, name));
  find("select").replaceChildren(options);
  const count = names.filter((name) => confirmed.has(name)).length;
  Object.assign(find("progress"), { max: names.length, value: count });
  find(".count").textContent = `${count} of ${names.length} confirmed`;
  find("[name=export]").disabled = !count;
}

export function listLabels(labels, colors) {
  find(".palette").replaceChildren(...labels.map((name, value) => {
    const button = Object.assign(document.createElement("button"), { value }), swatch = document.createElement("i");
    swatch.style.background = `rgb(${colors[value]})`;
    button.append(swatch, name);
    return button;
  }));
}

export function showChoices({ place, tool, label, confirmed, detail }) {
  if (document.activeElement !== find("select")) find("select").selectedIndex = place;
  for (const button of find(".tools").children) button.ariaPressed = button.name === tool;
  for (const button of find(".palette").children) button.ariaPressed = Number(button.value) === label;
  find("[name=u]").disabled = !confirmed;
  find(".detail").textContent = detail;
}

export function showStatus(text, isError) {
  const status = find(".status");
  if (status.textContent !== text) status.textContent = text; // or screen readers would say it again
  status.classList.toggle("error", isError);
}

// It stays until it is dismissed, which is done with no text.
export function showNotice(text = "") {
  find(".notice").hidden = !text;
  find(".notice span").textContent = text;
}
