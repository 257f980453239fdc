// Resets a group's offsets, and undoes that. Each shows its preview, and asks before it acts.

import { call } from "../api.js";
import { dialog } from "../dialog.js";
import { h } from "../dom.js";
import { count, localTimes, plural, time, timeInput } from "../format.js";
import { field, muted, numberIn, select, table, toast } from "../widgets.js";

const SHOWN_MOVES = 200;
const TARGETS = {
  earliest: "the earliest offset",
  latest: "the latest offset",
  offset: "an offset",
  shift: "where it is, shifted",
  time: "a time",
};
const ADJUSTMENTS = {
  "before-start": "moved to the log's start",
  "past-end": "moved to the log's end",
  "no-later-record": "no record is that late",
};
const MOVE_COLUMNS = [
  ["Topic", (move) => move.topic, "wrap"],
  ["Partition", (move) => move.partition, "number"],
  ["Now", (move) => count(move.old), "number"],
  ["After", (move) => h("strong", count(move.new)), "number"],
  ["Effect", (move) => [effect(move), " ", muted(ADJUSTMENTS[move.adjustment])]],
];

export function resetOffsets(group, refresh) {
  const to = select("Reset to", TARGETS, { onchange: showInputs });
  const inputs = {
    offset: h("input", { type: "number", min: 0, required: true }),
    shift: h("input", { type: "number", required: true }),
    time: h("input", {
      type: "datetime-local",
      step: 1,
      required: true,
      value: timeInput(Date.now() - 3_600_000),
    }),
  };
  const fields = {
    offset: field("Offset", inputs.offset),
    shift: field("Records", inputs.shift, "A negative number goes back."),
    time: field("Time", inputs.time, "In this browser's time zone."),
  };
  const choices = ["", ...group.topics].map((name) =>
    h("option", { value: name }, name || "all its topics"),
  );
  const topic = h("select", { "aria-label": "Topic", onchange: showInputs }, choices);
  const partition = h("input", { type: "number", min: 0, placeholder: "all" });
  function showInputs() {
    for (const name in fields) fields[name].hidden = inputs[name].disabled = name !== to.value;
    partition.disabled = !topic.value;
  }
  showInputs();
  const amount = () =>
    to.value === "time"
      ? new Date(inputs.time.value).getTime()
      : Number(inputs[to.value]?.value ?? 0);
  dialog({
    title: `Reset the offsets of ${group.name}`,
    body: [
      field("Reset to", to),
      Object.values(fields),
      h("div.row", field("Topic", topic), field("Partition", partition)),
    ],
    action: "Preview",
    async submit(call) {
      const scope = topic.value ? { topic: topic.value, partition: numberIn(partition) } : {};
      const choice = { group: group.name, to: to.value, amount: amount(), ...scope };
      const preview = await call("preview_reset", choice);
      confirmReset(`Reset ${group.name} ${localTimes(preview.how)}?`, preview, refresh);
    },
  });
}

export async function undoReset({ name, last_reset: last }, refresh, signal) {
  try {
    const preview = await call("preview_reset", { group: name, to: "undo" }, signal);
    if (document.querySelector("dialog[open]")) return; // As after a double click.
    const when = time(last.time_ms).slice(0, 19);
    confirmReset(`Undo the reset of ${when} (${localTimes(last.how)})?`, preview, refresh);
  } catch (failure) {
    if (!signal.aborted) toast(failure.message, "bad");
  }
}

function confirmReset(title, preview, refresh) {
  const { moves, is_undo: isUndo } = preview;
  const total = (kind) => moves.reduce((sum, move) => sum + move[kind], 0);
  const outcome = `read ${plural(total("replayed"), "record")} again, and skip ${count(total("skipped"))}`;
  dialog({
    title,
    body: [
      h("p", `Nothing has changed yet. The group would ${outcome}.`),
      table(MOVE_COLUMNS, moves.slice(0, SHOWN_MOVES)),
      moves.length > SHOWN_MOVES &&
        muted(`and ${count(moves.length - SHOWN_MOVES)} more partitions`),
    ],
    action: isUndo ? "Undo" : "Reset",
    danger: true,
    wide: true,
    async submit(call) {
      await call("reset_group", preview);
      toast(`${isUndo ? "Restored" : "Reset"} ${plural(moves.length, "partition")}.`);
      refresh();
    },
  });
}

function effect(move) {
  if (move.new === null) return "forgets its offset";
  if (move.old === null) return `gets its first offset, and skips ${count(move.skipped)}`;
  if (move.replayed) return `replays ${count(move.replayed)}`;
  return move.skipped ? `skips ${count(move.skipped)}` : muted("none");
}
