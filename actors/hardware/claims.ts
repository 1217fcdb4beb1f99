import { basename, resolve } from "node:path";
import { inspect } from "node:util";
import { digest, quote } from "#core";
import { DEVICE_GROUPS, type DeviceGroup, type DeviceManifest, entryOf } from "./manifest.ts";
import { GROUP_OF, indexOf, isOutput, type LineSpec, nameOf, specProblems } from "./specs.ts";

export interface Claim {
  spec: LineSpec;
  /** Who asks, as messages should name it. */
  owner: string;
}

/** A manifest may hold a BigInt, which JSON cannot. */
const WHOLE = { depth: null, maxArrayLength: null, maxStringLength: null, sorted: true };

/** The same for one line, also when a manifest gives its device two names. */
export function addressOf(manifest: DeviceManifest, spec: LineSpec): string {
  const group = GROUP_OF[spec.kind];
  const entry = entryOf(manifest, group, spec.device) ?? {};
  if (group === "custom") {
    // Chips share a bus, so only all of an entry says which device it means.
    const hasSettings = Object.keys(entry).length > 1;
    return `${group} ${hasSettings ? digest(inspect({ ...entry }, WHOLE)) : `name ${spec.device}`}`;
  }
  const { chip, device } = entry as { chip?: string; device?: string };
  const path = chip ?? device;
  const place = path === undefined ? `name ${spec.device}` : group === "gpios" ? basename(path) : resolve(path);
  return [group, place, indexOf(spec) ?? ""].join(" ");
}

/** The settings that belong to the line itself. An expiry is not one, since it goes with each command. */
const settingsOf = ({ device, ...settings }: LineSpec) =>
  JSON.stringify(
    Object.entries(settings)
      .filter(([name, value]) => value !== undefined && name !== "expiresMs" && !(name === "debounceMs" && value === 0))
      .sort(),
  );

/** An output has one owner. An input may have several, if they agree on its settings. */
export function conflictOf(held: Claim, wanted: Claim): string | undefined {
  const name = quote(nameOf(wanted.spec));
  if (held.owner !== wanted.owner && (isOutput(held.spec) || isOutput(wanted.spec))) {
    return `${name} cannot have two owners: ${quote(held.owner)} and ${quote(wanted.owner)}.`;
  }
  if (settingsOf(held.spec) === settingsOf(wanted.spec)) return undefined;
  return `${quote(wanted.owner)} wants ${name} with other settings than ${quote(held.owner)} holds it with.`;
}

export function absenceOf(manifest: DeviceManifest, { spec, owner }: Claim): string | undefined {
  const group = GROUP_OF[spec.kind];
  if (spec.kind === "custom") {
    const { kind = spec.driver.kind } = entryOf(manifest, "custom", spec.device) ?? {};
    if (kind !== spec.driver.kind)
      return `${quote(owner)} needs ${quote(spec.device)} to be of the kind ${quote(spec.driver.kind)}, not ${quote(kind)}.`;
  }
  if (entryOf(manifest, group, spec.device)) return undefined;
  const plural = (each: DeviceGroup) => (each === "custom" ? "custom devices" : each);
  const wanted = `${quote(owner)} needs ${quote(spec.device)} among the manifest's ${plural(group)}`;
  const other = DEVICE_GROUPS.find((each) => entryOf(manifest, each, spec.device));
  if (other) return `${wanted}, but it is one of the ${plural(other)}.`;
  return `${wanted}, which are: ${Object.keys(manifest[group] ?? {}).join(", ") || "none"}.`;
}

/** All that keeps these claims from being granted together, beside those that are `held`. It touches no device. */
export function claimProblems(manifest: DeviceManifest, claims: Claim[], held: Claim[] = []): string[] {
  const first = new Map(held.map((claim) => [addressOf(manifest, claim.spec), claim]));
  return claims.flatMap((claim) => {
    const faults = specProblems(claim.spec).map((problem) => `${quote(claim.owner)}: ${problem}.`);
    if (faults.length > 0) return faults;
    const address = addressOf(manifest, claim.spec);
    const earlier = first.get(address);
    if (!earlier) first.set(address, claim);
    return [absenceOf(manifest, claim) ?? [], (earlier && conflictOf(earlier, claim)) ?? []].flat();
  });
}
