import { type DeviceManifest, devices, executorsOf, type Need, needOf } from "#actors/hardware";
import { type Definition, fixedPlace, type Logger, meets, quote, TroupeError, type Workflow } from "#core";
import type { Session } from "#runtime";
import type { Host } from "../host.ts";
import { loadDevices } from "./manifest-file.ts";
import type { DevicesOption } from "./settings.ts";

/** Splits `open({ devices })` into bare names and manifests. */
export async function readDevicesOption(host: Host, option: DevicesOption = [], logger: () => Logger) {
  const given =
    typeof option === "string"
      ? [await loadDevices(host, option, ({ file, line, message }) => logger().warn(`${file}:${line}: ${message}`))]
      : [option].flat();
  return {
    names: given.filter((each) => typeof each === "string"),
    manifests: given.filter((each): each is DeviceManifest => typeof each !== "string"),
  };
}

/** Readies a node for what it hosts. `listens` says whose triggers it runs. */
export async function prepareToHost(session: Session, hosted: Definition[], listens: (workflow: Workflow) => boolean) {
  const triggers = hosted.flatMap((each) => (each.kind === "workflow" && listens(each) ? each.triggers : []));
  await claimLines(session, [
    ...(await adopt(session, hosted)),
    ...triggers.flatMap(({ source }) => needOf(source.listen)),
  ]);
}

/** Readies an embedded node for one run. No other process can take a part of it, so it needs every device. */
export async function prepareToRun(session: Session, workflow: Workflow): Promise<void> {
  const needs = await adopt(session, [workflow]);
  // A workflow that brings a manifest claims its own lines, and is placed with the first of its devices.
  const placed = "manifest" in workflow ? workflow.shape.nodes.flatMap(({ place }) => place?.device ?? []) : [];
  const wanted = [...needs, ...placed.map((device) => ({ owner: workflow.name, place: { device } }))];
  const absent = wanted.find(({ place }) => !session.env.services.get(devices).owns(place.device));
  if (absent) {
    const advice = "Give --devices with a manifest that has it, or --simulate.";
    throw new TroupeError(
      "UNKNOWN_DEVICE",
      `${quote(absent.owner)} needs the device ${quote(absent.place.device)}. ${advice}`,
    );
  }
  await claimLines(session, needs);
}

/** Opens the devices that workflows bring along, and gives the needs of their executors. */
async function adopt({ env }: Session, definitions: Definition[]): Promise<Need[]> {
  for (const each of definitions) {
    if ("manifest" in each && each.manifest) await env.services.get(devices).add(each.manifest);
  }
  const executors = definitions.flatMap((each) => executorsOf(each));
  for (const device of executors.flatMap(({ spec }) => fixedPlace(spec.place)?.device ?? [])) {
    const own = env.services.get(devices);
    if (own.owns(device)) own.announce(device);
  }
  return executors.flatMap(({ spec }) => needOf(spec.execute));
}

/** Outputs take their first values before any message comes. If a claim would be refused, no pin is touched. */
async function claimLines(session: Session, all: Need[]): Promise<void> {
  if (all.length === 0) return;
  const { name, labels = {}, services } = session.env;
  const own = services.get(devices);
  const needs = all.filter(
    ({ place }) => own.owns(place.device) && meets({ name, labels, devices: [place.device] }, place),
  );
  const problems = [...new Set(own.problems(needs))];
  if (problems.length > 0) throw new TroupeError("INVALID_GRAPH", problems.join("\n"));

  const fresh = needs.filter(({ owner }) => !own.holds(owner));
  try {
    for (const { spec, owner } of needs) await own.claim(spec, owner);
  } catch (error) {
    for (const { owner } of fresh) await own.release(owner);
    throw error;
  }
  if (fresh.length > 0 && session.env.backend.distributed)
    await warnOfOtherOwners(
      session,
      fresh.map(({ place }) => place),
    );
}

/** Nodes on two machines may each have a device of one name, and a command would then go to either. */
async function warnOfOtherOwners(session: Session, places: { device: string }[]): Promise<void> {
  const { name, logger } = session.env;
  for (const node of await session.nodes()) {
    const place = node.name === name ? undefined : places.find((each) => meets(node, each));
    if (!place) continue;
    const advice = "Give the devices different names, or their actors a place: { node }.";
    logger().warn(`The node ${quote(node.name)} also has a device ${quote(place.device)}. ${advice}`);
  }
}
