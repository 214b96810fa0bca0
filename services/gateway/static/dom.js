// Small helpers for building pages. Strings always become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

/** `element("a", {href, onclick}, "text", child)`. Null and false values are left out. */
export function element(tag, attributes = {}, ...children) {
  const node = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  const present = (value) => value != null && value !== false;
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (present(value)) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.filter(present));
  return node;
}

/** Set an element's text only if it differs, so that screen readers do not repeat it. */
export function setText(id, text) {
  const node = byId(id);
  if (node.textContent !== text) node.textContent = text;
}
