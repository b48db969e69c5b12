// Keys, buttons and the pointer become the editor's commands.
const ARROWS = ["arrowleft", "arrowright", "arrowup", "arrowdown"];

export function listen(editor) {
  const { stage, tools } = editor, find = (selector) => document.querySelector(selector);

  stage.element.onpointerdown = (event) => {
    document.activeElement.blur();
    stage.element.setPointerCapture(event.pointerId);
    editor.onMask(() => tools.press(event), () => tools.toolFor(event) !== "s" || editor.superpixels.grid);
  };
  stage.element.onpointermove = (event) => {
    if (event.buttons || (stage.mask && !editor.waiting.length)) editor.onMask(() => tools.move(event));
  };
  stage.element.onpointerup = stage.element.onpointercancel = () => editor.onMask(() => editor.endStroke());
  stage.element.ondblclick = () => editor.onMask(() => editor.closePolygon());
  stage.element.oncontextmenu = (event) => event.preventDefault();
  stage.element.addEventListener("wheel", (event) => {
    event.preventDefault();
    editor.onMask(() => stage.zoomBy(Math.exp(-event.deltaY / 400), event));
  }, { passive: false });

  // A click leaves no focus on a button, so Enter presses a button only for those who tabbed to it.
  addEventListener("mousedown", (event) => {
    if (!event.target.closest("button")) return;
    event.preventDefault();
    document.activeElement.blur();
  });
  for (const button of document.querySelectorAll("button[name]")) button.onclick = () => editor.commands[button.name]();
  find(".palette").onclick = (event) => {
    const button = event.target.closest("button");
    if (button) editor.inTurn(() => (tools.label = Number(button.value)));
  };
  find("select").onchange = ({ target }) => {
    const name = editor.names[target.selectedIndex];
    target.blur();
    editor.inTurn(() => editor.open(name));
  };
  for (const [selector, set] of [
    [".radius", (value) => (tools.radius = value)],
    [".opacity", (value) => (stage.tint.style.opacity = value / 100)],
  ]) {
    const slider = find(selector);
    slider.oninput = () => set(slider.valueAsNumber);
    slider.onpointerup = () => slider.blur();
    slider.oninput();
  }

  addEventListener("keydown", (event) => onKey(editor, event));
  addEventListener("keyup", (event) => event.key === " " && editor.inTurn(() => (tools.spaceDown = false)));
  addEventListener("blur", () => (tools.spaceDown = false));
  addEventListener("focus", () => editor.refresh());
  addEventListener("beforeunload", (event) => editor.hasUnsaved() && event.preventDefault());
}

function onKey(editor, event) {
  let key = event.key.toLowerCase();
  const { tools, commands } = editor, focused = event.target.localName;
  if (focused === "select" || (focused === "button" && ["enter", " "].includes(key))) return;
  if (focused === "input" && ["enter", ...ARROWS].includes(key)) return;
  // Ctrl with Alt is AltGr, which some keyboards need for the brackets.
  if ((event.metaKey || event.ctrlKey !== event.altKey) && !["z", "y", "[", "]"].includes(key)) return;
  key = key === "z" && event.shiftKey ? "y" : key === "=" ? "+" : key;
  if (key === " ") editor.inTurn(() => (tools.spaceDown = true));
  else if (key === "enter") {
    if (!event.repeat) editor.enter(); // a held key must not confirm unseen photos
  } else if (Object.hasOwn(commands, key)) commands[key]();
  else return;
  event.preventDefault();
}
