import { hash } from "node:crypto";
import { Deadline, sleep } from "@onetake/deadline";
import { Agent, request } from "undici";
import { KEYS } from "../fixtures/stack.ts";
import { GRACE_MS } from "./cluster.ts";
import { newOrder } from "./orders.ts";

/** No fault lasts nearly this long, so a caller who waits longer has been forgotten. */
const PATIENCE_MS = 90_000;
const RETRY_MS = 100;
const THROWAWAY_PAUSE_MS = 1500;
const HABITS = { plain: 70, twins: 8, replay: 8, hangUp: 4, cancel: 4, burst: 6 };

/** The callers of a campaign. Every exchange is noted on its order, for the checker. */
export class Callers {
  orders = [];
  dispatcher = new Agent();

  constructor(cluster, siteUrl) {
    this.cluster = cluster;
    this.siteUrl = siteUrl;
  }

  /** Sends orders to one lane until `isOver()`, and sees each through. */
  async work(name, place, random, isOver) {
    let count = 0;
    const next = () => {
      const order = newOrder(`${name}-${count++}`, place, this.siteUrl, random);
      this.orders.push(order);
      return order;
    };
    const absentees = [];
    while (!isOver()) {
      const order = next();
      const insist = (each, options) => this.insist(each, random, options);
      switch (place.session ? random.weighted(HABITS) : "seldom") {
        case "plain":
          await insist(order);
          break;
        case "seldom":
          await insist(order);
          await sleep(THROWAWAY_PAUSE_MS);
          break;
        case "twins":
          await Promise.all([insist(order), insist(order)]);
          break;
        case "replay":
          await insist(order);
          absentees.push(sleep(random.between(0, 5000)).then(() => insist(order)));
          break;
        case "hangUp":
          await this.exchange(order, random, { patienceMs: random.between(1, 30) });
          absentees.push(sleep(random.between(0, 2 * GRACE_MS)).then(() => insist(order)));
          break;
        case "cancel":
          await this.cancel(order, random);
          // Half of them never come back, so that the call's own fate is the last word.
          await (random.chance(0.5) ? insist(order) : this.collect(order, random));
          break;
        case "burst": {
          const burst = [order, next(), next()];
          for (const each of burst) await insist(each, { isAsync: true });
          await Promise.all(burst.map((each) => insist(each)));
        }
      }
    }
    await Promise.all(absentees);
  }

  /** Retries on any replica until the call is accepted or has its last word. */
  async insist(order, random, options) {
    const patience = new Deadline(PATIENCE_MS, "An answer");
    while (!patience.expired) {
      const { status } = await this.exchange(order, random, options);
      if (!isWorthRetrying(status)) return;
      await sleep(RETRY_MS);
    }
    order.isUnanswered = true;
  }

  async cancel(order, random) {
    await this.insist(order, random, { isAsync: true });
    const { callId } = order.exchanges.at(-1);
    await sleep(random.between(0, 10));
    order.wasCancelled = true;
    await this.send(this.anyReplica(random), "POST", `/calls/${callId}/cancel`);
  }

  /** Reads how an accepted call ended, without sending it again. */
  async collect(order, random) {
    const accepted = order.exchanges.at(-1);
    const patience = new Deadline(PATIENCE_MS, "An answer");
    while (!patience.expired) {
      const path = `/calls/${accepted.callId}?wait=10`;
      const { body } = await this.send(this.anyReplica(random), "GET", path);
      if (body?.state === "settled") return this.insist(order, random);
      if (body?.state === "released")
        return Object.assign(accepted, {
          code: body.error.code,
          dispatched: body.error.dispatched,
        });
      await sleep(RETRY_MS);
    }
    order.isUnanswered = true;
  }

  async exchange(order, random, { isAsync, patienceMs } = {}) {
    const post = this.anyReplica(random);
    const sentAt = Date.now();
    const { status, text, body } = await this.send(post, "POST", order.path, {
      body: JSON.stringify(order.body),
      headers: { "idempotency-key": order.key, ...(isAsync && { prefer: "respond-async" }) },
      patienceMs,
    });
    const exchange = { node: post.name, sentAt, endedAt: Date.now(), status };
    if (patienceMs) order.wasLeft = true;
    order.exchanges.push(Object.assign(exchange, body && digestOf(status, text, body)));
    return exchange;
  }

  /** Like a load balancer, it mostly spares a replica that is down or frozen. */
  anyReplica(random) {
    const { apis } = this.cluster;
    const healthy = apis.filter(({ node, isFrozen }) => node && !isFrozen);
    return random.pick(healthy.length === 0 || random.chance(0.02) ? apis : healthy);
  }

  /** Gives no status if the replica was down, the connection broke or the caller hung up. */
  async send({ node }, method, path, { body, headers, patienceMs = PATIENCE_MS } = {}) {
    try {
      const response = await request(node.url + path, {
        method,
        body,
        headers: { authorization: `Bearer ${KEYS.acme}`, ...headers },
        dispatcher: this.dispatcher,
        ...(patienceMs < PATIENCE_MS
          ? { signal: AbortSignal.timeout(patienceMs) }
          : { headersTimeout: patienceMs }),
      });
      const text = await response.body.text();
      return { status: response.statusCode, text, body: JSON.parse(text) };
    } catch {
      return {};
    }
  }
}

function isWorthRetrying(status) {
  return status === undefined || [409, 412, 429, 503].includes(status);
}

function digestOf(status, text, body) {
  return {
    callId: body.call_id ?? body.details?.call_id,
    code: status === 200 ? (body.error_code ?? "success") : body.code,
    dispatched: body.dispatched,
    durability: body.durability,
    executed: body.executed,
    error: body.error,
    answer: status === 200 ? hash("sha1", text, "base64") : undefined,
  };
}
