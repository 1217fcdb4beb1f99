import { accessSync, constants, readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import {
  type DeviceEntries,
  type DeviceGroup,
  type DeviceManifest,
  devicesIn,
  entryOf,
  manifestProblems,
  realBoard,
} from "#actors/hardware";
import { messageOf } from "#core";
import { loadDevices } from "../hardware/manifest-file.ts";
import type { Host } from "../host.ts";
import type { OpenOptions } from "../open-options.ts";
import { type Finding, findingsOf } from "./finding.ts";

const { R_OK, W_OK, X_OK } = constants;
const { ok, warn, fail, failure } = findingsOf("devices");

const CORRECT_IT = "Correct the manifest; docs/devices.md has its format.";
const SYSFS_ACCESS = "Install deploy/udev/60-troupe.rules, add this user to the group gpio, and log in again.";
const FIND_IIO =
  "Enable its driver (on a Pi, a dtoverlay in config.txt), or take its path from ls /sys/bus/iio/devices.";
const joinGroup = (group: string) =>
  `Add this user to the group ${group} (sudo usermod -aG ${group} $USER), and log in again.`;

const IF_ABSENT: Record<DeviceGroup, string> = {
  gpios: `Install gpiod, and take the chip's name from gpiodetect. If that is denied: ${SYSFS_ACCESS}`,
  adcs: FIND_IIO,
  dacs: FIND_IIO,
  pwms: "Enable it (on a Pi, dtoverlay=pwm in config.txt), or take its path from ls /sys/class/pwm.",
  serials: "Plug it in, or take its path from ls /dev/serial/by-id.",
  cameras: "Plug it in, or take its path from ls /dev/v4l/by-id.",
  custom: CORRECT_IT,
};

type Lack = [problem: string, mend: string] | undefined;

function allows(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

const lackOfAccess = (path: string, mode: number, mend: string): Lack =>
  allows(path, mode) ? undefined : [`This user may not ${mode & W_OK ? "write to" : "read"} ${path}.`, mend];

function lackOfProgram(debianPackage: string, ...names: string[]): Lack {
  const folders = (process.env.PATH ?? "").split(delimiter);
  if (names.some((name) => folders.some((folder) => allows(join(folder, name), X_OK)))) return undefined;
  return [`It needs ${names.join(" or ")}, which is not installed.`, `sudo apt install ${debianPackage}`];
}

function lackOfChannels(folder: string, direction: "in" | "out"): Lack {
  const channels = readdirSync(folder).filter((name) => new RegExp(`^${direction}_voltage\\d+_raw$`).test(name));
  if (channels.length === 0) return [`${folder} has no ${direction}_voltage channel.`, FIND_IIO];
  return channels
    .map((name) => lackOfAccess(join(folder, name), direction === "in" ? R_OK : W_OK, SYSFS_ACCESS))
    .find(Boolean);
}

/** What a device that is there may still lack. A node finds these out only when it first uses the device. */
const LACKS: { [Group in DeviceGroup]: (entry: DeviceEntries[Group]) => Lack } = {
  gpios: () => undefined,
  custom: () => undefined,
  adcs: ({ device }) => lackOfChannels(device, "in"),
  dacs: ({ device }) => lackOfChannels(device, "out"),
  pwms: ({ chip }) => lackOfAccess(join(chip, "export"), W_OK, SYSFS_ACCESS),
  serials: ({ device }) => lackOfAccess(device, R_OK | W_OK, joinGroup("dialout")),
  cameras({ type, device = "" }) {
    if (type === "libcamera") return lackOfProgram("rpicam-apps", "rpicam-still", "libcamera-still");
    if (type === "raw") return lackOfAccess(device, R_OK, joinGroup("video"));
    const access = type === "v4l2" ? lackOfAccess(device, R_OK | W_OK, joinGroup("video")) : undefined;
    return access ?? (type === "v4l2" || type === "rtsp" ? lackOfProgram("ffmpeg", "ffmpeg") : undefined);
  },
};

async function checkDevice<Group extends DeviceGroup>(group: Group, name: string, entry: DeviceEntries[Group]) {
  if (group === "custom") return ok(`${group}.${name} has a driver of your own, and was not opened.`);
  try {
    await (await realBoard()).probe(group, entry);
    const lack = LACKS[group](entry);
    if (lack) return fail(`${group}.${name}: ${lack[0]}`, lack[1]);
    return ok(
      `${group}.${name} ${"url" in entry ? "is on the network, and was not asked" : "is there, and this user may use it"}.`,
    );
  } catch (error) {
    return fail(`${group}.${name}: ${messageOf(error)}`, IF_ABSENT[group]);
  }
}

async function checkManifest(host: Host, source: string | DeviceManifest, simulate = false): Promise<Finding[]> {
  const findings: Finding[] = [];
  const manifest = typeof source === "string" ? await loadDevices(host, source) : source;
  for (const { message, warning } of manifestProblems(manifest))
    findings.push((warning ? warn : fail)(message, CORRECT_IT));
  if (findings.some(({ status }) => status === "fail")) return findings;
  for (const { group, name } of devicesIn(manifest)) {
    const entry = entryOf(manifest, group, name);
    if (entry) findings.push(simulate ? ok(`${group}.${name} is simulated.`) : await checkDevice(group, name, entry));
  }
  return findings;
}

/** It opens no device, so it changes no pin, and can run beside a node. */
export async function checkDevices(host: Host, { devices = [], simulate }: OpenOptions): Promise<Finding[]> {
  // In a list, text is a bare name.
  const sources = typeof devices === "string" ? [devices] : [devices].flat().filter((each) => typeof each !== "string");
  const mends = { FILE_NOT_FOUND: "Correct the path in --devices." };
  const found = sources.map((each) =>
    checkManifest(host, each, simulate).catch((error) => [failure(error, CORRECT_IT, mends)]),
  );
  const findings = (await Promise.all(found)).flat();
  return findings.length > 0 ? findings : [ok("None to check. Name a manifest with --devices.")];
}
