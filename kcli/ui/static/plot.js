// Plots of what this tab has seen in the last few minutes. Brokers keep no such history.

import { h } from "./dom.js";
import { compact } from "./format.js";

const KEPT_MS = 300_000;
const GAP_MS = 15_000;
const HEIGHT = 140;
const MARGIN = { left: 46, right: 16, top: 10, bottom: 24 };
const histories = new Map();

/** Note a value now, and return that key's recent `[time, value, basis]`. Null is not known. */
export function sample(key, value, basis) {
  const now = Date.now();
  const points = (histories.get(key) ?? []).filter(([at]) => at > now - KEPT_MS);
  if (now - (points.at(-1)?.[0] ?? 0) > 300) points.push([now, value, basis]);
  histories.set(key, points);
  return points;
}

/** How fast a total grows, per second. Totals compare only if they have the same basis. */
export const rates = (points) =>
  points.slice(1).map(([at, total, basis], i) => {
    const [before, earlier, itsBasis] = points[i];
    if (total === null || basis !== itsBasis) return [at, null];
    return [at, (Math.max(0, total - earlier) * 1000) / (at - before)];
  });

export function plot(points, label, width) {
  const now = Date.now();
  const seen = now - (points[0]?.[0] ?? now);
  const span = [30_000, 60_000, 120_000].find((ms) => seen <= ms) ?? KEPT_MS;
  const top = roundUp(Math.max(2, ...points.map(([, value]) => value)));
  const [right, floor] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const x = (at) => right - ((now - at) / span) * (right - MARGIN.left);
  const y = (value) => floor - (Math.max(0, value) / top) * (floor - MARGIN.top);
  const levels = [0, top / 2, top].map((value) => [
    h("line", { x1: MARGIN.left, x2: right, y1: y(value), y2: y(value) }),
    h("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, compact(value)),
  ]);
  const times = [
    [span, "start"],
    [span / 2, "middle"],
    [0, "end"],
  ].map(([ago, anchor]) => {
    const place = { x: x(now - ago), y: HEIGHT - 6, "text-anchor": anchor };
    return h("text", place, ago ? `${ago / 1000} s ago` : "now");
  });
  const last = points.at(-1);
  return h(
    "svg.plot",
    { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": label },
    [levels, times, curves(points, x, y, floor)],
    last && last[1] !== null && h("circle", { cx: x(last[0]), cy: y(last[1]), r: 3 }),
  );
}

export function sparkline(points) {
  const now = Date.now();
  const recent = points.filter(([at]) => at > now - 30_000);
  const top = Math.max(1, ...recent.map(([, value]) => value));
  const x = (at) => 90 - ((now - at) / 30_000) * 90;
  const y = (value) => 19 - (Math.max(0, value) / top) * 17;
  return h("svg.spark", { viewBox: "0 0 90 20", "aria-hidden": "true" }, curves(recent, x, y, 19));
}

/** The line breaks where the value was not known, or was not seen for a while. */
function curves(points, x, y, floor) {
  const runs = [];
  points.forEach(([at, value], i) => {
    if (value === null) return;
    if (i === 0 || points[i - 1][1] === null || at - points[i - 1][0] > GAP_MS) runs.push([]);
    runs.at(-1).push([x(at).toFixed(1), y(value).toFixed(1)]);
  });
  return runs.map((run) => [
    h("path.area", { d: `M${run.join("L")}V${floor}H${run[0][0]}Z` }),
    h("path.curve", { d: `M${run.join("L")}` }),
  ]);
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value);
}
