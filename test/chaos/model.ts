const isPending = ({ state }) => state !== "settled" && state !== "released";

/**
 * What the Lua transitions must do, for one session and for throwaway calls, with no storage, limits
 * or clock. Each method takes one command as it arrives, first copy or not, and gives its outcome.
 */
export class Model {
  calls = new Map();
  /** By worker id: `{ isAlive, holds, lastTurn }`. `holds` maps tokens to calls or to the session. */
  workers = new Map();
  session = { epoch: 0, order: [] };
  #keys = new Map();
  #firstResults = new Map();

  claim({ id, key, fingerprint, lane, asynchronous, defer }) {
    if (this.calls.get(id)?.state === "queued" && !defer) return "created";
    if (this.#firstResults.has(id)) return this.#firstResults.get(id);
    const remembered = (result) => this.#firstResults.set(id, result).get(id);
    const holder = this.#keys.get(key);
    if (holder) {
      if (holder.fingerprint !== fingerprint) return remembered("idempotency_key_reused");
      holder.isPinned ||= asynchronous;
      return remembered(`attached ${holder.id}`);
    }
    if (lane && this.#tellsOfLoss()) return remembered("session_restarted");

    const state = defer ? "deferred" : "queued";
    const call = { id, key, fingerprint, lane, state, isPinned: asynchronous };
    this.calls.set(id, call);
    if (key) this.#keys.set(key, call);
    if (lane && !defer) this.session.order.push(call);
    remembered(`attached ${id}`);
    return "created";
  }

  undefer(call) {
    if (call.state !== "deferred") return;
    call.state = "queued";
    if (call.lane) this.session.order.push(call);
  }

  stop(call) {
    if (call.state === "running") call.isStopped = true;
    else if (isPending(call)) this.#release(call);
  }

  /** Its callers are gone, and its grace period is over. */
  abandon(call) {
    if (!call.isPinned) this.stop(call);
  }

  join(worker) {
    if (!this.workers.has(worker))
      this.workers.set(worker, { isAlive: true, holds: new Map(), lastTurn: 0 });
  }

  /** Gives all that the worker may be given. Whose turn it is, is not the model's concern. */
  mayTake({ worker, token }) {
    const { isAlive, holds, lastTurn } = this.workers.get(worker);
    if (holds.has(token)) return [holds.get(token)];
    if (!isAlive || token <= lastTurn) return [];
    const queued = [...this.calls.values()].filter(({ state }) => state === "queued");
    const needsOwner = !this.session.holder && queued.some(({ lane }) => lane);
    const throwaways = queued.filter(({ lane, holder }) => !lane && !holder);
    return needsOwner ? [...throwaways, this.session] : throwaways;
  }

  take(holder, taken) {
    const worker = this.workers.get(holder.worker);
    worker.lastTurn = Math.max(worker.lastTurn, holder.token);
    if (!taken || worker.holds.has(holder.token)) return;
    this.#hold(taken, holder);
    if (taken === this.session) Object.assign(taken, { epoch: taken.epoch + 1, stateNumber: 0 });
  }

  /** Says whether the code may run. */
  start(call, holder, epoch) {
    if (call.state !== "queued") return this.#runs(call, holder);
    const { announcedEpoch } = this.session;
    const isNext = this.#headOf(call.lane) === call;
    const mayStart = call.lane
      ? this.#owns(holder.worker, epoch) && isNext && announcedEpoch !== epoch
      : this.#holds(call, holder);
    if (!mayStart) return false;
    call.state = "running";
    this.#hold(call, holder);
    return true;
  }

  startNext(lane, holder, epoch) {
    const head = this.#headOf(lane);
    if (head) this.start(head, holder, epoch);
  }

  runningUnder(holder) {
    return [...this.calls.values()].find((call) => this.#runs(call, holder));
  }

  settle(call, holder, result) {
    if (!this.#runs(call, holder)) return false;
    this.#letGo(call);
    Object.assign(call, { state: "settled", result });
    return true;
  }

  giveBack(call, holder) {
    if (call.state === "queued" && this.#holds(call, holder)) this.#letGo(call);
  }

  saveState(worker, epoch, number) {
    if (!this.#owns(worker, epoch)) return false;
    if (number > this.session.stateNumber)
      Object.assign(this.session, { stateNumber: number, state: `${epoch}.${number}` });
    return true;
  }

  giveUp(worker, epoch, reason) {
    if (!this.#owns(worker, epoch)) return true;
    if (reason === "idle" && this.#inSession().some(isPending)) return false;
    if (reason === "lost") this.#announceLoss(false);
    this.#letGo(this.session);
    return true;
  }

  /** Gives the tokens of the calls to stop, or undefined to a dead worker. */
  heartbeat({ worker, tokens, lastToken }) {
    const { isAlive, holds } = this.workers.get(worker);
    for (const [token, held] of holds)
      if (token <= lastToken && !tokens.includes(token)) this.#revoke(held);
    return isAlive
      ? [...holds].filter(([, held]) => held.isStopped).map(([token]) => token)
      : undefined;
  }

  retire(id) {
    const worker = this.workers.get(id);
    for (const held of worker.holds.values()) this.#revoke(held);
    worker.isAlive = false;
  }

  sweep() {
    for (const call of this.calls.values())
      if (call.state === "running" && !call.holder)
        Object.assign(call, { state: "settled", result: "worker_lost" });
  }

  #revoke(held) {
    if (held === this.session)
      this.#announceLoss(this.#inSession().some(({ state }) => state === "running"));
    this.#letGo(held);
  }

  #announceLoss(isTold) {
    const queued = this.#inSession().filter(({ state }) => state === "queued");
    const deferred = this.#inSession().filter(({ state }) => state === "deferred");
    for (const call of [...queued, ...deferred]) this.#release(call);
    this.session.announcedEpoch = this.session.epoch;
    this.session.isLossUntold = !isTold && queued.length === 0;
  }

  #tellsOfLoss() {
    const { isLossUntold } = this.session;
    this.session.isLossUntold = false;
    return isLossUntold;
  }

  #release(call) {
    call.state = "released";
    this.#keys.delete(call.key);
    this.#letGo(call);
  }

  #hold(held, holder) {
    held.holder = holder;
    this.workers.get(holder.worker).holds.set(holder.token, held);
  }

  #letGo(held) {
    this.workers.get(held.holder?.worker)?.holds.delete(held.holder.token);
    held.holder = undefined;
  }

  #holds({ holder }, { worker, token }) {
    return holder?.worker === worker && holder.token === token;
  }

  #runs(call, holder) {
    return call.state === "running" && this.#holds(call, holder);
  }

  #owns(worker, epoch) {
    return this.session.holder?.worker === worker && this.session.epoch === epoch;
  }

  #headOf(lane) {
    return this.session.order.find((call) => call.lane === lane && isPending(call));
  }

  #inSession() {
    return [...this.calls.values()].filter(({ lane }) => lane);
  }
}
