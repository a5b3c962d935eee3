import { isIP } from "node:net";
import ipaddr from "ipaddr.js";

type Address = ipaddr.IPv4 | ipaddr.IPv6;
type Range = [Address, number];

/** One entry of `ONETAKE_EGRESS_ALLOW`. Without a port it allows them all. */
export type EgressRule = ({ name: string } | { range: Range }) & { port?: number };

export interface Endpoint {
  address: string;
  port: number;
}

export interface Policy {
  allow: EgressRule[];
  /** Onetake's own Redis and Sentinels. */
  ownServices: Endpoint[];
  /** The addresses of this machine's interfaces. */
  ownAddresses: string[];
}

export type Verdict = "allowed" | "not_listed" | "forbidden";

/** Loopback and the private ranges. */
export const PRIVATE_RANGES: string[] = [
  "127.0.0.0/8",
  "10.0.0.0/8",
  "172.16.0.0/12",
  "192.168.0.0/16",
  "::1/128",
  "fc00::/7",
];

/** Link-local addresses, and the cloud metadata services that are not among them. */
const FORBIDDEN_RANGES = [
  "169.254.0.0/16",
  "fe80::/10",
  "fd00:ec2::/32",
  "fd20:ce::254/128",
  "100.100.100.200/32",
  "168.63.129.16/32",
].map((range) => ipaddr.parseCIDR(range));

const GLOBAL_IPV6 = ipaddr.parseCIDR("2000::/3");
const IPV4_MAPPED = ipaddr.parseCIDR("::ffff:0:0/96");
const NAT64 = ipaddr.parseCIDR("64:ff9b::/96");
const HOST_AND_PORT = /^(?:\[(?<ipv6>[^\]]+)\]|(?<host>[^:]+))(?::(?<port>\d{1,5}))?$/;
const HOST_NAME = /^([a-z0-9_-]+\.)*[a-z_][a-z0-9_-]*$/;

export function parseEgressRule(text: string): EgressRule {
  const rule = readRule(text.trim().toLowerCase());
  if (rule) return rule;
  throw new Error(
    `${JSON.stringify(text)} is not a host, a host:port or a CIDR range, such as shop.internal, 10.0.0.5:8080 or 10.0.0.0/8`,
  );
}

function readRule(text: string): EgressRule | undefined {
  const [base = "", bits] = text.split("/");
  if (bits !== undefined) {
    return isIP(base) && ipaddr.isValidCIDR(text) ? { range: ipaddr.parseCIDR(text) } : undefined;
  }
  const parts = isIP(text) ? { host: text } : HOST_AND_PORT.exec(text)?.groups;
  const port = parts?.port === undefined ? undefined : Number(parts.port);
  if (!parts || port === 0 || (port ?? 0) > 65535) return undefined;
  const host = parts.ipv6 ?? parts.host ?? "";
  if (isIP(host)) {
    const address = destinationOf(host);
    return { range: [address, address.toByteArray().length * 8], port };
  }
  const name = withoutRootDot(host);
  return HOST_NAME.test(name) ? { name, port } : undefined;
}

/** Whether user code may connect to an address that it reached for under `name`. */
export function judge(name: string, { address, port }: Endpoint, policy: Policy): Verdict {
  const target = destinationOf(address);
  const isThisMachine = (other: Address): boolean =>
    ["loopback", "unspecified"].includes(other.range()) ||
    policy.ownAddresses.some((own) => isSame(destinationOf(own), other));
  // A server on this machine may answer on any of its addresses.
  const reaches = (service: Address): boolean =>
    isSame(service, target) || (isThisMachine(service) && isThisMachine(target));
  const covers = (rule: EgressRule): boolean =>
    (rule.port ?? port) === port &&
    ("name" in rule ? rule.name === withoutRootDot(name) : isWithin(target, rule.range));

  if (FORBIDDEN_RANGES.some((range) => isWithin(target, range))) return "forbidden";
  if (policy.ownServices.some((own) => own.port === port && reaches(destinationOf(own.address)))) {
    return "forbidden";
  }
  if (isPublic(target) && !isThisMachine(target)) return "allowed";
  return policy.allow.some(covers) ? "allowed" : "not_listed";
}

/** Where packets to an address end up: some IPv6 addresses are IPv4 ones in another spelling. */
function destinationOf(text: string): Address {
  const address = ipaddr.parse(text);
  const carriesIpv4 = isWithin(address, IPV4_MAPPED) || isWithin(address, NAT64);
  return carriesIpv4 ? ipaddr.fromByteArray(address.toByteArray().slice(-4)) : address;
}

function isPublic(address: Address): boolean {
  const isRouted = address.kind() === "ipv4" || isWithin(address, GLOBAL_IPV6);
  return isRouted && address.range() === "unicast";
}

function isWithin(address: Address, [base, bits]: Range): boolean {
  return address.kind() === base.kind() && address.match(base, bits);
}

function isSame(one: Address, other: Address): boolean {
  return one.toByteArray().join() === other.toByteArray().join();
}

function withoutRootDot(name: string): string {
  return name.replace(/\.$/, "");
}
