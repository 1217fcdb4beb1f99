import { TroupeError } from "../errors.ts";
import { digest, nameProblem, quote } from "../names.ts";
import { optionProblems, type OptionRules } from "../options.ts";
import { isPlain } from "../values/plain.ts";

/** Where an executor runs. A node must meet every part that is given. */
export interface Place {
  /** The node's name. */
  node?: string;
  labels?: Readonly<Record<string, string>>;
  /** A device that the node owns. */
  device?: string;
}

export const PLACE_OPTIONS: OptionRules<Place> = { node: "string", labels: "object", device: "string" };

/** Where a workflow's runs are stored and driven: in the domain of the node with this name. */
export interface Home {
  node: string;
}

export const HOME_OPTIONS: OptionRules<Home> = { node: "string" };

export interface NodeTraits {
  name: string;
  labels: Readonly<Record<string, string>>;
  devices: readonly string[];
}

export function meets({ name, labels, devices }: NodeTraits, place: Place | undefined): boolean {
  if (!place) return true;
  return (
    (place.node === undefined || place.node === name) &&
    (place.device === undefined || devices.includes(place.device)) &&
    Object.entries(place.labels ?? {}).every(([label, value]) => labels[label] === value)
  );
}

export function describePlace({ node, labels = {}, device }: Place): string {
  const parts = [
    ...(node === undefined ? [] : [`the name ${JSON.stringify(node)}`]),
    ...Object.entries(labels).map(([label, value]) => `the label ${label}=${value}`),
    ...(device === undefined ? [] : [`the device ${JSON.stringify(device)}`]),
  ];
  return `a node with ${parts.join(" and ") || "any name"}`;
}

const isText = (value: unknown) => typeof value === "string" && value !== "";

/** `option` is what the user called it. */
export function placeProblem(place: Place | undefined, option = "place"): string | false {
  const { node, device, labels = {} } = { ...place };
  if (![node, device].every((part) => part === undefined || isText(part)))
    return `${option}.node and ${option}.device must be names`;
  return !(isPlain(labels) && Object.values(labels).every(isText)) && `${option}.labels must map names to text`;
}

export const homeProblem = (home: unknown): string | false =>
  home !== undefined && !(isPlain(home) && isText(home.node)) && "home must be { node } with a node's name.";

/** An executor's `place`: one for all its messages, or a function that chooses for each. */
export type Placement<In = unknown> = Place | ((message: In) => Place);

export const fixedPlace = (place: Placement<never> | undefined): Place | undefined =>
  typeof place === "function" ? undefined : place;

/** What a `place` function chooses for this message. Gives nothing if the executor has no such function. */
export function choosePlace({ id, place }: { id: string; place?: Placement }, message: unknown): Place | undefined {
  if (typeof place !== "function") return undefined;
  const chosen = place(message);
  const what = `The place that ${quote(id)} chose`;
  const [problem] = optionProblems(what, chosen, PLACE_OPTIONS);
  if (problem) throw new TroupeError("INVALID_INPUT", problem);
  // A field that the message lacks must not send it to just any node.
  const unset = Object.entries(chosen).find(([, part]) => part === undefined);
  const fault = unset ? `place.${unset[0]} is undefined` : placeProblem(chosen);
  if (fault) throw new TroupeError("INVALID_INPUT", `${what} for this message is wrong: ${fault}.`);
  return structuredClone(chosen);
}

const LONGEST_PLACE_NAME = 100;

/** A short name for a place, which is its node's if it has one. It can be a part of an actor's key. */
export function nameOfPlace({ node, labels = {}, device }: Place): string {
  const pairs = Object.entries(labels).map(([label, value]) => `${label}=${value}`);
  const name = node ?? JSON.stringify([...pairs.sort(), ...(device === undefined ? [] : [device])]);
  return name.length > LONGEST_PLACE_NAME || nameProblem(name) ? digest(name) : name;
}
