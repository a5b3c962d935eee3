import { describe, expect, test } from "vitest";
import { canonicalHost } from "./gate.ts";
import { judge, PRIVATE_RANGES, parseEgressRule } from "./rules.ts";

const EVERYTHING = ["0.0.0.0/0", "::/0"];

function verdict(address, { allow = [], name = address, port = 80, ...own } = {}) {
  const policy = { allow: allow.map(parseEgressRule), ownServices: [], ownAddresses: [], ...own };
  return judge(name, { address, port }, policy);
}

describe("with no rule", () => {
  test.each(["1.1.1.1", "172.32.0.1", "2606:4700::1111", "::ffff:1.1.1.1", "64:ff9b::101:101"])(
    "%s is public",
    (address) => expect(verdict(address)).toBe("allowed"),
  );

  test.each([
    "127.0.0.1",
    "127.255.0.9",
    "0.0.0.0",
    "0.1.2.3",
    "10.1.2.3",
    "172.31.255.255",
    "192.168.0.1",
    "100.64.0.1",
    "198.18.0.1",
    "224.0.0.1",
    "255.255.255.255",
    "::",
    "::1",
    "0:0:0:0:0:0:0:1",
    "fd12::1",
    "fec0::1",
    "ff02::1",
    "::7f00:1",
    "::ffff:127.0.0.1",
    "::FFFF:7F00:1",
    "::ffff:0:a00:1",
    "64:ff9b::a00:1",
    "64:ff9b:1::a00:1",
    "2002:7f00:1::",
    "2001:0:1::1",
  ])("%s is not", (address) => expect(verdict(address)).toBe("not_listed"));

  test("the machine's own public address is not, since it would pass the firewall", () => {
    expect(verdict("1.1.1.1", { ownAddresses: ["1.1.1.1"] })).toBe("not_listed");
  });
});

describe("whatever the rules say", () => {
  test.each([
    "169.254.169.254",
    "169.254.0.1",
    "::ffff:169.254.169.254",
    "::ffff:a9fe:a9fe",
    "64:ff9b::a9fe:a9fe",
    "fe80::1",
    "fe80::1%eth0",
    "febf::1",
    "fd00:ec2::254",
    "100.100.100.200",
    "168.63.129.16",
  ])("%s is refused", (address) => {
    const allow = [...EVERYTHING, "named.test"];
    expect(verdict(address, { allow, name: "named.test" })).toBe("forbidden");
  });

  test.each(["127.0.0.1", "127.0.0.2", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1", "10.0.0.7"])(
    "a Redis on this machine is refused as %s, and other ports are not",
    (address) => {
      const ownServices = [{ address: "127.0.0.1", port: 6379 }];
      const policy = { allow: EVERYTHING, ownServices, ownAddresses: ["10.0.0.7"] };
      expect(verdict(address, { ...policy, port: 6379 })).toBe("forbidden");
      expect(verdict(address, { ...policy, port: 6380 })).toBe("allowed");
    },
  );

  test("a Redis elsewhere is refused, even at a public address", () => {
    const policy = { port: 6379, ownServices: [{ address: "1.1.1.1", port: 6379 }] };
    expect(verdict("::ffff:101:101", policy)).toBe("forbidden");
    expect(verdict("1.1.1.2", policy)).toBe("allowed");
  });
});

test.each([
  ["10.0.0.0/8", "10.9.9.9", {}, "allowed"],
  ["10.0.0.0/8", "::ffff:10.9.9.9", {}, "allowed"],
  ["10.0.0.0/24", "10.0.1.1", {}, "not_listed"],
  ["::/0", "::ffff:10.0.0.1", {}, "not_listed"],
  [" 10.0.0.5 ", "10.0.0.5", { port: 9 }, "allowed"],
  ["10.0.0.5:8080", "10.0.0.5", { port: 8080, name: "shop.internal" }, "allowed"],
  ["10.0.0.5:8080", "10.0.0.5", { port: 8081 }, "not_listed"],
  ["fd12::1", "fd12:0::1", {}, "allowed"],
  ["[fd12::1]:80", "fd12::1", {}, "allowed"],
  ["[fd12::1]:81", "fd12::1", {}, "not_listed"],
  ["Shop.Internal", "10.0.0.5", { name: "shop.internal." }, "allowed"],
  ["shop.internal", "10.0.0.5", { name: "my.shop.internal" }, "not_listed"],
  ["shop.internal:81", "10.0.0.5", { name: "shop.internal" }, "not_listed"],
])("the rule %j and %s %j: %s", (rule, address, options, expected) => {
  expect(verdict(address, { allow: [rule], ...options })).toBe(expected);
});

test.each(["127.0.0.1", "::1", "10.0.0.1", "172.16.0.1", "192.168.1.1", "fd12::1"])(
  "the private ranges hold %s",
  (address) => expect(verdict(address, { allow: PRIVATE_RANGES })).toBe("allowed"),
);

test.each([
  "",
  "*",
  "*.internal",
  "http://shop.internal",
  "shop.internal/8",
  "shop.internal:0",
  "shop.internal:65536",
  "10.0.0.0/33",
  "10/8",
  "10.0.0.256",
  "010.0.0.1",
  "two words",
])("%j is no rule", (text) => {
  expect(() => parseEgressRule(text)).toThrow(`"${text}" is not a host, a host:port or a CIDR`);
});

test.each([
  ["2130706433", "127.0.0.1"],
  ["0x7F.1", "127.0.0.1"],
  ["0177.0.0.1", "127.0.0.1"],
  ["127.1.", "127.0.0.1"],
  ["0xa9fea9fe", "169.254.169.254"],
  ["[::FFFF:127.0.0.1]", "::ffff:7f00:1"],
  ["LocalHost", "localhost"],
])("the host %s is %s", (spelling, host) => expect(canonicalHost(spelling)).toBe(host));
