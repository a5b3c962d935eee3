import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { networkInterfaces } from "node:os";
import { type EgressRule, type Endpoint, judge, type Policy } from "./rules.ts";

export interface Target {
  /** A name or an address, without brackets. */
  host: string;
  port: number;
}

export class EgressDenied extends Error {
  override name = "EgressDenied";
}

/** Opens every connection that leaves a sandbox. */
export class Gate {
  private readonly allow: EgressRule[];
  private readonly ownServices: () => Target[];

  constructor(allow: EgressRule[], ownServices: () => Target[]) {
    this.allow = allow;
    this.ownServices = ownServices;
  }

  /** The socket is destroyed when `signal` aborts, whenever that is. */
  async connect(target: Target, signal: AbortSignal): Promise<Socket> {
    const addresses = await this.allowedAddresses(target);
    signal.throwIfAborted();
    const socket = connect({
      ...target,
      signal,
      noDelay: true,
      autoSelectFamily: true,
      // A second look-up could give another answer than the one that was checked.
      lookup: (_name, _options, found) => setImmediate(found, null, addresses),
    });
    // An error reaches whoever uses the socket. This covers the moment in which nobody does yet.
    socket.on("error", () => {});
    await once(socket, "connect");
    return socket;
  }

  private async allowedAddresses({ host, port }: Target): Promise<LookupAddress[]> {
    const [addresses, policy] = await Promise.all([resolve(host), this.policyFor(port)]);
    const verdicts = addresses.map(({ address }) => judge(host, { address, port }, policy));
    const allowed = addresses.filter((_, index) => verdicts[index] === "allowed");
    if (allowed.length > 0) return allowed;

    const reason = verdicts.includes("not_listed")
      ? "it is not on the public internet. To allow it, add it to ONETAKE_EGRESS_ALLOW."
      : "link-local addresses and Onetake's own Redis are refused whatever ONETAKE_EGRESS_ALLOW says.";
    throw new EgressDenied(`Network egress denied to ${placeOf({ host, port })}: ${reason}`);
  }

  private async policyFor(port: number): Promise<Policy> {
    const services = this.ownServices().filter((service) => service.port === port);
    const found = await Promise.all(services.map(({ host }) => resolve(host)));
    const ownServices: Endpoint[] = found.flat().map(({ address }) => ({ address, port }));
    const interfaces = Object.values(networkInterfaces()).flatMap((addresses) => addresses ?? []);
    const ownAddresses = interfaces.map(({ address }) => address);
    return { allow: this.allow, ownServices, ownAddresses };
  }
}

/** Browsers take every name under `.localhost` for loopback; not every system's resolver does. */
function resolve(host: string): Promise<LookupAddress[]> {
  return lookup(host.endsWith(".localhost") ? "localhost" : host, { all: true });
}

export function placeOf({ host, port }: Target): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** Spells a host as a browser would: `0x7F.1` is `127.0.0.1`. */
export function canonicalHost(hostname: string): string {
  return new URL(`http://${hostname}`).hostname.replace(/^\[|\]$/g, "");
}
