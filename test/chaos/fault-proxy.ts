import { once } from "node:events";
import { connect, createServer } from "node:net";
import { sleep } from "@onetake/deadline";

const LARGE_BYTES = 32 * 1024;

/**
 * A TCP proxy on loopback between one node and Redis. Each fault lasts `ms`, and resolves with
 * whether it met any traffic.
 */
export async function startFaultProxy(redisPort) {
  const links = new Set();
  let isRefusing = false;

  const server = createServer({ noDelay: true }, (node) => {
    if (isRefusing) return node.resetAndDestroy();
    const redis = connect({ port: redisPort, host: "127.0.0.1", noDelay: true });
    const link = { node, redis, commands: new Flow(node, redis), replies: new Flow(redis, node) };
    links.add(link);
    node.on("close", () => links.delete(link));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  function cut(chosen = [...links]) {
    for (const { node, redis } of chosen) {
      node.destroy();
      redis.destroy();
    }
    return chosen.length > 0;
  }

  /** Holds back one direction of every connection, and gives the connections in which that caught bytes. */
  async function hold(direction, ms) {
    const chosen = [...links];
    for (const link of chosen) link[direction].held = [];
    await sleep(ms);
    const caught = chosen.filter((link) => link[direction].held.length > 0);
    for (const link of chosen) if (!caught.includes(link)) link[direction].release();
    return caught;
  }

  return {
    url: `redis://127.0.0.1:${server.address().port}`,
    cut,
    async delayReplies(ms) {
      const caught = await hold("replies", ms);
      for (const { replies } of caught) replies.release();
      return caught.length > 0;
    },
    /** Redis acts, and the node never hears of it. */
    dropReplies: async (ms) => cut(await hold("replies", ms)),
    /** The node loses its connections and sends again. The first copies reach Redis `lateMs` after that. */
    async deliverLate(ms, lateMs) {
      const caught = await hold("commands", ms);
      for (const { node } of caught) node.destroy();
      await sleep(lateMs);
      for (const { commands } of caught) commands.release();
      return caught.length > 0;
    },
    delayLargeCommands(ms) {
      for (const { node, commands } of links) {
        node.prependListener("data", ({ length }) => {
          if (length < LARGE_BYTES || commands.held) return;
          commands.held = [];
          setTimeout(() => commands.release(), ms);
        });
      }
    },
    async partition(ms) {
      isRefusing = true;
      const wasConnected = cut();
      await sleep(ms);
      isRefusing = false;
      return wasConnected;
    },
    close() {
      cut();
      server.close();
    },
  };
}

/** One direction of a connection. Its end travels behind its bytes. */
class Flow {
  held;

  constructor(source, target) {
    this.source = source;
    this.target = target;
    source
      .on("data", (bytes) => (this.held ? this.held.push(bytes) : this.pass(bytes)))
      .on("error", () => {})
      .on("close", () => this.held || this.release());
  }

  release() {
    for (const bytes of this.held ?? []) this.pass(bytes);
    this.held = undefined;
    if (this.source.destroyed) this.target.end();
  }

  pass(bytes) {
    if (this.target.writable) this.target.write(bytes);
  }
}
