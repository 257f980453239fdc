// One topic: the frame that its three tabs share, its partitions and its configs.

import { poll } from "../api.js";
import { dialog } from "../dialog.js";
import { h, patch, replace } from "../dom.js";
import { bytes, compact, count, duration } from "../format.js";
import { Listing } from "../listing.js";
import { plot } from "../plot.js";
import { badge, byName, empty, field, heading, href, muted } from "../widgets.js";
import { stat, table, toast, writeButton } from "../widgets.js";
import { replicaChips } from "./cluster.js";
import { recreatedNotice, writeRates } from "./topics.js";

const ASK_EVERY_MS = 900;
const TABS = { records: "Records", partitions: "Partitions", configs: "Configs" };
const PARTITION_COLUMNS = [
  ["Partition", (row) => row.partition],
  ["Leader", (row) => row.leader ?? badge("offline", "bad")],
  ["Replicas", replicaChips],
  ["In sync", (row) => `${row.isr.length} of ${row.replicas.length}`],
  ["First offset", (row) => count(row.start), "number"],
  ["Next offset", (row) => count(row.end), "number"],
  ["Records", (row) => count(row.records), "number"],
  ["Size", (row) => bytes(row.bytes), "number"],
];

/** It offers no change until it knows that the topic is not internal. */
export class TopicFrame {
  title = h("div.title");
  notices = h("div");
  askedAt = -Infinity;

  /** `actions` makes the page's own buttons. */
  constructor(topic, current, actions = () => null) {
    const tab = ([page, label]) =>
      h("a", { href: href(page, topic), "aria-current": page === current && "page" }, label);
    const tabs = h("nav.tabs", Object.entries(TABS).map(tab));
    Object.assign(this, { topic, actions, element: [this.title, tabs, this.notices] });
    patch(this.title, heading(topic));
  }

  forget() {
    Object.assign(this, { id: undefined, askedAt: -Infinity });
  }

  /** True if the topic is another than it was at the last update. */
  async update(call) {
    if (performance.now() - this.askedAt < ASK_EVERY_MS) return false;
    const { topic, id: known } = this;
    const { id, internal, recreated } = await call("identify_topic", { topic });
    Object.assign(this, { id, isInternal: internal, askedAt: performance.now() });
    const remove = writeButton("Delete topic", () => deleteTopic(topic), { class: "danger" });
    const tools = internal ? badge("internal") : [h("span.spacer"), remove, this.actions()];
    patch(this.title, heading(topic), tools);
    patch(this.notices, recreated && recreatedNotice(topic));
    return known !== undefined && known !== id;
  }
}

export function partitionsPage(main, signal, topic) {
  const [frame, list] = [new TopicFrame(topic, "partitions"), new Listing({}, () => refresh())];
  const [stats, chart] = [h("div.stats"), h("div")];
  const rateCard = h(
    "section.card",
    h("div.toolbar", h("h2", "Write rate"), muted("records per second")),
    chart,
  );
  replace(
    main,
    frame.element,
    h("div.perishable", stats, rateCard),
    h("section.card", list.element),
  );
  const refresh = poll(signal, async (call) => {
    await frame.update(call);
    const found = await call("describe_topic", { topic, ...list.asked });
    const rates = writeRates(found);
    patch(stats, [
      stat("Partitions", count(found.partitions)),
      stat("Replication factor", found.replication_factor),
      stat("Unhealthy", count(found.unhealthy), found.unhealthy > 0 && "warn"),
      stat("Records", count(found.records)),
      stat("Size", bytes(found.bytes)),
      stat("Records/s", compact(rates.at(-1)?.[1])),
    ]);
    patch(chart, plot(rates, "Write rate", chart.clientWidth));
    list.draw(table(PARTITION_COLUMNS, found.rows), found.paging);
  });
}

export function configsPage(main, signal, topic) {
  const frame = new TopicFrame(topic, "configs");
  const list = new Listing({ filter: "" }, () => refresh());
  const edit = (config) =>
    !frame.isInternal &&
    writeButton("Edit", () => editConfig(topic, config, refresh), {
      "aria-label": `Edit ${config.name}`,
    });
  const columns = [
    [
      "Name",
      (config) => [config.name, config.is_own && badge("set on this topic", "accent")],
      "mono",
    ],
    ["Value", (config) => [config.value, " ", muted(inWords(config))], "mono grow"],
    ["", edit, "slim"],
  ];
  const filter = h("div.toolbar", list.searchBox("Filter configs"));
  replace(main, frame.element, h("section.card", filter, list.element));
  const refresh = poll(signal, async (call) => {
    await frame.update(call);
    const { configs } = await call("topic_configs", { topic });
    const rows = configs.filter(({ name }) =>
      name.includes(list.asked.filter.trim().toLowerCase()),
    );
    rows.sort((a, b) => b.is_own - a.is_own);
    list.draw(rows.length ? table(columns, rows, byName) : empty("No config matches."));
  });
}

function inWords({ name, value }) {
  const number = Number(value);
  if (!(number >= 1000 && Number.isSafeInteger(number))) return null;
  if (name.endsWith(".ms")) return duration(number);
  return name.endsWith(".bytes") ? bytes(number) : null;
}

function editConfig(topic, { name, value, is_own }, refresh) {
  const input = h("input.mono", { value: value ?? "", spellcheck: "false" });
  async function change(call, to) {
    await call("alter_topic", { topic, name, value: to });
    toast(to === null ? `${name} is back to the cluster's value.` : `Set ${name}.`);
    refresh();
  }
  dialog({
    title: `Edit a config of ${topic}`,
    body: field(name, input),
    action: "Save",
    submit: (call) => change(call, input.value.trim()),
    other: is_own && ["Use the default", (call) => change(call, null)],
  });
  input.select();
}

function deleteTopic(topic) {
  dialog({
    title: `Delete ${topic}?`,
    body: h("p", "All its records go with it. This cannot be undone."),
    action: "Delete",
    danger: true,
    async submit(call) {
      await call("delete_topic", { topic });
      toast(`Deleted ${topic}.`);
      location.hash = "#/topics";
    },
  });
}
