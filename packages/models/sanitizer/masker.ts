import { disjoint, ensure, type Finder, matching, replaceSpans, type Span, withoutEscapes } from "#core";
import { parseJson } from "../json.ts";
import { CREDENTIAL, type Detector } from "./detector.ts";
import { originsAround } from "./places.ts";
import { isDistinctive, Recurrences } from "./recurrences.ts";
import { around, blanked, detect, type Detected, type Scanner, TAKEN } from "./scanner.ts";

const PLACEHOLDER = /\[[A-Z][A-Z\d_]{0,40}_\d{1,9}\]/g;
const ESCAPE = /\\(?:u[\da-f]{4}|.)/gi;

/** Who wrote a text. `places` are those of the tool call that it is, or that it answers. */
export interface Source {
  role: "system" | "user" | "assistant" | "tool";
  places?: readonly string[];
  /** Where an earlier call turned credentials back in it. */
  hidden?: readonly Span[] | undefined;
}

/** A private value, and where the conversation has it. */
export interface Entry extends Pick<Detector, "restore"> {
  value: string;
  placeholder: string;
  roles: Set<Source["role"]>;
  places: Set<string>;
}

interface Find {
  span: Span;
  entry: Entry;
}

/** A user who has written a value already knows it, even if the instructions repeat it. */
export const isRestorable = ({ restore, roles }: Entry): boolean =>
  restore === "anywhere" || (restore === "source" && (roles.has("user") || !roles.has("system")));

const isJson = (text: string) => /^\s*["[{]/.test(text) && parseJson(text) !== undefined;

const literally = (secret: string): Finder =>
  function* (text) {
    for (let at = secret ? text.indexOf(secret) : -1; at >= 0; at = text.indexOf(secret, at + secret.length))
      yield [at, at + secret.length];
  };

/** Finds text that already looks like a placeholder. It gets one too, or it would be turned into someone else's value. */
const lookalikesOf = (label: string): Detector => ({
  label,
  restore: "anywhere",
  find: (text) => (text.includes(`[${label}_`) ? matching(new RegExp(`\\[${label}_\\d{1,9}\\]`, "g"))(text) : []),
});

/**
 * The placeholders of one call. They are numbered in the order in which the conversation first has their values, so
 * each later call, on any node, arrives at the same numbers, and no table of private values needs to be stored.
 */
export class Masker {
  /** The labels whose placeholders are not turned back everywhere. */
  readonly guarded: ReadonlySet<string>;
  readonly #secrets: Detector[];
  readonly #lookalikes: Detector[];
  readonly #byValue = new Map<string, Entry>();
  readonly #byPlaceholder = new Map<string, Entry>();
  readonly #counts = new Map<string, number>();
  readonly #recurrences = new Recurrences<Entry>();
  readonly #read = new Map<string, { finds: Find[]; rest: string }>();

  /** `secrets` are hidden wherever they stand, and never turned back. `recall` finds what earlier replies turned back. */
  constructor(
    private readonly scanner: Scanner,
    secrets: readonly string[],
    readonly filter = (text: string) => text,
    private readonly recall: Finder = () => [],
  ) {
    this.#secrets = secrets.map((secret) => ({ label: CREDENTIAL, restore: "never", find: literally(secret) }));
    const detectors = [...this.#secrets, ...scanner.detectors];
    this.guarded = new Set(detectors.filter(({ restore }) => restore !== "anywhere").map(({ label }) => label));
    this.#lookalikes = [...new Set(detectors.map(({ label }) => label))].map(lookalikesOf);
  }

  /** Whether there is any placeholder to turn back. */
  get restores(): boolean {
    return this.#byPlaceholder.size > 0;
  }

  /** Numbers the text's private values. Read all of a call's texts before hiding any. */
  read(text: string, { role, hidden = [] }: Source = { role: "user" }): { finds: Find[]; rest: string } {
    return ensure(this.#read, `${role === "assistant"} ${hidden.join()} ${text}`, () => {
      const inJson = isJson(text);
      const marked = disjoint(hidden.map((span) => ({ span, entry: this.#marked(text.slice(...span), inJson) })));
      const recalled = disjoint(Array.from(this.recall(blanked(text, marked)), (span) => ({ span })));
      let rest = blanked(blanked(withoutEscapes(text), marked), recalled);
      // A value ends at an escape, which the model then copies or decodes as it does the text around it.
      const unescaped = inJson ? text.replace(ESCAPE, (escape) => TAKEN.repeat(escape.length)) : text;
      // In the model's own words, a placeholder that was not turned back still means what it did.
      const lookalikes = rest.includes("[")
        ? this.#lookalikes.filter(({ label }) => role !== "assistant" || !this.guarded.has(label))
        : [];
      const found: { span: Span; detector?: Detector }[] = [...recalled];
      const take = (detected: readonly Detected[]) => {
        for (const { span: whole, detector } of detected)
          for (const span of around(whole, unescaped)) found.push({ span, detector });
        rest = blanked(rest, detected);
      };
      take(detect(rest, [...lookalikes, ...this.#secrets]));
      take(this.scanner.scan(rest));
      const finds = disjoint(found).map(({ span, detector }) => ({
        span,
        entry: detector ? this.#entry(text.slice(...span), detector) : this.#marked(text.slice(...span), inJson),
      }));
      return { finds: [...marked, ...finds], rest };
    });
  }

  /** A credential that was turned back into JSON text stands there with escapes. */
  #marked(written: string, inJson: boolean): Entry {
    const decoded = inJson ? parseJson(`"${written}"`) : undefined;
    return this.#entry(typeof decoded === "string" ? decoded : written, { label: CREDENTIAL, restore: "source" });
  }

  #entry(value: string, { label, restore }: Pick<Detector, "label" | "restore">): Entry {
    const entry = ensure(this.#byValue, restore === "anywhere" ? value : TAKEN + value, () => {
      const number = (this.#counts.get(label) ?? 0) + 1;
      this.#counts.set(label, number);
      const made: Entry = { value, restore, placeholder: `[${label}_${number}]`, roles: new Set(), places: new Set() };
      this.#byPlaceholder.set(made.placeholder, made);
      const distinctive = restore === "anywhere" ? value.length >= 4 : isDistinctive(value);
      if (distinctive) this.#recurrences.add(made, restore !== "anywhere");
      return made;
    });
    if (restore === "never") entry.restore = restore;
    return entry;
  }

  /** Gives the text with placeholders, but without the filter's changes, and notes where its credentials came from. */
  mask(text: string, source: Source = { role: "user" }): string {
    const { finds, rest } = this.read(text, source);
    const all = disjoint([...finds, ...this.#recurrences.find(rest)]);
    const credentials = all.filter(({ entry }) => entry.restore === "source");
    const origins = originsAround(
      text,
      credentials.map(({ span }) => span),
    );
    for (const [index, { entry }] of credentials.entries()) {
      entry.roles.add(source.role);
      for (const place of source.places ?? []) entry.places.add(place);
      // A model could otherwise write a credential into a link in one turn, and follow the link in the next.
      const origin = source.role === "assistant" ? undefined : origins[index];
      if (origin) entry.places.add(origin);
    }
    return replaceSpans(text, all, ({ entry }) => entry.placeholder);
  }

  hide(text: string, source?: Source): string {
    return this.filter(this.mask(text, source));
  }

  /**
   * Turns back the placeholders that `wanted` allows, and tells where credentials now stand. `inJson` keeps JSON text
   * valid, whatever the values hold.
   */
  unmask(text: string, inJson: boolean, wanted = isRestorable): { text: string; credentials: Find[] } {
    const credentials: Find[] = [];
    let growth = 0;
    const restored = text.replace(PLACEHOLDER, (placeholder, index: number) => {
      const entry = this.#byPlaceholder.get(placeholder);
      if (!entry || !wanted(entry)) return placeholder;
      const value = inJson ? JSON.stringify(entry.value).slice(1, -1) : entry.value;
      if (entry.restore === "source")
        credentials.push({ entry, span: [index + growth, index + growth + value.length] });
      growth += value.length - placeholder.length;
      return value;
    });
    return { text: restored, credentials };
  }

  /** The text as its reader gets it. */
  restore(text: string, inJson: boolean): string {
    return this.unmask(text, inJson).text;
  }

  entryOf(placeholder: string): Entry | undefined {
    return this.#byPlaceholder.get(placeholder);
  }
}
