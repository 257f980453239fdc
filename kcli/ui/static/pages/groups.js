// The list of consumer groups, and one group with its members and its lag.

import { poll } from "../api.js";
import { h, patch, replace } from "../dom.js";
import { count, plural, ranges } from "../format.js";
import { Listing } from "../listing.js";
import { plot, sample, sparkline } from "../plot.js";
import { badge, byName, empty, heading, link, muted, notice } from "../widgets.js";
import { stat, table, writeButton } from "../widgets.js";
import { resetOffsets, undoReset } from "./reset.js";

const TONES = { Stable: "good", Empty: "", Dead: "bad" };
const state = (group) => badge(group.state, TONES[group.state] ?? "warn");
const lags = (group) => sample(`group ${group.name}`, group.lag);
const PARTIAL = "A broker that coordinates groups is away, so some may be missing here.";

function totalLag({ lag, least_lag: least, unread_partitions: unread }) {
  if (!unread) return count(lag);
  const detail = `${plural(unread, "partition")} unreadable, ${count(least)} in the rest`;
  return ["unknown", h("small", " ", detail)];
}

const GROUP_COLUMNS = [
  ["Group", (group) => link("group", group.name), "wrap"],
  ["State", state],
  [
    "Topics",
    (group) => group.topics.map((topic, i) => [i > 0 && ", ", link("records", topic)]),
    "grow",
  ],
  ["Members", (group) => count(group.members), "number"],
  ["Lag", totalLag, "number"],
  ["", (group) => sparkline(lags(group))],
];
const MEMBER_COLUMNS = [
  ["Client", (member) => [member.client_id, member.instance_id && badge(member.instance_id)]],
  ["Host", (member) => member.host, "mono"],
  ["Assignment", assignment, "grow"],
  ["Member id", (member) => muted(member.id), "mono"],
];

export function groupsPage(main, signal) {
  const [list, notices] = [new Listing({ filter: "" }, () => refresh()), h("div")];
  const card = h("section.card", h("div.toolbar", list.searchBox("Filter groups")), list.element);
  replace(main, h("div.title", heading("Groups")), notices, card);
  const refresh = poll(signal, async (call) => {
    const { groups, paging, is_partial: isPartial } = await call("list_groups", list.asked);
    const isAll = !list.asked.filter && !isPartial;
    const none = isAll ? "No consumer group has joined or committed yet." : "No group matches.";
    patch(notices, isPartial && notice(PARTIAL));
    list.draw(groups.length ? table(GROUP_COLUMNS, groups, byName) : empty(none), paging);
  });
}

export function groupPage(main, signal, name) {
  const [title, stats, chart] = [h("div.title", heading(name)), h("div.stats"), h("div")];
  const [members, offsets] = [h("div"), new Listing({}, () => refresh())];
  const card = (label, body, note) =>
    h("section.card", { "aria-label": label }, h("div.toolbar", h("h2", label), muted(note)), body);
  const cards = [
    card("Lag", chart, "records behind"),
    card("Members", members),
    card("Offsets", offsets.element),
  ];
  replace(main, title, h("div.perishable", stats, cards));
  const refresh = poll(signal, async (call) => {
    const group = await call("describe_group", { group: name, ...offsets.asked });
    patch(title, heading(name), state(group), h("span.spacer"), [
      group.last_reset && writeButton("Undo last reset", () => undoReset(group, refresh, signal)),
      writeButton("Reset offsets", () => resetOffsets(group, refresh), { class: "primary" }),
    ]);
    patch(stats, [
      stat("Lag", totalLag(group), group.unread_partitions > 0 && "warn"),
      stat("Members", count(group.members)),
      stat("Partitions", count(group.paging.total)),
      stat("Assignor", group.assignor ?? "–"),
      stat("Coordinator", `broker ${group.coordinator}`),
    ]);
    patch(chart, plot(lags(group), "Lag over time", chart.clientWidth));
    patch(
      members,
      group.members ? table(MEMBER_COLUMNS, group.member_rows) : empty("No consumer is running."),
    );
    offsets.draw(offsetTable(group.rows), group.paging);
  });
}

function assignment(member) {
  const topic = ([name, partitions]) => h("div", link("records", name), " ", ranges(partitions));
  return member.assignment.length ? member.assignment.map(topic) : muted("nothing");
}

function offsetTable(rows) {
  if (!rows.length) return empty("Nothing is committed or assigned.");
  const max = Math.max(1, ...rows.map((row) => row.lag));
  const columns = [
    ["Topic", (row) => link("records", row.topic)],
    ["Partition", (row) => row.partition, "number"],
    ["Client", (row) => row.member ?? muted("–")],
    ["Committed", (row) => count(row.committed), "number"],
    ["End", (row) => count(row.end), "number"],
    ["Lag", (row) => count(row.lag), "number"],
    [
      "",
      (row) => row.failure ?? h("progress", { value: row.lag ?? 0, max, "aria-hidden": "true" }),
    ],
  ];
  return table(columns, rows);
}
