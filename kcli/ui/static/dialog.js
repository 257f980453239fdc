// Modal forms, and the changes that they ask the cluster for.

import { call, Change } from "./api.js";
import { focusTitle, h, replace } from "./dom.js";
import { button, toast } from "./widgets.js";

const TOO_LATE =
  "It is too late to cancel: the cluster has been sent this. Its answer will follow.";
const openers = new WeakMap();

/**
 * It stays open, and shows the error, if `submit` throws. `submit` gets a `call` that Cancel
 * and Escape stop. `other` is a second action, as `[label, submit]`.
 */
export function dialog({ title, body, action, submit, other, danger, wide, extra }) {
  const problem = h("p.problem", { role: "alert", hidden: true });
  const confirm = action && h("button", { class: danger ? "danger solid" : "primary" }, action);
  const second = other && button(other[0], () => run(other[1]));
  // Enter, pressed once too often, must not confirm what cannot be taken back.
  const cancel = button(action ? "Cancel" : "Close", leave, { autofocus: Boolean(danger) });
  let pending;

  function show(message, tone) {
    problem.className = `problem ${tone}`;
    problem.hidden = !message;
    replace(problem, message);
  }

  function setPending(change) {
    pending = change;
    for (const each of [confirm, second]) if (each) each.ariaDisabled = change ? "true" : null;
  }

  async function run(steps) {
    if (pending) return;
    const change = new Change();
    setPending(change);
    show(null, "");
    cancel.textContent = "Cancel";
    try {
      await steps((name, args) => call(name, args, change.signal, change.name));
      box.close();
    } catch (failure) {
      if (change.signal.aborted) return;
      const tone = failure.isUnknown ? "warn" : "bad";
      show(failure.message, tone);
      cancel.textContent = failure.isUnknown ? "Close" : "Cancel";
      if (!box.open) toast(failure.message, tone);
      failure.field?.focus();
    }
    setPending(null);
  }

  async function leave() {
    const change = pending;
    if (!change || change.isPastCancelling) return box.close();
    if (await change.cancel()) {
      toast("Cancelled. Nothing was changed.");
      box.close();
    } else if (pending === change) {
      show(TOO_LATE, "warn");
      cancel.textContent = "Close";
      if (!box.open) toast(TOO_LATE, "warn");
    }
  }

  function onsubmit(event) {
    event.preventDefault();
    if (submit) run(submit);
  }

  function oncancel(event) {
    event.preventDefault();
    leave();
  }

  function onclose() {
    if (pending) leave(); // As when the user goes to another page.
    box.remove();
    if (document.querySelector("dialog[open]")) return;
    if (opener.isConnected && opener !== document.body) opener.focus();
    else focusTitle();
  }

  const buttons = h("footer", extra, second, cancel, confirm);
  const form = h("form", { onsubmit }, h("h2", title), h("div.body", body), problem, buttons);
  const box = h("dialog", { class: wide && "wide", "aria-label": title, oncancel, onclose }, form);
  // A dialog that follows another gives the focus back to what opened the first.
  const opener = openers.get(document.querySelector("dialog")) ?? document.activeElement;
  openers.set(box, opener);
  document.body.append(box);
  box.showModal();
  return box;
}
