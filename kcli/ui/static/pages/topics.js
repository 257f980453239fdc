// The list of topics, and the form that creates one.

import { Failure, poll } from "../api.js";
import { dialog } from "../dialog.js";
import { h, patch, replace } from "../dom.js";
import { bytes, compact, count } from "../format.js";
import { Listing } from "../listing.js";
import { rates, sample, sparkline } from "../plot.js";
import { badge, byName, empty, field, heading, href, link, notice } from "../widgets.js";
import { numberIn, table, toast, writeButton } from "../widgets.js";

const SHOWN_NOTICES = 5;

export const writeRates = (topic) => rates(sample(`topic ${topic.name}`, topic.end, topic.end_of));

export const recreatedNotice = (topic) =>
  notice(
    h("strong", `${topic} was deleted, and a client has recreated it.`),
    " Its old records are gone. With auto.create.topics.enable, a producer or consumer that is",
    " still running brings its topic back.",
  );

const COLUMNS = [
  ["Topic", nameAndHealth, "grow"],
  ["Partitions", (topic) => count(topic.partitions), "number"],
  ["Replicas", (topic) => topic.replication_factor, "number"],
  ["Records", (topic) => count(topic.records), "number"],
  ["Size", (topic) => bytes(topic.bytes), "number"],
  ["Records/s", (topic) => compact(topic.rates.at(-1)?.[1]), "number"],
  ["", (topic) => sparkline(topic.rates)],
];

export function topicsPage(main, signal) {
  const list = new Listing({ filter: "", internal: false }, () => refresh());
  const create = writeButton("Create topic", createTopic, { class: "primary" });
  const notices = h("div");
  const filters = [list.searchBox("Filter topics"), list.checkbox("Internal topics", "internal")];
  replace(
    main,
    h("div.title", heading("Topics"), h("span.spacer"), create),
    notices,
    h("section.card", h("div.toolbar", filters), list.element),
  );
  const refresh = poll(signal, async (call) => {
    const { topics, recreated, paging } = await call("list_topics", list.asked);
    const rows = topics.map((topic) => ({
      ...topic,
      rates: writeRates(topic),
      isRecreated: recreated.includes(topic.name),
    }));
    const none = list.asked.filter ? "No topic matches." : "There are no topics yet.";
    const news = rows.filter((row) => row.isRecreated).slice(0, SHOWN_NOTICES);
    patch(
      notices,
      news.map((row) => recreatedNotice(row.name)),
    );
    list.draw(rows.length ? table(COLUMNS, rows, byName) : empty(none), paging);
  });
}

function nameAndHealth(topic) {
  return [
    link("records", topic.name),
    topic.internal && badge("internal"),
    topic.isRecreated && badge("recreated", "warn"),
    topic.offline > 0 && badge(`${count(topic.offline)} offline`, "bad"),
    topic.unhealthy > topic.offline &&
      badge(`${count(topic.unhealthy - topic.offline)} under-replicated`, "warn"),
  ];
}

function createTopic() {
  const name = h("input", { required: true, spellcheck: "false" });
  const number = (max) =>
    h("input", { type: "number", min: 1, max, placeholder: "the cluster's default" });
  const [partitions, replicas] = [number(2 ** 31 - 1), number(2 ** 15 - 1)];
  const configs = h("textarea", {
    rows: 3,
    placeholder: "cleanup.policy=compact",
    spellcheck: "false",
  });
  dialog({
    title: "Create a topic",
    body: [
      field("Name", name),
      h("div.row", field("Partitions", partitions), field("Replication factor", replicas)),
      field("Configs", configs, "One NAME=VALUE on each line."),
    ],
    action: "Create",
    async submit(call) {
      const topic = name.value.trim();
      const shape = { partitions: numberIn(partitions), replication_factor: numberIn(replicas) };
      await call("create_topic", { topic, ...shape, configs: parseConfigs(configs) });
      toast(`Created ${topic}.`);
      location.hash = href("records", topic);
    },
  });
}

function parseConfigs(field) {
  const pairs = field.value
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => {
      const match = line.match(/^\s*([^=\s]+)\s*=(.*)$/);
      if (!match) {
        throw Object.assign(new Failure(`"${line}" is not of the form NAME=VALUE.`), { field });
      }
      return [match[1], match[2].trim()];
    });
  return Object.fromEntries(pairs);
}
