import type { LookupAddress } from "node:dns";
import { isIP } from "node:net";
import type { IPv4, IPv6 } from "ipaddr.js";
import { invalid } from "#actors/common";
import { quote, service, TroupeError } from "#core";

type Found = string | { address: string };

/** Gives a host name's addresses. */
export type HostResolver = (host: string) => Found | readonly Found[] | Promise<Found | readonly Found[]>;

export interface WebAccess {
  /** Hosts that web fetch may reach whatever their address: `HOST`, `HOST:PORT` or `*.DOMAIN`. */
  allowHosts?: readonly string[];
  /** In place of the system's resolver, for web fetch. */
  resolveHost?: HostResolver;
}

export const webAccess = service<WebAccess>({ name: "troupe.web", create: () => ({}) });

const REFUSED: Record<string, string[]> = {
  unspecified: ["0.0.0.0/8", "::/128"],
  loopback: ["127.0.0.0/8", "::1/128"],
  private: [
    "10.0.0.0/8",
    "100.64.0.0/10",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "fc00::/7",
    "fec0::/10",
    "64:ff9b:1::/48",
  ],
  "link-local": ["169.254.0.0/16", "fe80::/10"],
  multicast: ["224.0.0.0/4", "ff00::/8"],
  reserved: ["192.0.0.0/24", "240.0.0.0/4"],
};

/** The IPv6 ranges that hold an IPv4 address, with its first byte and the mask that hides it. */
const WRAPPERS: [range: string, at: number, mask: number][] = [
  ["::ffff:0:0/96", 12, 0],
  ["::/96", 12, 0],
  ["64:ff9b::/96", 12, 0],
  ["2002::/16", 2, 0],
  ["2001::/32", 4, 0],
  ["2001::/32", 12, 0xff],
];

/** What kind of address this is, if it is not a public one. */
async function refusedKind(text: string): Promise<string | undefined> {
  if (!isIP(text)) return "no address";
  const { default: ip } = await import("ipaddr.js");
  const within = (address: IPv4 | IPv6, range: string) => {
    const [base, bits] = ip.parseCIDR(range);
    return base.kind() === address.kind() && address.match(base, bits);
  };
  const outer = ip.parse(text.replace(/%.*/, ""));
  const inner = WRAPPERS.filter(([range]) => within(outer, range)).map(([, at, mask]) =>
    ip.fromByteArray(
      outer
        .toByteArray()
        .slice(at, at + 4)
        .map((byte) => byte ^ mask),
    ),
  );
  const kinds = [outer, ...inner].map((address) =>
    Object.keys(REFUSED).find((kind) => REFUSED[kind]?.some((range) => within(address, range))),
  );
  return kinds.find(Boolean);
}

const hostOf = ({ hostname }: URL) => hostname.replace(/^\[|\]$|\.$/g, "");

/** Reads one entry of `allowHosts`, as a URL would spell its host. */
export function allowedHost(entry: string): { host: string; port: string | undefined } {
  const text = isIP(entry) === 6 ? `[${entry}]` : String(entry).replace(/^https?:\/\/|\/$/g, "");
  if (/[\s/?#@,]|.\*|^\*(?!\.)/.test(text) || !URL.canParse(`http://${text}`))
    throw invalid(`${quote(entry)} is no host to allow. Give HOST, HOST:PORT or *.DOMAIN.`);
  return { host: hostOf(new URL(`http://${text}`)), port: /:(\d+)$/.exec(text)?.[1] };
}

function isAllowed(url: URL, entries: readonly string[]): boolean {
  const name = hostOf(url);
  const usedPort = url.port || (url.protocol === "https:" ? "443" : "80");
  return entries.map(allowedHost).some(({ host, port = usedPort }) => {
    return port === usedPort && (host.startsWith("*.") ? name.endsWith(host.slice(1)) : name === host);
  });
}

const systemResolver: HostResolver = async (host) => (await import("node:dns/promises")).lookup(host, { all: true });

/** The addresses of a URL's host, if all are public or the host is allowed. It connects to none of them. */
export async function vettedAddresses(url: URL, access: WebAccess): Promise<LookupAddress[]> {
  const { allowHosts = [], resolveHost = systemResolver } = access;
  const host = hostOf(url);
  const allowed = isAllowed(url, allowHosts);
  const refusal = (why: string) =>
    new TroupeError(
      "ADDRESS_REFUSED",
      `Web fetch refuses ${url.host}: ${why}. To allow it, give --allow-host ${url.hostname} (allowHosts).`,
    );
  if (!allowed && /(^|\.)localhost$/.test(host)) throw refusal("it is this machine");

  const found = isIP(host) ? [host] : [await resolveHost(host)].flat();
  const addresses = found.map((each) => (typeof each === "string" ? each : each.address));
  if (addresses.length === 0) throw new Error(`${host} has no address`);
  for (const address of allowed ? [] : addresses) {
    const kind = await refusedKind(address);
    if (kind) throw refusal(`${address} is ${kind}`);
  }
  return addresses.map((address) => ({ address, family: isIP(address) }));
}
