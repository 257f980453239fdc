// The records found for one query. It is made of stretches, each with its own place to go on from.

export const PAGE = 50;
const TAIL_KEPT = 200;
const LOOK_EVERY_MS = 900;

export class Recreated extends Error {}

class Stretch {
  records = [];
  left = Infinity;
  offline = [];

  constructor(query, wanted) {
    Object.assign(this, { query, wanted });
  }

  get isLoading() {
    return this.left > 0 && this.records.length < this.wanted;
  }

  /** Whether all that it still lacks lies in partitions that were offline. */
  get isStalled() {
    const { after } = this.query;
    // A live reading leaves a partition that it has not begun to a newer stretch.
    const isOwed = (index) => !after || this.cursor[index] > (after[index] ?? 0);
    return this.left === 0 && this.records.length <= this.wanted && this.offline.some(isOwed);
  }
}

export class Reading {
  scanned = 0;
  skipped = 0;
  arrived = 0;
  before = 0;
  offline = [];
  /** What has been written since the reading began, newest first. Only a live one has any. */
  tail = [];
  lookedAt = 0;

  /** With `isAllNew`, a live reading takes all that the topic has as just written. */
  constructor(query, { isLive, shown, earlier, isAllNew }) {
    Object.assign(this, { query, isLive, ends: isAllNew ? {} : undefined });
    this.main = new Stretch(isLive ? { ...query, after: {} } : query, shown);
    this.earlier = new Stretch({ ...query, earlier: true }, earlier);
    if (isAllNew) this.main.left = 0;
  }

  get kept() {
    return this.isLive ? Math.max(TAIL_KEPT, this.main.wanted) : Infinity;
  }

  get records() {
    const later = [...this.tail, this.main].flatMap((each) => each.records);
    return [...this.earlier.records.toReversed(), ...later];
  }

  get isLoading() {
    return this.unfinished !== undefined;
  }

  get stretches() {
    return [...this.tail, this.main, this.earlier];
  }

  get unfinished() {
    return this.stretches.find((each) => each.isLoading);
  }

  /** Of what has been written since, how much is still to be searched. */
  get behind() {
    return this.tail.reduce((sum, each) => sum + each.left, 0);
  }

  /** Make one step. Throws Recreated if the offsets so far are those of a deleted topic. */
  async advance(call) {
    if (this.ends && performance.now() - this.lookedAt > LOOK_EVERY_MS) await this.lookAgain(call);
    const next = this.isLive && !this.ends ? this.main : this.unfinished;
    if (!next) return;
    const page = await this.read(call, next);
    this.ends ??= page.ends;
    this.trim();
  }

  /** Look for what has been written since, and for partitions that are back. */
  async lookAgain(call) {
    if (this.isLive) {
      const newest = new Stretch({ ...this.query, after: this.ends }, Infinity);
      this.ends = (await this.read(call, newest)).ends;
      this.tail.unshift(newest);
    }
    for (const each of this.stretches) if (each.isStalled) await this.read(call, each);
    this.lookedAt = performance.now();
    this.trim();
  }

  async read(call, stretch) {
    const page = await call("read_records", { ...stretch.query, cursor: stretch.cursor });
    // Brokers before Kafka 2.8 give every topic the same id, of zeros.
    const hasShrunk = ([index, end]) => end < (stretch.query.after?.[index] ?? 0);
    const isShorter = /^0+$/.test(page.topic_id) && Object.entries(page.ends).some(hasShrunk);
    this.topicId ??= page.topic_id;
    if (isShorter || this.topicId !== page.topic_id) throw new Recreated();
    if (stretch === this.main && !stretch.cursor) this.before = page.before;
    if (stretch.wanted === Infinity) this.arrived += page.records.length;
    stretch.records.push(...page.records);
    Object.assign(stretch, { cursor: page.cursor, left: page.left, offline: page.offline });
    this.scanned += page.scanned;
    this.offline = page.offline;
    return page;
  }

  /** Learn the `outcome` of records that were written in transactions. True if more are unasked. */
  async settle(call, records) {
    const isOpen = ({ transactional_batch: batch, outcome }) =>
      batch && outcome !== "committed" && outcome !== "aborted";
    const open = Map.groupBy(records.filter(isOpen), (record) => `${record.transactional_batch}`);
    const longestUnasked = ([a], [b]) => (a.askedAt ?? 0) - (b.askedAt ?? 0);
    const groups = [...open.values()].sort(longestUnasked).slice(0, PAGE);
    if (!groups.length) return false;
    const batches = groups.map(([record]) => record.transactional_batch);
    const { outcomes } = await call("transaction_outcomes", { topic: this.query.topic, batches });
    const askedAt = performance.now();
    groups.forEach((group, i) => {
      for (const record of group) Object.assign(record, { outcome: outcomes[i], askedAt });
    });
    return records.some((record) => isOpen(record) && !record.askedAt);
  }

  /** Give up what newer records have pushed out, and count what of it was never read. */
  trim() {
    let room = this.kept;
    for (const each of [...this.tail, this.main]) {
      each.records = each.records.slice(0, room);
      room -= each.records.length;
      if (room > 0) continue;
      if (each !== this.main) {
        this.skipped += each.left;
        if (!this.query.search) this.arrived += each.left;
      }
      Object.assign(each, { left: 0, offline: [] });
    }
    this.tail = this.tail.filter((each) => each.records.length || each.left || each.isStalled);
  }
}
