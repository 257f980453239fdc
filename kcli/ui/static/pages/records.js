// A topic's records: pages of them, search, and the live tail.

import { Failure, poll } from "../api.js";
import { preview } from "../content.js";
import { h, patch, replace } from "../dom.js";
import { bytes, count, plural, ranges, time, timeInput } from "../format.js";
import { recall, remember } from "../place.js";
import { PAGE, Reading, Recreated } from "../reading.js";
import { badge, button, checkbox, empty, muted, select, table, writeButton } from "../widgets.js";
import { composeRecord, openRecord } from "./record.js";
import { TopicFrame } from "./topic.js";

const TYPING_MS = 250;
const DEFAULTS = {
  start: "newest",
  offset: "",
  time: "",
  partition: "",
  search: "",
  place: "anywhere",
  live: false,
  shown: PAGE,
  earlier: 0,
};
const STARTS = {
  newest: "Newest first",
  oldest: "Oldest first",
  offset: "From offset",
  time: "From time",
};
const PLACES = { anywhere: "anywhere", key: "in keys", value: "in values", header: "in headers" };
const OUTCOME_TONES = { aborted: "bad", pending: "warn" };
const outcomeBadge = ({ outcome }) =>
  OUTCOME_TONES[outcome] && badge(outcome, `${OUTCOME_TONES[outcome]} first`);
const COLUMNS = [
  ["Time", (record) => time(record.timestamp), "mono time"],
  ["Partition", (record) => record.partition, "number partition"],
  ["Offset", (record) => record.offset, "number offset"],
  ["Key", (record) => preview(record.key), "mono key"],
  ["Value", (record) => [outcomeBadge(record), preview(record.value)], "mono"],
  ["Headers", (record) => record.headers.map(([name]) => h("span.tag", name)), "headers"],
  ["Size", (record) => bytes(record.value?.bytes ?? 0), "number size"],
];

export function recordsPage(main, signal, topic) {
  const place = recall(DEFAULTS);
  const controls = makeControls(place, signal, () => restart(), hold);
  const [header, list, footer] = [h("div.pager.top"), h("div.records.perishable"), h("div.pager")];
  const compose = () => composeRecord(topic, null, onSent);
  const frame = new TopicFrame(topic, "records", () =>
    writeButton("Send a record", compose, { class: "primary" }),
  );
  let reading, held, readError;

  /** What the last query found goes at once: it is no answer to this one. */
  function begin(options) {
    [reading, held, readError] = [null, null, null];
    try {
      reading = new Reading({ topic, ...controls.query() }, { isLive: place.live, ...options });
    } catch (failure) {
      readError = failure;
    }
    controls.release();
    draw();
  }

  function restart(options) {
    Object.assign(place, { shown: PAGE, earlier: 0 });
    remember(place, DEFAULTS);
    begin({ shown: PAGE, earlier: 0, ...options });
    refresh();
  }

  function hold(isOn) {
    held = isOn && reading ? { records: reading.records, arrived: reading.arrived } : null;
    draw();
  }

  /** Ask for more of the `main` or the `earlier` stretch. With neither, stop. */
  function extend(stretch) {
    for (const each of [reading.main, reading.earlier]) each.wanted = each.records.length;
    if (stretch) stretch.wanted += PAGE;
    place.shown = Math.max(PAGE, reading.main.wanted);
    place.earlier = reading.earlier.wanted;
    remember(place, DEFAULTS);
    draw();
    refresh();
  }

  /** Reading forwards keeps its place, since the new record comes at the end. */
  function onSent() {
    if (signal.aborted || reading?.isLive) return;
    if (!reading || place.start === "newest") return restart();
    if (reading.main.left > 0) return;
    reading.main.left = 1;
    extend(reading.main);
  }

  function row(record) {
    const open = () => openRecord(topic, record, { onSent, isInternal: frame.isInternal }, signal);
    function onkeydown(event) {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      open();
    }
    const key = `${record.partition} ${record.offset}`;
    return { tabindex: 0, "data-key": key, onclick: open, onkeydown };
  }

  function draw() {
    const records = held?.records ?? reading?.records ?? [];
    const none = () => empty(readError ? "Nothing was read." : whyEmpty(reading));
    patch(list, records.length ? table(COLUMNS, records, row) : none());
    if (!reading || (readError && !records.length)) return [header, footer].forEach((e) => patch(e));
    const { main: later, earlier, query } = reading;
    const more = (label, stretch) =>
      button(label, () => extend(stretch), { disabled: stretch.isLoading || Boolean(held) });
    const toGo = earlier.cursor ? earlier.left : reading.before;
    const isSeeking = place.start === "offset" || place.start === "time";
    // A live list is watched from the top.
    const status = muted(describe(reading, records, held));
    patch(
      header,
      reading.isLive && status,
      isSeeking &&
        toGo > 0 && [
          muted(`${count(toGo)} before these`),
          more(query.search ? "Search earlier" : "Load earlier", earlier),
        ],
    );
    // Stop has a place of its own, so that neither button ever turns into the other.
    patch(
      footer,
      !reading.isLive && status,
      query.search &&
        (later.left > 0 || earlier.isLoading) &&
        button("Stop", () => extend(null), { disabled: !later.isLoading && !earlier.isLoading }),
      later.left > 0 && more(query.search ? "Search further" : "Load more", later),
    );
  }

  replace(main, frame.element, h("section.card", controls.element, header, list, footer));
  begin({ shown: Math.max(PAGE, place.shown), earlier: place.earlier });
  const refresh = poll(signal, async (call) => {
    const mine = reading;
    let isUnsettled;
    try {
      // With nothing to read, this still notices a cluster or a topic that has gone.
      if (await frame.update(call)) throw new Recreated();
      if (!reading) throw readError;
      await reading.advance(call);
      isUnsettled = await reading.settle(call, held?.records ?? reading.records);
      readError = null;
    } catch (failure) {
      if (mine !== reading || failure.name === "AbortError") return;
      if (failure instanceof Recreated) {
        frame.forget(); // Or it would notice the same a moment later, and undo a Hold.
        return restart({ isAllNew: place.live });
      }
      readError = failure;
      draw();
      throw failure;
    }
    draw();
    return reading.isLoading || isUnsettled;
  });
}

function whyEmpty({ isLoading, isLive, query, main, offline }) {
  if (isLoading) return query.search ? "Searching…" : "Reading…";
  if (offline.length) return "Nothing so far, but a partition is offline.";
  if (isLive) return "Waiting for records…";
  if (query.search && main.left > 0) return "No match so far.";
  return query.search ? "No record matches." : "There are no records here.";
}

function describe({ query, main, scanned, behind, skipped, arrived, offline }, records, held) {
  const toGo = behind + (main.cursor ? main.left : 0);
  const passed = query.search
    ? "not searched, as newer matches filled the list"
    : "skipped to keep up";
  const parts = [
    plural(records.length, "record"),
    held && `held, with ${count(arrived - held.arrived)} new since`,
    query.search && `${count(scanned)} searched`,
    toGo > 0 && `${count(toGo)} to go`,
    skipped > 0 && `${count(skipped)} ${passed}`,
    offline.length > 0 && `left out while offline: partition ${ranges(offline)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** The controls start from `place`, and write to it. Its time is in milliseconds. */
function makeControls(place, signal, onChange, onHold) {
  let timer;
  function read() {
    if (start.value !== "newest") liveBox.checked = false;
    offset.hidden = start.value !== "offset";
    moment.hidden = start.value !== "time";
    holdBox.disabled = !liveBox.checked;
    Object.assign(place, {
      start: start.value,
      offset: offset.hidden ? "" : offset.value,
      time: moment.hidden || !moment.value ? "" : String(new Date(moment.value).getTime()),
      partition: partition.value,
      search: search.value.trim(),
      place: where.value,
      live: liveBox.checked,
    });
  }
  function changed() {
    clearTimeout(timer);
    if (signal.aborted) return;
    read();
    onChange();
  }
  function typed() {
    clearTimeout(timer);
    timer = setTimeout(changed, TYPING_MS);
  }
  const input = (label, value, attributes) =>
    h("input", { "aria-label": label, value, oninput: typed, ...attributes });
  const number = (label, value, placeholder) =>
    input(label, value, { type: "number", min: 0, placeholder });
  const start = select("Start", STARTS, { onchange: changed }, place.start);
  const offset = number("Offset", place.offset, "0");
  const since = timeInput(place.time ? Number(place.time) : Date.now() - 3_600_000);
  const moment = input("Time", since, { type: "datetime-local", step: 1 });
  const partition = number("Partition", place.partition, "All partitions");
  const search = input("Search", place.search, {
    type: "search",
    placeholder: "Search records",
    class: "grow",
  });
  const where = select("Search in", PLACES, { onchange: changed }, place.place);
  const live = checkbox("Live", place.live, () => {
    start.value = "newest";
    changed();
  });
  const still = checkbox("Hold", false, onHold);
  const [liveBox, holdBox] = [live.firstChild, still.firstChild];
  const from = {
    newest: () => ({}),
    oldest: () => ({ offset: 0 }),
    offset: () => ({ offset: wholeNumber(offset, "offset") ?? 0 }),
    time() {
      if (!place.time) throw new Failure("The time needs all of its date, and of its clock.");
      return { timestamp_ms: Math.max(0, Number(place.time)) };
    },
  };
  read();
  const fields = [start, offset, moment, partition, search, where, live, still];
  return {
    element: h("div.toolbar", fields, button("Refresh", changed)),
    release: () => (holdBox.checked = false),
    query: () => ({
      ...from[place.start](),
      partition: wholeNumber(partition, "partition"),
      search: place.search,
      place: place.place,
    }),
  };
}

/** An input gives "" for what is not a number, which must not pass for no choice. */
function wholeNumber(input, noun) {
  if (!input.validity.valid) throw new Failure(`The ${noun} must be a whole number, 0 or more.`);
  return input.value === "" ? null : Number(input.value);
}
