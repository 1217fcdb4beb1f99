import { Cell } from "./cell.ts";

const TOKEN = "troupe.token";

/** Whether the server wants a token that this tab does not have. */
export const locked = new Cell(false);
export const reachable = new Cell(true);
/** Counts this tab's own changes, after each of which everything is read again. */
export const changes = new Cell(0);

export type Query = Record<string, string | number | undefined>;

export class Refused extends Error {
  constructor(
    readonly code: string,
    message: string,
    /** Whether the same request may succeed later. */
    readonly mayPass = false,
  ) {
    super(message);
  }
}

export const hasCode = (error: unknown, ...codes: string[]): error is Refused =>
  error instanceof Refused && codes.includes(error.code);

export function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).flatMap(([name, value = ""]) => (value === "" ? [] : [[name, String(value)]]));
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path;
}

/** A URL would swallow the ids `.` and `..`, so the API lets a tab go before them. */
export const segment = (id: string): string => encodeURIComponent(/^\.\.?$/.test(id) ? `\t${id}` : id);

export const runPath = (id: string, part?: string): string => `runs/${segment(id)}${part ? `/${part}` : ""}`;

export const keepToken = (token: string): void => sessionStorage.setItem(TOKEN, token);

/** Set while the console shows a board's store, by `?domain=` before the address's `#`. */
export const domain = new URLSearchParams(location.search).get("domain") || undefined;

const inDomain = (path: string) =>
  domain === undefined ? path : `${path}${path.includes("?") ? "&" : "?"}domain=${encodeURIComponent(domain)}`;

export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const [headers, token] = [new Headers(init.headers), sessionStorage.getItem(TOKEN)];
  if (token) headers.set("authorization", `Bearer ${token}`);
  const response = await fetch(`api/${inDomain(path)}`, { ...init, headers }).catch(() => {
    if (!init.signal?.aborted) reachable.set(false);
    throw new Refused("UNREACHABLE", "The server does not answer.", true);
  });
  reachable.set(true);
  if (response.ok) return response;
  if (response.status === 401) locked.set(true);
  const { error } = (await response.json().catch(() => ({}))) as { error?: { code: string; message: string } };
  const { code = "UNEXPECTED", message = `The server answered ${response.status}.` } = error ?? {};
  throw new Refused(code, message, response.status >= 500);
}

export const get = async <T>(path: string): Promise<T> => (await request(path)).json() as Promise<T>;

export const toJson = (value: unknown): string =>
  JSON.stringify(value, (_, inner: unknown) => (typeof inner === "bigint" ? String(inner) : inner));

export async function post<T>(path: string, body: object = {}): Promise<T> {
  const init = { method: "POST", headers: { "content-type": "application/json" }, body: toJson(body) };
  try {
    return (await (await request(path, init)).json()) as T;
  } finally {
    changes.set(changes.value + 1);
  }
}
