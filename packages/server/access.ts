import { TroupeError } from "#troupe";
import { refusal } from "#troupe/internal";

const PROXY_HEADERS = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"];

export const isLoopback = (host: string): boolean => /^(localhost|::1|(::ffff:)?127(\.\d{1,3}){3})$/i.test(host);

export function checkToken(token: string): void {
  if (/^[!-~]+$/.test(token)) return;
  throw new TroupeError("INVALID_ARGUMENT", "The API's token must be ASCII letters, digits or marks, with no spaces.");
}

/**
 * Without a token, being on this machine is the only proof. A site can point its own name at loopback, and a proxy can
 * bring in the whole network, so both are turned away.
 */
export function refuseForeignHost({ headers }: Request, token: string | undefined): Response | undefined {
  if (token !== undefined) return undefined;
  const [, bracketed, named] = /^(?:\[(.+)\]|([^:]+))(?::\d+)?$/.exec(headers.get("host") ?? "") ?? [];
  if (!isLoopback(bracketed ?? named ?? "")) {
    return refusal(403, "FOREIGN_HOST", "Without a token, this server answers only to localhost and its addresses.");
  }
  if (!PROXY_HEADERS.some((name) => headers.has(name))) return undefined;
  return refusal(403, "FOREIGN_HOST", "Without a token, this server takes no requests through a proxy.");
}
