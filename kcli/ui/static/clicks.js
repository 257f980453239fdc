// The second click of a double click must not reach what the first put under the pointer.

const CONTROLS = "button, a, input, select, textarea, label, tr";
// Touch screens and some assistive tools give no count of clicks.
const DOUBLE_MS = 300;
const DOUBLE_PIXELS = 2;

export function guardDoubleClicks() {
  let first;
  function isStray(event) {
    if (!first || event.detail === 0) return false; // The keyboard's clicks count 0.
    const distance = Math.hypot(event.clientX - first.x, event.clientY - first.y);
    const isSoon = event.timeStamp - first.at < DOUBLE_MS && distance <= DOUBLE_PIXELS;
    if (event.detail < 2 && !isSoon) return false;
    const control = event.target.closest(CONTROLS);
    // A label passes its click on to its input.
    return control !== first.control && control !== first.control?.control;
  }
  function guard(event) {
    if (isStray(event)) {
      event.preventDefault();
      event.stopPropagation();
    } else if (event.type === "click" && event.detail > 0) {
      const control = event.target.closest(CONTROLS);
      if (control && control === first?.control?.control) return;
      first = { control, x: event.clientX, y: event.clientY, at: event.timeStamp };
    }
  }
  for (const type of ["mousedown", "click"]) addEventListener(type, guard, { capture: true });
}
