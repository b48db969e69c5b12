// Text goes in through append(), so it is never read as markup.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

function swatch(colour) {
  const element = make("i");
  element.style.background = colour;
  return element;
}

function replaceContent(parent, content) {
  parent.querySelector(".content")?.remove();
  content.classList.add("content");
  parent.append(content);
}

// In a busy browser, the call with an older update can come after the one with a newer.
function latestOnly(draw) {
  return (component) => {
    const { data, parentElement } = component;
    if (data.stamp < parentElement.stamp) return undefined;
    parentElement.stamp = data.stamp;
    return draw(component);
  };
}
