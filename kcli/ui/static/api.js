// Talks to the server, and says so when it or the cluster is away.

import { h, patch, replace } from "./dom.js";

const POLL_MS = 1000;
const UNREACHABLE = 503;

/** What the server was started with: `address` and `read_only`. */
export const view = {};

export class Failure extends Error {
  constructor(message, hint, heading) {
    super(hint ? `${message.replace(/\.$/, "")}. ${hint}` : message);
    this.heading = heading;
  }
}

export const clusterAway = (message) =>
  new Failure(message, "This page carries on when it is back.", "The cluster is not answering.");

/** Names a call that changes the cluster, so that it can be cancelled. */
export class Change {
  name = crypto.randomUUID();
  #abort = new AbortController();
  signal = this.#abort.signal;
  isPastCancelling = false;

  /** True if the cluster has not been sent it, and now never will be. */
  async cancel() {
    const answer = await call("cancel", {}, undefined, this.name).catch(() => ({}));
    if (answer.in_time) this.#abort.abort();
    this.isPastCancelling = true;
    return answer.in_time;
  }
}

export async function call(name, args = {}, signal = undefined, change = "") {
  let response, text;
  try {
    const headers = { "Content-Type": "application/json", "Kcli-Change": change };
    const body = JSON.stringify(args);
    response = await fetch(`api/${name}`, { method: "POST", headers, body, signal });
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    throw new Failure(
      "Start it again, and open the URL that it prints.",
      null,
      "kcli ui has stopped.",
    );
  }
  signal?.throwIfAborted();
  if (response.headers.get("Content-Type") !== "application/json") throw new Failure(text);
  const answer = JSON.parse(text);
  const cluster = response.headers.get("Kcli-Cluster");
  if (cluster) showCluster(JSON.parse(cluster));
  if (response.ok) return answer;
  if (response.status === UNREACHABLE && !change) throw clusterAway(answer.error);
  throw Object.assign(new Failure(answer.error, answer.hint), { isUnknown: answer.is_unknown });
}

export function showCluster({ address, silent = [] }) {
  const [subject, they] =
    silent.length > 1 ? ["Brokers # are", "they lead"] : ["Broker # is", "it leads"];
  const banner = document.getElementById("silence");
  banner.hidden = !silent.length;
  const news = `${subject.replace("#", silent.join(", "))} not answering.`;
  patch(banner, h("strong", news), ` What ${they} is offline until a controller moves it.`);
  patch(document.getElementById("address"), address.replaceAll(",", ", "));
}

export function showTrouble(failure) {
  const banner = document.getElementById("trouble");
  banner.hidden = !failure;
  document.body.classList.toggle("troubled", Boolean(failure));
  document.body.classList.toggle("away", Boolean(failure?.heading));
  if (failure && banner.dataset.message !== failure.message) {
    banner.dataset.message = failure.message;
    replace(banner, failure.heading && h("strong", failure.heading, " "), failure.message);
  }
}

/**
 * Run `step` now and every second, until `signal` aborts. Returns a function that runs it again
 * at once. `step` gets a `call` whose answer is dropped if a newer run has begun. If it
 * returns true, it has more to do, and runs again with no pause.
 */
export function poll(signal, step) {
  let timer, run;
  async function again() {
    clearTimeout(timer);
    run?.abort();
    if (signal.aborted) return;
    const mine = (run = new AbortController());
    const began = performance.now();
    let hasMore;
    try {
      hasMore = await step((name, args) => call(name, args, mine.signal));
      if (!mine.signal.aborted) showTrouble(null);
    } catch (failure) {
      if (!mine.signal.aborted) showTrouble(failure);
    }
    if (mine.signal.aborted) return;
    if (hasMore === true) return again();
    // A cluster that is slow to answer is asked less often.
    const pause = Math.min(Math.max(POLL_MS, 2 * (performance.now() - began)), 3 * POLL_MS);
    timer = setTimeout(whenVisible, pause);
  }
  function whenVisible() {
    if (document.hidden) timer = setTimeout(whenVisible, POLL_MS / 2);
    else again();
  }
  signal.addEventListener("abort", () => {
    clearTimeout(timer);
    run.abort();
  });
  again();
  return again;
}
