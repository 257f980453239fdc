// The nodes, and a picture of who leads and follows each partition.

import { call, clusterAway, poll } from "../api.js";
import { h, patch, replace } from "../dom.js";
import { count, plural } from "../format.js";
import { Listing } from "../listing.js";
import { badge, empty, heading, link, muted, stat, toast, writeButton } from "../widgets.js";

const COLUMNS = 24;
const EVERY_NODE = null;
// Each has its own place on every card, so that no click meets a button that has just changed.
const ACTIONS = ["Start", "Stop", "Kill", "Pause", "Resume"];
const STATES = {
  running: { tone: "good", actions: ["Stop", "Kill", "Pause"] },
  fenced: { tone: "warn", actions: ["Stop", "Kill", "Pause"] },
  "not answering": { tone: "bad", actions: ["Stop", "Kill", "Pause"] },
  paused: { tone: "warn", actions: ["Resume", "Kill"] },
  stopped: { tone: "bad", actions: ["Start"] },
  down: { tone: "bad", actions: [] },
};
const ROLES = { leader: "leader", follower: "in-sync follower", behind: "out of sync" };

export function clusterPage(main, signal) {
  const defaults = { filter: "", internal: false, only_unhealthy: false };
  const picture = new Listing(defaults, () => refresh());
  const title = h("div.title", heading("Cluster"));
  const [stats, nodes] = [h("div.stats.perishable"), h("div.nodes")];
  const busy = new Set();
  let cluster;

  async function act(node, action) {
    busy.add(node);
    drawNodes();
    try {
      const { warnings } = await call("control_node", { node, action });
      if (warnings.length) toast(warnings.join(" "), "warn");
    } catch (failure) {
      toast(failure.message, "bad");
    }
    busy.delete(node);
    refresh();
  }

  function drawNodes() {
    const isBusy = (node) => busy.has(node) || busy.has(EVERY_NODE);
    const stopped = cluster.nodes.filter((node) => node.state === "stopped");
    const attributes = { class: "primary", disabled: isBusy(EVERY_NODE) };
    const startAll =
      stopped.length > 1 && writeButton("Start all", () => act(EVERY_NODE, "start"), attributes);
    patch(title, heading("Cluster"), h("span.muted.mono", cluster.id), h("span.spacer"), startAll);
    patch(
      nodes,
      cluster.nodes.map((node) => nodeCard(node, cluster, isBusy(node.id), act)),
    );
  }

  const filters = h(
    "div.toolbar",
    h("h2", "Replicas"),
    picture.searchBox("Filter topics"),
    picture.checkbox("Internal topics", "internal"),
    picture.checkbox("Only unhealthy", "only_unhealthy"),
    h("span.spacer"),
    Object.entries(ROLES).map(([role, text]) =>
      h("span.legend", h("i.cell", { class: role }), text),
    ),
  );
  replace(main, title, stats, nodes, h("section.card", filters, picture.element));

  const refresh = poll(signal, async (call) => {
    cluster = await call("describe_cluster", picture.asked).catch((failure) => {
      if (failure.name !== "AbortError") nodes.classList.add("perishable");
      throw failure;
    });
    nodes.classList.remove("perishable");
    drawNodes();
    if (cluster.away) throw clusterAway(cluster.away);
    patch(stats, summary(cluster));
    picture.draw(replicaMaps(cluster, picture.asked), cluster.paging);
  });
}

function summary(cluster) {
  const brokers = cluster.nodes.filter((node) => node.roles.includes("broker"));
  const running = brokers.filter((node) => node.state === "running").length;
  const internal = cluster.internal_partitions;
  return [
    stat("Brokers", `${running} of ${brokers.length}`, running < brokers.length && "warn"),
    stat("Controller", cluster.controller ?? "none", cluster.controller === null && "bad"),
    stat("Topics", count(cluster.topics)),
    stat("Partitions", [
      count(cluster.partition_count),
      internal > 0 && h("small", `${internal} internal`),
    ]),
    stat(
      "Under-replicated",
      count(cluster.under_replicated),
      cluster.under_replicated > 0 && "warn",
    ),
    stat("Offline", count(cluster.offline), cluster.offline > 0 && "bad"),
  ];
}

function nodeCard(node, cluster, isBusy, act) {
  const isBroker = node.roles.includes("broker");
  const name = `${isBroker ? "Broker" : "Controller"} ${node.id}`;
  const facts = [
    isBroker &&
      !cluster.away &&
      `leads ${count(node.leads)} of ${plural(node.replicas, "replica")}`,
    node.id === cluster.controller && "active controller",
  ];
  const { tone, actions } = STATES[node.state];
  const action = (label) =>
    writeButton(label, () => act(node.id, label.toLowerCase()), {
      disabled: isBusy || !actions.includes(label),
    });
  return h(
    "section.card.node",
    { "aria-label": name },
    h("div.toolbar", h("h3", name), h("span.spacer"), badge(node.state, tone)),
    h("div.mono.muted", node.address),
    h("div.facts", facts.filter(Boolean).join(" · ")),
    node.local && h("div.actions", ACTIONS.map(action)),
  );
}

function replicaMaps({ partitions, nodes }, asked) {
  if (!partitions.length) {
    if (asked.only_unhealthy)
      return empty("Every partition here has a leader and all its replicas in sync.");
    return empty(asked.filter ? "No topic matches." : "There are no topics yet.");
  }
  const blocks = [];
  for (const partition of partitions) {
    const block = blocks.at(-1);
    if (block?.[0].topic === partition.topic && block.length < COLUMNS) block.push(partition);
    else blocks.push([partition]);
  }
  const brokers = nodes.filter((node) => node.roles.includes("broker")).map((node) => node.id);
  return h(
    "div.maps",
    blocks.map((block) => replicaMap(block, brokers)),
  );
}

/** A row for each broker and a column for each partition. A large cluster omits empty rows. */
function replicaMap(partitions, brokers) {
  const holders = partitions.flatMap((partition) => partition.replicas);
  const rows = [...new Set(brokers.length > 6 ? holders : [...brokers, ...holders])];
  const number = ({ partition, leader }) => h("th", { class: leader === null && "bad" }, partition);
  const row = (broker) =>
    h(
      "tr",
      h("th", muted(`broker ${broker}`)),
      partitions.map((each) => h("td", cell(each, broker))),
    );
  return h(
    "div.map",
    { "data-key": partitions[0].topic },
    link("partitions", partitions[0].topic),
    h("table", h("tr", h("th"), partitions.map(number)), rows.sort((a, b) => a - b).map(row)),
  );
}

function cell(partition, broker) {
  if (!partition.replicas.includes(broker)) return h("i.cell");
  const role = replicaRole(partition, broker);
  const title = `${partition.topic}-${partition.partition} on broker ${broker}: ${ROLES[role]}`;
  return h("i.cell", { class: role, role: "img", title });
}

function replicaRole({ leader, isr }, broker) {
  if (broker === leader) return "leader";
  return isr.includes(broker) ? "follower" : "behind";
}

export const replicaChips = (partition) =>
  partition.replicas.map((broker) => {
    const role = replicaRole(partition, broker);
    return h("span.chip", { class: role, title: ROLES[role] }, broker);
  });
