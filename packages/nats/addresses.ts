import { TroupeError } from "#core";

export interface Address {
  /** As it was given, without credentials, so it can be shown. */
  url: string;
  host: string;
  port: number;
  secure: boolean;
  /** The client ignores credentials in a URL, so they are taken out here. */
  login?: { user: string; password: string } | { token: string };
}

const DEFAULT_PORT = 4222;

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Reads `[nats:// or tls://][user:password@ or token@]host[:port]`. */
export function parseAddress(text: string, index: number): Address {
  const [, scheme = "", secrets, place = ""] = /^([a-z]+:\/\/)?(?:(.*)@)?(.*)$/is.exec(text) ?? [];
  const parsed = URL.canParse(`nats://${place}`) ? new URL(`nats://${place}`) : undefined;
  if (!parsed?.hostname || !/^(nats:\/\/|tls:\/\/|)$/i.test(scheme)) {
    // What cannot be read is not shown, since any part of it may be a password.
    const problem = `NATS address ${index + 1} is not of the form nats://host:port or tls://host:port.`;
    throw new TroupeError("INVALID_ARGUMENT", problem);
  }
  const [user = "", password] = secrets?.split(/:(.*)/s).map(decode) ?? [];
  return {
    url: scheme + place,
    host: parsed.hostname.replace(/^\[|\]$/g, ""),
    port: Number(parsed.port || DEFAULT_PORT),
    secure: /^tls/i.test(scheme),
    ...(user && { login: password ? { user, password } : { token: user } }),
  };
}

export const listOf = (addresses: Address[]) => addresses.map(({ url }) => url).join(", ");
