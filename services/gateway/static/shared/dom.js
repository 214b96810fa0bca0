// Small helpers for building pages. Strings always become text nodes, never markup.

/** @returns {any} whichever kind of element the template has there */
export const byId = (id) => document.getElementById(id);

/** @returns {any[]} the elements that match */
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

/**
 * `element("a", {href, onclick}, "text", child)`. Null and false values are left out.
 * @returns {any}
 */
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

/** Run `action` with `control` disabled. If it fails, say why in the element `problemId`. */
export async function attempt(control, problemId, action) {
  const hadFocus = control === document.activeElement;
  control.disabled = true;
  setText(problemId, "");
  try {
    await action();
  } catch (error) {
    setText(problemId, error.message);
    byId(problemId).scrollIntoView({ block: "nearest" });
    if (error.status === undefined) throw error;
  } finally {
    control.disabled = false;
    if (hadFocus && document.activeElement === document.body) control.focus();
  }
}

/** Handle a form in the page. The form `x` shows what went wrong in the element `x-problem`. */
export function onSubmit(id, action) {
  const form = byId(id);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(form.querySelector("[type=submit]"), `${id}-problem`, () => action(Object.fromEntries(new FormData(form))));
  });
}

/** Copy an input's text. `navigator.clipboard` is missing on plain HTTP. */
export function copyFrom(input, button) {
  const label = (button.dataset.label ??= button.textContent);
  input.select();
  if (!document.execCommand("copy")) return;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = label), 2000);
}
