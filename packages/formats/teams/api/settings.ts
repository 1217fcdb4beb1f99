import {
  type Context,
  digest,
  isPlain,
  quote,
  rememberSecret,
  SCRUBBED,
  service,
  TroupeError,
  urlMayHoldSecret,
} from "#core";

/** Keeps the files that steps declare. */
export interface ArtifactStore {
  /** `key` is `RUN/STEP/NAME`. Gives the artifact's location; by default that is the key. */
  put(key: string, bytes: Uint8Array, about: { contentType?: string }): string | void | Promise<string | void>;
  get(location: string): Uint8Array | string | undefined | Promise<Uint8Array | string | undefined>;
}

/** `VALID` or `INVALID: reason`, as a model would answer; or the verdict itself. */
export type Verdict = string | boolean | { valid: boolean; reason?: string };

/** Judges an output in place of a model. `prompt` is what the model would have been asked. */
export type SemanticValidator = (
  model: string,
  prompt: string,
  about: { step: string; output: string; criteria: string; signal: AbortSignal },
) => Verdict | Promise<Verdict>;

/** What a node tells the teams that it runs. */
export interface TeamHost {
  /** A folder, or a store of your own. Default: the folder that the team names, or else the back end's object store. */
  artifactStore?: string | ArtifactStore;
  /** A step's files lie in a folder of its name below this. Default: `AGENT_ARTIFACT_DIR`, or a temporary folder. */
  artifactBaseDir?: string;
  semanticValidate?: SemanticValidator;
  /** Redirects the addresses in team files. Each key is a host or the start of a URL. */
  urls?: Readonly<Record<string, string>>;
}

export const teamHost = service<TeamHost>({ name: "troupe.teams", create: () => ({}) });

const hasScheme = (address: string) => /^[a-z][a-z\d+.-]*:\/\//i.test(address);

/** How much of the URL `from` stands for. A host without a port stands for it with any. */
function matchedLength(url: string, from: string): number {
  const start = hasScheme(from) ? 0 : url.indexOf("://") + 3;
  if (url.slice(start, start + from.length).toLowerCase() !== from.toLowerCase()) return 0;
  const [port] = /^(?::\d+)?(?=[/?#]|$)/.exec(url.slice(start + from.length)) ?? [];
  return port === undefined ? 0 : start + from.length + port.length;
}

type Urls = NonNullable<TeamHost["urls"]>;

/** The redirections with secrets that this process has given to runs, by the marks that those store. */
const withheld = new Map<unknown, Urls>();

const isWithheld = (to: string) => to === SCRUBBED || to.startsWith("[withheld ");

/** What a run stores of its redirections. Of one that may hold a secret, that is only which addresses it is for. */
export function storableUrls(urls: Urls): Urls {
  const mark = `[withheld ${digest(JSON.stringify(urls)).slice(0, 16)}]`;
  const rules = Object.entries(urls).map(([from, to]): [string, string] => {
    if (urlMayHoldSecret(from)) return [from.replace(/^(?:[^/]*\/\/)?(?:[^/?#]*@)?([^/?#]*).*/s, "$1"), mark];
    return [from, urlMayHoldSecret(to) && !isWithheld(to) ? mark : to];
  });
  if (rules.some(([, to]) => to === mark)) withheld.set(mark, { ...urls });
  return Object.fromEntries(rules);
}

/** Applies the longest match among the run's redirections and the node's. One that was not stored, the node must have. */
export function redirected(ctx: Pick<Context, "options" | "service">, url: string): string {
  const stored = isPlain(ctx.options.urls) ? ctx.options.urls : {};
  const urls = Object.values(stored).reduce<object>((found, to) => withheld.get(to) ?? found, stored);
  const rules = [...Object.entries(urls), ...Object.entries(ctx.service(teamHost).urls ?? {})]
    .map(([from, to]) => [from.replace(/\/+$/, ""), String(to).replace(/\/+$/, "")] as const)
    .map(([from, to]) => ({ from, to, length: matchedLength(url, from), lost: Number(isWithheld(to)) }));
  const [best] = rules
    .filter(({ length }) => length > 0)
    .sort((a, b) => b.length - a.length || a.lost - b.lost || b.from.length - a.from.length);
  if (!best) return url;
  if (best.lost) {
    const problem = `The run's redirection of ${quote(best.from)} may hold a secret, and so was not stored.`;
    throw new TroupeError("MISSING_SECRET", `${problem} Give it to this node too, with --url or urls in open().`);
  }
  // An error may quote the address, with or without its query.
  if (urlMayHoldSecret(best.to)) for (const form of [best.to, best.to.split("?", 1)[0]]) rememberSecret(form);
  return (hasScheme(best.to) ? "" : url.slice(0, url.indexOf("://") + 3)) + best.to + url.slice(best.length);
}
