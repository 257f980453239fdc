// Builds and updates elements. A string is always a text node, and never markup.

const SVG_TAGS = new Set(["svg", "path", "line", "text", "circle"]);
const HANDLERS = ["onclick", "onkeydown"];

/** `h("a.link", {href}, "text")`. The attributes may be left out, and so may any child. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "class") classes.push(...(value ? value.split(" ") : []));
    else if (value === true) element.setAttribute(name, "");
    else if (isShown(value)) element.setAttribute(name, value);
  }
  if (classes.length) element.classList.add(...classes);
  for (const child of flatten(children)) element.append(child);
  return element;
}

export function replace(parent, ...children) {
  parent.replaceChildren(...flatten(children));
}

/**
 * Like `replace`, but touches only what differs, so that focus and selections survive. A button
 * never becomes one with another label, nor a row one with another `data-key`.
 */
export function patch(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement;
  patchChildren(parent, h("div", children));
  if (!focused || focused === document.activeElement) return;
  if (focused.isConnected) return focused.focus({ preventScroll: true });
  // The keyboard goes on from where it was, and not from the top of the page.
  const heir = parent.checkVisibility() ? parent : parent.parentElement;
  heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
}

/** For when what had the focus has gone with its page. */
export function focusTitle() {
  document.querySelector("main h1")?.focus({ preventScroll: true });
}

const keyOf = (node) =>
  `${node.nodeName} ${node.nodeName === "BUTTON" ? node.textContent : (node.dataset?.key ?? "")}`;

function patchChildren(parent, wanted) {
  const olds = Map.groupBy([...parent.childNodes].reverse(), keyOf);
  const pairs = [...wanted.childNodes].map((node) => [olds.get(keyOf(node))?.pop(), node]);
  for (const unused of olds.values()) for (const old of unused) old.remove();
  let next = parent.firstChild;
  for (const [old, node] of pairs) {
    if (old) patchNode(old, node);
    if (old && old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? node, next);
  }
}

function patchNode(old, node) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const handler of HANDLERS) old[handler] = node[handler];
  patchChildren(old, node);
}

const isShown = (value) => value !== null && value !== undefined && value !== false;
const flatten = (children) => children.flat(Infinity).filter(isShown);
