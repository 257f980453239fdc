// Edits bytes as text or as hex. What the user does not touch stays as it was.

import { editable, pairs, toBytes, toHex } from "./content.js";
import { h } from "./dom.js";
import { select } from "./widgets.js";

const ENCODINGS = { text: "text", hex: "hex", null: "null" };
const NOT_HEX = "This is not hex: give two digits for each byte, as in 00 ff.";
const NOT_TEXT = "These bytes are not UTF-8 text, so they stay as hex.";

export function editor(label, content, rows) {
  const area = h("textarea", { rows, "aria-label": label, spellcheck: "false", oninput });
  const choice = select(`${label} as`, ENCODINGS, { onchange });
  const problem = h("small.refusal", { role: "status" });
  // How the area's text is to be read, which null leaves as it was.
  let encoding = content?.encoding ?? "text";
  let lines = new Lines(area, editable(content));

  function show(value, refusal = "") {
    choice.value = value;
    problem.textContent = refusal;
    area.placeholder = value === "null" ? "null" : "";
    area.classList.toggle("unused", value === "null");
  }

  function oninput() {
    lines.follow();
    show(encoding);
  }

  function onchange() {
    if (choice.value === "null" || choice.value === encoding) return show(choice.value);
    const { converted, refusal } = choice.value === "hex" ? asHex(lines.text) : asText(lines.text);
    if (!refusal) [encoding, lines] = [choice.value, new Lines(area, converted)];
    show(encoding, refusal);
  }

  show(content?.encoding ?? "null");
  return {
    area,
    element: h("div.stack.grow", h("div.editor", area, choice), problem),
    read: () => (choice.value === "null" ? null : { encoding, data: lines.text }),
  };
}

const asHex = (text) => ({ converted: pairs(toHex(new TextEncoder().encode(text))) });

function asText(spaced) {
  if (spaced.replace(/[0-9a-f]{2}|\s/gi, "")) return { refusal: NOT_HEX };
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  try {
    return { converted: decoder.decode(toBytes(spaced.replace(/\s/g, ""))) };
  } catch {
    return { refusal: NOT_TEXT };
  }
}

const breaksIn = (text) => text.split("\n").length - 1;

/** A textarea turns every line ending into LF, so each line's own is kept beside it. */
class Lines {
  constructor(area, text) {
    area.value = text;
    Object.assign(this, { area, shown: area.value, endings: text.match(/\r\n?|\n/g) ?? [] });
    const uses = (ending) => this.endings.filter((each) => each === ending).length;
    this.usual = ["\n", "\r\n", "\r"].sort((a, b) => uses(b) - uses(a))[0];
  }

  get text() {
    let line = 0;
    return this.shown.replaceAll("\n", () => this.endings[line++]);
  }

  /** Take in an edit, which replaced one stretch of the text, and ended at the caret. */
  follow() {
    const [old, now] = [this.shown, this.area.value];
    let [head, tail] = [0, 0];
    const most = Math.min(old.length, now.length - this.area.selectionEnd);
    while (tail < most && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
    while (head < Math.min(old.length, now.length) - tail && old[head] === now[head]) head++;
    const first = breaksIn(old.slice(0, head));
    const [gone, added] = [old, now].map((text) => breaksIn(text.slice(head, text.length - tail)));
    if (gone !== added) {
      const [before, after] = [this.endings.slice(0, first), this.endings.slice(first + gone)];
      this.endings = before.concat(Array(added).fill(this.usual), after);
    }
    this.shown = now;
  }
}
