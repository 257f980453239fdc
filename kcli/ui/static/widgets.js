// The parts that pages are made of.

import { view } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";

const TOAST_MS = 4000;
let toastTimer;

// A name goes in the query, where no character of it has a meaning.
export const href = (page, name) => `#/${page}?${new URLSearchParams({ name })}`;
export const link = (page, name) => h("a", { href: href(page, name) }, name);
export const badge = (text, tone) => h("span.badge", { class: tone }, text);
export const muted = (text) => h("span.muted", text);
export const empty = (...children) => h("p.empty", children);

export const heading = (text) => h("h1", { tabindex: -1 }, text);
export const notice = (...children) => h("p.notice", { role: "status" }, children);

/** One that is `disabled` keeps the focus, which the attribute of that name would drop. */
export function button(label, onclick, { disabled, ...attributes } = {}) {
  const state = disabled ? { "aria-disabled": "true" } : { onclick };
  return h("button", { type: "button", ...state, ...attributes }, label);
}

/** A button that changes the cluster. A read-only view has none. */
export const writeButton = (...args) => !view.read_only && button(...args);

export const stat = (label, value, tone) =>
  h("div.stat", { class: tone }, h("span", label), h("strong", value));

export const field = (label, input, help) =>
  h("label.field", h("span", label), input, help && h("small", help));

export function select(label, choices, attributes = {}, chosen = undefined) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", { "aria-label": label, ...attributes }, Object.entries(choices).map(option));
}

export function searchBox(label, value, onChange) {
  const oninput = (event) => onChange(event.target.value);
  return h("input", { type: "search", placeholder: label, "aria-label": label, value, oninput });
}

export function checkbox(label, checked, onChange) {
  const onchange = (event) => onChange(event.target.checked);
  return h("label.check", h("input", { type: "checkbox", checked, onchange }), label);
}

export const numberIn = (input) => (input.value === "" ? null : Number(input.value));

/** Each column is a heading, a function from a row to its cell, and perhaps a class. */
export function table(columns, rows, rowAttributes = () => ({})) {
  const cells = (row) => columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row)));
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        columns.map(([title, , kind]) => h("th", { class: kind }, title)),
      ),
    ),
    h(
      "tbody",
      rows.map((row) => h("tr", rowAttributes(row), cells(row))),
    ),
  );
}

export const byName = (row) => ({ "data-key": row.name });

export function pager({ page, size, total }, go) {
  if (total <= size) return null;
  const last = Math.ceil(total / size) - 1;
  const to = (label, target) =>
    button(label, () => go(target), { disabled: target === page || target < 0 || target > last });
  const range = `${count(page * size + 1)}–${count(Math.min(total, (page + 1) * size))}`;
  return h("div.pager", { "data-key": "pager" }, muted(`${range} of ${count(total)}`), [
    to("First", 0),
    to("Previous", page - 1),
    to("Next", page + 1),
    to("Last", last),
  ]);
}

export function toast(message, tone = "") {
  const box = document.getElementById("toast");
  Object.assign(box, { textContent: message, className: tone, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), tone ? 3 * TOAST_MS : TOAST_MS);
}
