import { z } from "zod";
import { nearest, quote, suggest } from "#core";
import { isMapping, parseShape, type Source } from "#formats/common";
import { textIn } from "#io";
import { type SecretRef, Secrets, variableFor } from "../run/index.ts";
import { eventSpec, notifySpec } from "./event-shapes.ts";
import { ignored, metadata, texts } from "./fields.ts";
import { agentSpec, registrySpec, settingsSpec, teamSpec } from "./shapes.ts";
import { Location } from "./location.ts";

const SPECS = {
  Team: teamSpec,
  Agent: agentSpec,
  Registry: registrySpec,
  Settings: settingsSpec,
  Event: eventSpec,
  Notify: notifySpec,
};

type Specs = { [Kind in keyof typeof SPECS]: z.output<(typeof SPECS)[Kind]> };
type Kind = keyof Specs;

const HEAD = { apiVersion: ignored, metadata, status: ignored };
const DATA = z.object({
  ...HEAD,
  kind: z.enum(["Secret", "ConfigMap"]),
  data: texts,
  stringData: texts,
  type: ignored,
});

const spellingsOf = (kind: string) =>
  ["Ark", "Swarm"].flatMap((prefix) => (kind === "Team" ? ["Team", "Flow"] : [kind]).map((each) => prefix + each));

const RESOURCES = Object.entries(SPECS).map(([kind, spec]) => ({
  kind: kind as Kind,
  spellings: spellingsOf(kind),
  schema: z.object({
    ...HEAD,
    kind: z.enum(spellingsOf(kind)),
    spec: ["Team", "Event"].includes(kind) ? spec : (spec as z.ZodType<Specs[Kind]>).prefault({}),
  }),
}));

const READ_KINDS = [...RESOURCES.flatMap(({ spellings }) => spellings), "Secret", "ConfigMap"];
const IGNORED_KINDS = /^((Ark|Swarm)(Service|Optimizer|Memory|Run|Budget)|Service|Deployment|Namespace)$/;

export const documentSchema = z.discriminatedUnion("kind", [DATA, ...RESOURCES.map(({ schema }) => schema)]);

export interface Resource<Of extends Kind> {
  /** As the file spells it. */
  kind: string;
  name: string;
  namespace: string | undefined;
  spec: Specs[Of];
  /** Where `spec` stands. */
  location: Location;
}

/** All the documents of a run's files, by kind and name. */
export class Catalog {
  readonly secrets: Secrets;
  /** What may be stored with a run: the documents that count, and of a Secret only the keys. */
  readonly storable: unknown[] = [];
  readonly #resources = new Map<Kind, Resource<Kind>[]>();
  /** The names of documents whose faults are reported already. */
  readonly #faulty = new Set<string>();
  /** False if a document was lost to its syntax, since that may be the one that a reference means. */
  readonly #isWhole: boolean;
  readonly #mentioned = new Set<string>();
  readonly #configMaps = new Map<string, Record<string, string>>();
  readonly #secrets = new Map<string, Map<string, string | undefined>>();

  constructor(private readonly source: Source) {
    this.#isWhole = !source.problems.failed;
    this.secrets = new Secrets(this.#secrets);
    for (const document of source.documents) this.#read(new Location(source, document));
  }

  #read(location: Location): void {
    const { value } = location.document;
    const kind = isMapping(value) ? value.kind : undefined;
    const key = isMapping(value) ? Object.keys(value).find((each) => each.toLowerCase() === "kind") : undefined;
    if (key !== undefined && kind === undefined)
      return location
        .at(key)
        .error(`The key ${quote(key)} is in the wrong case.`, { key: true, suggestion: 'Write "kind".' });
    if (typeof kind !== "string") return location.warn('This document has no "kind", and is ignored.');
    if (kind === "Secret" || kind === "ConfigMap") return this.#readData(location, kind);
    const known = RESOURCES.find(({ spellings }) => spellings.includes(kind));
    if (!known) {
      const meant = READ_KINDS.find((each) => each.toLowerCase() === kind.toLowerCase());
      if (meant)
        return location
          .at("kind")
          .error(`The kind ${quote(kind)} is in the wrong case.`, { suggestion: `Write ${quote(meant)}.` });
      const near = IGNORED_KINDS.test(kind) ? undefined : nearest(kind.normalize("NFKC"), READ_KINDS);
      if (near)
        location.at("kind").warn(`The kind ${quote(kind)} is ignored.`, { suggestion: `Did you mean ${quote(near)}?` });
      return;
    }

    const parsed = parseShape(known.schema, location.document, this.source.problems);
    if (!parsed)
      return void this.#faulty.add(
        `${known.kind}/${metadata.safeParse((value as { metadata?: unknown }).metadata).data?.name}`,
      );
    const { name, namespace } = parsed.metadata;
    const others = this.all(known.kind).filter((each) => each.name !== name || each.namespace !== namespace);
    if (others.length < this.all(known.kind).length)
      location.at("metadata", "name").warn(`This replaces an earlier ${kind} of the same name.`);
    this.#resources.set(known.kind, [
      ...others,
      { kind, name, namespace, spec: parsed.spec, location: location.at("spec") },
    ]);
    this.storable.push(value);
  }

  #readData(location: Location, kind: "Secret" | "ConfigMap"): void {
    const { data, stringData, metadata: head } = DATA.safeParse(location.document.value).data ?? {};
    // The usual report would quote the value.
    if (!head) return location.error(`This ${kind} needs metadata.name, and its data must be a mapping of texts.`);
    if (kind === "ConfigMap") return this.addConfigMap(head.name, { ...data, ...stringData });
    const decoded = Object.entries(data ?? {}).map(([key, text]) => {
      const plain = /^[\w+/\s-]*={0,2}\s*$/.test(text) ? textIn(Buffer.from(text, "base64")) : undefined;
      // Published files hold placeholders here, so this is a fault only once the value is needed.
      if (plain === undefined)
        location.at("data", key).warn(`${quote(key)} is not base64 of text, so it has no value.`, {
          suggestion: 'Put plain text under "stringData".',
        });
      return [key, plain] as const;
    });
    const values = new Map([...decoded, ...Object.entries(stringData ?? {})]);
    const isStoredCopy = this.source.services !== undefined;
    this.#secrets.set(head.name, new Map([...values].map(([key, text]) => [key, isStoredCopy ? undefined : text])));
    this.storable.push({
      kind,
      metadata: { name: head.name },
      stringData: Object.fromEntries([...values.keys()].map((key) => [key, ""])),
    });
  }

  all<Of extends Kind>(kind: Of): Resource<Of>[] {
    return (this.#resources.get(kind) ?? []) as Resource<Of>[];
  }

  /** References go by name. Of several with one name, that in the asker's namespace wins. */
  find<Of extends Kind>(kind: Of, name: string, namespace: string | undefined): Resource<Of> | undefined {
    const named = this.all(kind).filter((each) => each.name === name);
    return named.find((each) => each.namespace === namespace) ?? named.at(-1);
  }

  /** Like `find`, but reports at `location` that there is none. */
  need<Of extends Kind>(
    kind: Of,
    name: string,
    namespace: string | undefined,
    location: Location,
  ): Resource<Of> | undefined {
    const found = this.find(kind, name, namespace);
    if (found || !this.#isWhole || this.#faulty.has(`${kind}/${name}`)) return found;
    const known = this.all(kind).map((each) => each.name);
    return location.error(`There is no Ark${kind} ${quote(name)}.`, {
      suggestion: suggest(name, known) ?? "Name its file too.",
    });
  }

  addConfigMap(name: string, data: Record<string, string>): void {
    this.#configMaps.set(name, data);
    this.storable.push({ kind: "ConfigMap", metadata: { name }, data });
  }

  configMap(name: string): Readonly<Record<string, string>> | undefined {
    return this.#configMaps.get(name);
  }

  /** Lets a warning that holds for many places be given once. */
  isFirstMention(subject: string): boolean {
    return this.#mentioned.size < this.#mentioned.add(subject).size;
  }

  hasSecret(name: string): boolean {
    return this.#secrets.has(name);
  }

  /** Warns of a Secret that the files lack, and of what follows from that. */
  secret(wanted: SecretRef, location: Location, consequence: string): SecretRef {
    const variable = variableFor(wanted);
    if (!this.secrets.declares(wanted) && !process.env[variable]) {
      const lack = this.hasSecret(wanted.name)
        ? `The Secret ${quote(wanted.name)} has no key ${quote(wanted.key)}`
        : `There is no Secret ${quote(wanted.name)}`;
      location.warn(`${lack}, so ${consequence}.`, { suggestion: `Name its file too, or set ${variable}.` });
    }
    return wanted;
  }
}
