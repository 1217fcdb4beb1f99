import { type Context, quote, rememberSecret, TroupeError } from "#core";
import { credentials } from "#models";

export interface SecretRef {
  name: string;
  key: string;
  /** Stands in for a Secret that is nowhere to be had. */
  otherwise?: string;
}

/** What a node that was not given the Secret's file is asked for. */
export const variableFor = ({ name, key }: SecretRef): string =>
  `TROUPE_SECRET_${name}_${key}`.toUpperCase().replace(/\W/g, "_");

export function missingSecret(wanted: SecretRef): TroupeError {
  const problem = `This node does not have the key ${quote(wanted.key)} of the Secret ${quote(wanted.name)}.`;
  return new TroupeError("MISSING_SECRET", `${problem} Start it with the team's files, or set ${variableFor(wanted)}.`);
}

/** The Secrets of a team's files. Their values live in this process only: a run's stored source has just the keys. */
export class Secrets {
  constructor(private readonly loaded: ReadonlyMap<string, ReadonlyMap<string, string | undefined>>) {}

  /** Whether the files had it, even if this process has not seen them. */
  declares({ name, key }: SecretRef): boolean {
    return this.loaded.get(name)?.has(key) ?? false;
  }

  inFiles({ name, key }: SecretRef): string | undefined {
    return this.loaded.get(name)?.get(key);
  }

  async find(node: Pick<Context, "service">, wanted: string | SecretRef): Promise<string | undefined> {
    if (typeof wanted === "string") return wanted;
    const value = (await node.service(credentials)(variableFor(wanted))) || this.inFiles(wanted);
    rememberSecret(value);
    return value;
  }

  /** Like `find`, but the work must not go on in another way just because it has moved to another node. */
  async expect(node: Pick<Context, "service">, wanted: string | SecretRef): Promise<string | undefined> {
    const value = await this.find(node, wanted);
    if (value !== undefined || typeof wanted === "string") return value;
    if (!this.declares(wanted)) return wanted.otherwise;
    throw missingSecret(wanted);
  }
}
