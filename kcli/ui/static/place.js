// Keeps the user's place in the URL and the tab's history, where Back and a reload find it.

const SCROLL_REST_MS = 150;
const FILLING_MS = 5000;

function split() {
  const [path, query] = location.hash.slice(2).split("?");
  return [path, new URLSearchParams(query)];
}

export const pageName = () => split()[0];

/** What the URL says of each of `defaults`, in the type of its default. */
export function recall(defaults) {
  const query = split()[1];
  const read = (text, fallback) => {
    if (typeof fallback === "number") return /^\d{1,9}$/.test(text) ? Number(text) : fallback;
    return typeof fallback === "boolean" ? text === "true" : (text ?? fallback);
  };
  return Object.fromEntries(
    Object.entries(defaults).map(([name, fallback]) => [name, read(query.get(name), fallback)]),
  );
}

/** It adds no step to the history, so Back leads to the page before and not through each letter. */
export function remember(values, defaults) {
  const [path, query] = split();
  for (const [name, fallback] of Object.entries(defaults)) {
    if (values[name] === fallback) query.delete(name);
    else query.set(name, values[name]);
  }
  history.replaceState(history.state, "", `#/${path}${query.size ? "?" : ""}${query}`);
}

/** A page fills after it opens, too late for the browser to scroll it back by itself. */
export function keepScroll(main, signal) {
  const wanted = history.state?.scroll ?? 0;
  // Rows may still be added above, once the page is long enough.
  const growth = new ResizeObserver(() => {
    scrollTo(0, wanted);
    if (scrollY >= wanted - 1) setTimeout(() => growth.disconnect(), FILLING_MS);
  });
  scrollTo(0, 0);
  if (wanted) growth.observe(main);
  let timer;
  const page = pageName();
  // After Back, the history has moved on a moment before this page is told.
  const save = () => pageName() === page && history.replaceState({ scroll: scrollY }, "");
  function onscroll() {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || save(), SCROLL_REST_MS);
  }
  addEventListener("scroll", onscroll, { signal });
  addEventListener("click", save, { signal, capture: true });
  for (const move of ["wheel", "keydown", "pointerdown"]) {
    addEventListener(move, () => growth.disconnect(), { signal, passive: true });
  }
  signal.addEventListener("abort", () => growth.disconnect());
}
