import { expect } from "vitest";
import { PREFIX } from "../fixtures/stack.ts";
import { callRequest, endingWith, TENANT, workerCalled } from "./bare-store.ts";

/**
 * Each entry words one command from what is known now, using `pick` to choose, and gives a function
 * that delivers a copy of it to both Redis and the model. That function names the outcome. Senders
 * also use ownerships and starts that are long over, as a frozen worker does.
 */
export const COMMANDS = {
  claim({ model, store, session }, pick) {
    const lane = pick(["default", "default", "side", undefined]);
    const waiting = pick([{}, {}, {}, { asynchronous: true }, { asynchronous: true, defer: true }]);
    const request = callRequest({
      address: lane && session,
      lane,
      key: pick([undefined, ..."abcd"].map((key) => key && `${lane}-${key}`)),
      fingerprint: pick(["same", "same", "same", "other"]),
      ...waiting,
    });
    return async () => {
      const { outcome, call, code } = await store.calls.claim(request);
      expect(code ?? (call ? `attached ${call.id}` : outcome)).toBe(model.claim(request));
      return code ?? outcome;
    };
  },

  undefer: aboutCall("deferred", async ({ model, store }, call) => {
    await store.calls.queueIfDeferred(TENANT, call.id);
    model.undefer(call);
  }),

  cancel: aboutCall(undefined, async ({ model, store }, call) => {
    await store.calls.cancel(TENANT, call.id);
    model.stop(call);
  }),

  leave: aboutCall(undefined, async ({ model, store }, call) => {
    await store.calls.leave(call.id, call.id);
    if (!call.key) model.abandon(call);
  }),

  drop: aboutCall("settled", async ({ store }, call) => {
    const { outcome } = await store.calls.dropIfEnded(TENANT, call.id);
    call.isDropped ||= outcome === "dropped";
  }),

  graceEnds: aboutCall(undefined, async (world, call) => {
    if (call.state === "settled" || call.state === "released") return;
    await world.redis.del(`${PREFIX}call:${call.id}:presence`, `${PREFIX}call:${call.id}:callers`);
    await sweep(world, `call ${call.id}`);
    world.model.abandon(call);
  }),

  sweep: (world) => () => sweep(world),

  join({ model, store }, pick) {
    const worker = pick([...model.workers.keys(), `wrk_${model.workers.size}`]);
    return async () => {
      await store.fleet.join(workerCalled(worker));
      model.join(worker);
    };
  },

  leaseEnds(world, pick) {
    const worker = pick([...world.model.workers.keys()]);
    return async () => {
      world.model.retire(worker);
      await sweep(world, `worker ${worker}`);
    };
  },

  takeTurn(world, pick) {
    const { model, store, ownerships } = world;
    const holder = { worker: pick([...model.workers.keys()]), token: ++world.lastToken };
    return async () => {
      const { outcome, call, session } = await store.placements.takeTurn(
        holder.worker,
        holder.token,
      );
      const taken = session ? model.session : model.calls.get(call);
      const allowed = model.mayTake(holder);
      expect(allowed.length > 0 ? allowed : [undefined]).toContain(taken);
      model.take(holder, taken);
      if (session) expect(session.epoch).toBe(model.session.epoch);
      if (session) ownerships.push({ worker: holder.worker, placement: session });
      return outcome;
    };
  },

  start(world, pick) {
    const { model, store, session, ownerships, runs } = world;
    const call = pickCall(model, pick, "queued");
    const ownership = pickRecent(ownerships, pick);
    if (!(call?.lane ? ownership : call?.holder)) return;
    const holder = call.lane ? { worker: ownership.worker, token: ++world.lastToken } : call.holder;
    const epoch = ownership?.placement.epoch;
    const position = call.lane && { session, lane: call.lane, epoch, revision: 0 };
    return async () => {
      const start = await store.runs.start({ call: call.id, ...holder, ...position });
      expect(start.outcome === "started").toBe(model.start(call, holder, epoch));
      if (start.outcome === "started") runs.push({ call, holder, record: start.call });
      return start.outcome;
    };
  },

  settle(world, pick) {
    const { model, store, session, runs } = world;
    const run = pickRecent(runs, pick);
    if (!run) return;
    const result = pick(["one", "two", "three"]);
    const { lane, generation: epoch } = run.record;
    const holder = { worker: run.holder.worker, token: ++world.lastToken };
    const ticket = { ...holder, session, lane, epoch, revision: 0 };
    // Each copy asks anew.
    const readiness = pick([
      [true, true],
      [true, false],
      [false, true],
      [false, false],
    ]);
    return async () => {
      const isReady = readiness.shift() ?? true;
      const aftermath = { next: lane && { ticket, isReady: () => isReady } };
      const { outcome, next } = await store.runs.settle(run.record, endingWith(result), aftermath);
      const isSettled = model.settle(run.call, run.holder, result);
      expect(outcome === "settled").toBe(isSettled);
      if (isSettled && lane && isReady) model.startNext(lane, holder, epoch);
      const follower = model.runningUnder(holder);
      expect(next?.call?.id).toBe(follower?.id);
      if (follower) runs.push({ call: follower, holder, record: next.call });
      return follower ? `${outcome} and started` : outcome;
    };
  },

  giveBack({ model, store }, pick) {
    const call = pick([...model.calls.values()].filter(({ lane, holder }) => !lane && holder));
    if (!call) return;
    const { holder } = call;
    return async () => {
      await store.runs.giveBack({ call: call.id, ...holder });
      model.giveBack(call, holder);
    };
  },

  saveState: asOwner((world, { worker, placement }) => {
    const number = ++world.lastToken;
    const changes = new Map([["part", Buffer.from(`${placement.epoch}.${number}`)]]);
    return async () => {
      const isSaved = await world.store.placements.saveState(placement, number, changes);
      expect(isSaved).toBe(world.model.saveState(worker, placement.epoch, number));
      return isSaved ? "saved" : "fenced";
    };
  }),

  giveUp: asOwner(({ model, store }, { worker, placement }, pick) => {
    const reason = pick(["idle", "idle", "closed", "lost"]);
    return async () => {
      const isGivenUp = await store.placements.giveUp(worker, placement, reason);
      expect(isGivenUp).toBe(model.giveUp(worker, placement.epoch, reason));
      return isGivenUp ? "given_up" : "busy";
    };
  }),

  heartbeat({ model, store, lastToken }, pick) {
    const worker = pick([...model.workers.keys()]);
    const held = [...model.workers.get(worker).holds.keys()];
    const forgotten = pick([undefined, undefined, pick(held)]);
    const tokens = held.filter((token) => token !== forgotten);
    const pulse = { worker, tokens, lastToken, draining: false };
    return async () => {
      const { outcome, stops = [] } = await store.fleet.heartbeat(pulse);
      const toStop = outcome === "alive" ? stops.map(({ token }) => token).sort() : undefined;
      expect(toStop).toEqual(model.heartbeat(pulse)?.sort());
      return outcome;
    };
  },
};

/** Mostly the latest, which may still be valid. */
function pickRecent(items, pick) {
  return pick([items.at(-1), items.at(-1), pick(items)]);
}

/** Mostly one in that state. */
function pickCall(model, pick, state) {
  const calls = [...model.calls.values()];
  const likely = pick(calls.filter((call) => call.state === state));
  return pick([likely, likely, likely, undefined]) ?? pick(calls);
}

function aboutCall(state, deliver) {
  return (world, pick) => {
    const call = pickCall(world.model, pick, state);
    return call && (() => deliver(world, call));
  };
}

function asOwner(word) {
  return (world, pick) => {
    const ownership = pickRecent(world.ownerships, pick);
    return ownership && word(world, ownership, pick);
  };
}

/** Sweeps, with that deadline due, and with no sign that Redis has been away. */
async function sweep({ model, store, redis }, deadline) {
  if (deadline) await redis.zadd(`${PREFIX}deadlines`, "XX", 0, deadline);
  await redis.del(`${PREFIX}clock`);
  await store.sweeper.runOnce();
  model.sweep();
}
