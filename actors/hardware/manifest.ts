import { isPlain, nameProblem, quote } from "#core";

export interface GpioChip {
  /** `gpiochip0` or `/dev/gpiochip0`. */
  chip: string;
  /** Default: `onoff`, unless the kernel has no sysfs GPIO or the line needs a pull. */
  driver?: "onoff" | "libgpiod";
}

export interface IioDevice {
  /** Such as `/sys/bus/iio/devices/iio:device0`. */
  device: string;
}

export interface PwmChip {
  /** Such as `/sys/class/pwm/pwmchip0`. */
  chip: string;
}

export interface SerialDevice {
  device: string;
  /** Default: 115,200. */
  baud?: number;
  /** Default: 8. */
  dataBits?: 5 | 6 | 7 | 8;
  /** Default: `none`. */
  parity?: "none" | "even" | "odd";
  /** Default: 1. */
  stopBits?: 1 | 2;
  /** Of the text that is read and written. Default: `utf-8`. */
  encoding?: "utf-8" | "windows-1252";
}

export interface CameraDevice {
  type: "v4l2" | "libcamera" | "rtsp" | "http" | "service" | "raw" | "debug";
  /** For `v4l2` and `raw`. */
  device?: string;
  /** For `rtsp`, `http` and `service`. */
  url?: string;
  username?: string;
  password?: string;
}

/** A device whose driver is made with `device()`. That driver checks and reads the other fields. */
export interface CustomDevice {
  kind: string;
  [setting: string]: unknown;
}

export interface DeviceEntries {
  gpios: GpioChip;
  adcs: IioDevice;
  dacs: IioDevice;
  pwms: PwmChip;
  serials: SerialDevice;
  cameras: CameraDevice;
  custom: CustomDevice;
}

export type DeviceGroup = keyof DeviceEntries;

/** A node's devices, by group and name. */
export type DeviceManifest = { [Group in DeviceGroup]?: Record<string, DeviceEntries[Group]> };

export interface ManifestProblem {
  path: string[];
  message: string;
  /** It does not keep the manifest from being used. */
  warning?: true;
}

/** Gives what the value must be, if it is not. */
type Rule = (value: unknown, entry: Record<string, unknown>) => string | false;

const text: Rule = (value) => !(typeof value === "string" && value !== "") && "must be text that is not empty";
const isAbsent = (value: unknown) => value === undefined || value === null;
const optional =
  (rule: Rule): Rule =>
  (value, entry) =>
    !isAbsent(value) && rule(value, entry);
const oneOf =
  (...choices: string[]): Rule =>
  (value) =>
    !choices.includes(value as string) && `must be one of ${choices.join(", ")}`;
const forCameras =
  (types: string[], rule: Rule): Rule =>
  (value, entry) =>
    types.includes(entry.type as string) && rule(value, entry);
const count: Rule = (value) => {
  if (typeof value === "string" && /^\s*\d+\s*$/.test(value))
    return `must be a number, but is the text ${quote(value)}. Write it without quotes`;
  return !(Number.isSafeInteger(value) && Number(value) >= 0) && "must be a whole number";
};
const countAmong =
  (...choices: number[]): Rule =>
  (value, entry) =>
    !choices.includes(value as number) &&
    ((typeof value === "string" && count(value, entry)) || `must be one of ${choices.join(", ")}`);
const chip: Rule = (value, entry) => text(value, entry) || (String(value).startsWith("-") && "must name a chip");
const url: Rule = (value, { type }) => {
  const scheme = type === "rtsp" ? "rtsp" : "http";
  const fits = typeof value === "string" && URL.canParse(value) && new RegExp(`^${scheme}s?:`, "i").test(value);
  return !fits && `must be a URL that begins with ${scheme}:// or ${scheme}s://`;
};

const RULES: { [Group in DeviceGroup]: Record<keyof DeviceEntries[Group], Rule> } = {
  gpios: { chip, driver: optional(oneOf("onoff", "libgpiod")) },
  adcs: { device: text },
  dacs: { device: text },
  pwms: { chip: text },
  serials: {
    device: text,
    baud: optional(count),
    dataBits: optional(countAmong(5, 6, 7, 8)),
    parity: optional(oneOf("none", "even", "odd")),
    stopBits: optional(countAmong(1, 2)),
    encoding: optional(oneOf("utf-8", "windows-1252")),
  },
  cameras: {
    type: oneOf("v4l2", "libcamera", "rtsp", "http", "service", "raw", "debug"),
    device: forCameras(["v4l2", "raw"], text),
    url: forCameras(["rtsp", "http", "service"], url),
    username: optional(text),
    password: optional(text),
  },
  custom: { kind: text },
};

export const DEVICE_GROUPS = Object.keys(RULES) as DeviceGroup[];

/** A boot file's `resources` can serve as a manifest. */
const OTHER_KEYS = ["$schema", "mqttBrokers", "llmProviders", "mlProviders"];

/** These come with text that is copied from a web page. They look like a blank or like nothing, and YAML takes them for letters. */
const UNSEEN = /(?! )[\p{Zs}\u200B\u2060\uFEFF]/u;

/** Each key and text that holds such a character, down to a device's fields. A password may hold any. */
function unseenCharacters(value: unknown, path: string[]): ManifestProblem[] {
  const problemIn = (text: string, what: string, at: string[]) => {
    const [found] = UNSEEN.exec(text) ?? [];
    if (found === undefined) return [];
    const code = `U+${found.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
    const name = /[\u00A0\u2007\u202F]/.test(found) ? "a non-breaking space" : "an invisible character";
    return [{ path: at, message: `${what} holds ${name} (${code}). Type a plain space in its place, or remove it.` }];
  };
  if (typeof value === "string") return problemIn(value, path.join(".") || "The manifest", path);
  if (!isPlain(value) || path.length > 2) return [];
  return Object.entries(value).flatMap(([key, inner]) => {
    const isExempt = key === "password" || (path.length === 0 && OTHER_KEYS.includes(key));
    const inKey = problemIn(key, `The key ${quote(key)}`, [...path, key]);
    return inKey.length > 0 || isExempt ? inKey : unseenCharacters(inner, [...path, key]);
  });
}

function unknownKeys(value: object, known: string[], path: string[]): ManifestProblem[] {
  const expected = known.filter((key) => !OTHER_KEYS.includes(key)).join(", ");
  return Object.keys(value)
    .filter((key) => !known.includes(key))
    .map((key) => ({ path: [...path, key], message: `${quote(key)} is none of ${expected}.`, warning: true }));
}

function entryProblems(group: DeviceGroup, name: string, entry: unknown): ManifestProblem[] {
  const path = [group, name];
  const badName = nameProblem(name);
  if (badName) return [{ path, message: `A device's name ${badName}.` }];
  if (!isPlain(entry)) return [{ path, message: `${path.join(".")} must be an object.` }];
  const problems = Object.entries<Rule>(RULES[group]).flatMap(([field, rule]) => {
    const problem = rule(entry[field], entry);
    return problem ? [{ path: [...path, field], message: `${path.join(".")}.${field} ${problem}.` }] : [];
  });
  return group === "custom" ? problems : [...problems, ...unknownKeys(entry, Object.keys(RULES[group]), path)];
}

/** All that is wrong with a manifest. It touches no device. */
export function manifestProblems(manifest: unknown): ManifestProblem[] {
  // Any other problem would only follow from these.
  const unseen = unseenCharacters(manifest, []);
  if (unseen.length > 0) return unseen;
  if (!isPlain(manifest)) {
    return [{ path: [], message: `A device manifest is an object with any of ${DEVICE_GROUPS.join(", ")}.` }];
  }
  const problems = DEVICE_GROUPS.flatMap((group) => {
    const entries = manifest[group] ?? {};
    if (!isPlain(entries)) return [{ path: [group], message: `${group} must map names to devices.` }];
    return Object.entries(entries).flatMap(([name, entry]) => entryProblems(group, name, entry));
  });
  const unknown = unknownKeys(manifest, [...DEVICE_GROUPS, ...OTHER_KEYS], []);
  // A file with none of the known keys is not a manifest.
  const isOtherFile = unknown.length === Object.keys(manifest).length;
  return [...problems, ...(isOtherFile ? unknown.map(({ path, message }) => ({ path, message })) : unknown)];
}

export function entryOf<Group extends DeviceGroup>(
  manifest: DeviceManifest,
  group: Group,
  name: string,
): DeviceEntries[Group] | undefined {
  const entries: Record<string, DeviceEntries[Group]> = manifest[group] ?? {};
  return Object.hasOwn(entries, name) ? entries[name] : undefined;
}

export interface DeviceName {
  group: DeviceGroup;
  name: string;
}

export const devicesIn = (manifest: DeviceManifest): DeviceName[] =>
  DEVICE_GROUPS.flatMap((group) => Object.keys(manifest[group] ?? {}).map((name) => ({ group, name })));

function copy(names: DeviceName[], from: DeviceManifest, base: DeviceManifest): DeviceManifest {
  const copied: Record<string, object> = { ...base };
  for (const { group, name } of names) copied[group] = { ...copied[group], [name]: entryOf(from, group, name) };
  return copied;
}

export const merge = (base: DeviceManifest, added: DeviceManifest): DeviceManifest =>
  copy(devicesIn(added), added, base);

export const only = (manifest: DeviceManifest, keeps: (device: DeviceName) => boolean): DeviceManifest =>
  copy(devicesIn(manifest).filter(keeps), manifest, {});
