// Numbers, sizes and times as people read them.

const UNKNOWN = "–";
const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const pad = (number, width = 2) => String(number).padStart(width, "0");

export const count = (n) => (n === null || n === undefined ? UNKNOWN : whole.format(n));
export const compact = (n) => (n === null || n === undefined ? UNKNOWN : brief.format(n));
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export function bytes(n) {
  if (n === null) return UNKNOWN;
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  const scaled = n / 1024 ** power;
  return `${scaled.toFixed(power && scaled < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(ms) {
  const units = [
    ["day", 86_400_000],
    ["hour", 3_600_000],
    ["minute", 60_000],
    ["second", 1000],
  ];
  const [name, size] = units.find(([, size]) => ms >= size) ?? ["millisecond", 1];
  return ms % size ? `${(ms / size).toFixed(1)} ${name}s` : plural(ms / size, name);
}

/** In the browser's time zone. */
export function time(ms) {
  const at = new Date(ms);
  if (ms < 0 || Number.isNaN(at.getTime())) return UNKNOWN;
  const day = [at.getFullYear(), pad(at.getMonth() + 1), pad(at.getDate())].join("-");
  const clock = [at.getHours(), at.getMinutes(), at.getSeconds()].map((n) => pad(n)).join(":");
  return `${day} ${clock}.${pad(at.getMilliseconds(), 3)}`;
}

/** The UTC times in a text, as the rest of the view shows times. */
export const localTimes = (text) =>
  text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (utc) => time(Date.parse(utc)).replace(/\.000$/, ""));

/** A time as a `datetime-local` input spells it. */
export const timeInput = (ms) => time(ms).slice(0, 19).replace(" ", "T");

/** 0, 1, 2, 5 as "0–2, 5". */
export function ranges(numbers) {
  const runs = [];
  for (const n of numbers) {
    if (runs.at(-1)?.[1] === n - 1) runs.at(-1)[1] = n;
    else runs.push([n, n]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(", ");
}
