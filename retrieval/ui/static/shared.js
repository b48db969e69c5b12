// Text goes in through append(), so it is never read as markup.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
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
