import { type Claim, claimProblems, type DeviceManifest, GROUP_OF, type LineSpec } from "#actors/hardware";
import { quote, suggest } from "#core";
import {
  type BrokerUse,
  type InferenceService,
  isSafeId,
  type MemoryFile,
  type ModelBinding,
  type MqttChannel,
  type Resources,
} from "../run/index.ts";
import { byId, type Location } from "./location.ts";
import type { Catalog } from "./resources.ts";
import { mappingEntry, type MappingEntry } from "./shapes/deployment.ts";
import * as shapes from "./shapes/workflow.ts";

export interface Machine {
  mapping: Location | undefined;
  catalog: Catalog;
  /** The node's own devices, if they are known. */
  devices: DeviceManifest | undefined;
  /** A check asks nothing of a document that it was not given. */
  given: { mapping: boolean; resources: boolean };
}

interface Mapped extends MappingEntry {
  location: Location;
}

export type BoundChannel = shapes.Channel & { ref?: string; mqtt?: { use: BrokerUse; channel: MqttChannel } };

const LABEL = /^\w[\w.-]{0,63}$/;

function lineOf(channel: shapes.Channel, { ref: device, index = 0, safe, restart, holdMs, expiresMs }: Mapped) {
  const expiry = expiresMs !== undefined && { expiresMs: Number(expiresMs) };
  const safety = { restart, ...(safe !== undefined && { safe }), ...(holdMs && { holdMs }), ...expiry };
  switch (channel.type) {
    case "GPIOIN":
      return { kind: "gpioIn", device, line: index, bias: channel.bias, debounceMs: Math.max(0, channel.debounceMs) };
    case "GPIOOUT":
      return { kind: "gpioOut", device, line: index, ...safety };
    case "ADC":
      return { kind: "adc", device, channel: index };
    case "DAC":
      return { kind: "dac", device, channel: index, ...safety };
    case "PWM":
      return { kind: "pwm", device, channel: index, frequency: channel.frequency, ...safety };
    default:
      return { kind: channel.type === "UART" ? "serial" : "camera", device };
  }
}

/** A workflow's channels, memory and models, each joined to what the mapping names. What is unsound has no value. */
export class Bindings {
  readonly channels = new Map<string, BoundChannel | undefined>();
  readonly files = new Map<string, MemoryFile | undefined>();
  readonly llms = new Map<string, ModelBinding | undefined>();
  readonly mls = new Map<string, InferenceService | undefined>();
  readonly resources: Resources;
  readonly #mapping = new Map<string, Mapped | undefined>();
  readonly #claims: Claim[] = [];

  constructor(
    workflow: Location,
    private readonly machine: Machine,
  ) {
    const { manifest, brokers, llms } = machine.catalog;
    const providers = [...llms.values()].flatMap((llm) => (llm && llm.via !== "selfhosted" ? [llm] : []));
    const used = [...brokers.values()].filter((use) => use !== undefined);
    this.resources = { manifest, lines: new Map(), brokers: used, memory: [], models: new Map(), providers };

    for (const [id, location] of machine.mapping?.entries("a map from ids to { ref, index }") ?? []) {
      const entry = location.parse(mappingEntry);
      this.#mapping.set(id, entry && { ...entry, location });
    }
    for (const [id, { location, value }] of byId(workflow.at("channels"), "channel", shapes.channel)) {
      this.channels.set(id, value && this.#bindChannel(value, location));
    }
    for (const [id, { location, value }] of byId(workflow.at("memory"), "memory", shapes.memory)) {
      if (!value) this.files.set(id, undefined);
      else if (value.type === "MemoryFile") this.#addFile(value, location);
    }
    for (const [id, { location, value }] of byId(workflow.at("models"), "model", shapes.model)) {
      if (value?.type !== "LLMModel") this.mls.set(id, value && this.#bindMl(id, location));
      if (value?.type !== "MLModel") this.llms.set(id, value && this.#bindLlm(value, location));
    }
  }

  /** What a retrieval service calls a VectorDatabase. */
  collectionOf(id: string): string {
    return this.#mapping.get(id)?.ref ?? id;
  }

  #mapped(what: string, id: string, location: Location): Mapped | undefined {
    if (this.#mapping.has(id) || !this.machine.given.mapping) return this.#mapping.get(id);
    const remedy = this.machine.mapping ? `Add ${quote(id)}: { "ref": ... } to it.` : "Give one, as with --mapping.";
    return location.at("id").error(`The ${what} ${quote(id)} has no entry in the mapping.`, remedy);
  }

  #named<T>(among: Map<string, T | undefined>, what: string, { ref, location }: Mapped): T | undefined {
    if (among.has(ref) || !this.machine.given.resources) return among.get(ref);
    const remedy = suggest(ref, among.keys()) ?? "Add it, as with --resources.";
    return location.at("ref").error(`The resources have no ${what} ${quote(ref)}.`, remedy);
  }

  #bindChannel(channel: shapes.Channel, location: Location): BoundChannel {
    const mapped = channel.type === "LOG" ? undefined : this.#mapped("channel", channel.id, location);
    if (!mapped) return channel;
    if (channel.type !== "MQTT") {
      this.#claim(channel.id, lineOf(channel, mapped) as LineSpec, mapped);
      return { ...channel, ref: mapped.ref };
    }
    const use = this.#named(this.machine.catalog.brokers, "MQTT broker", mapped);
    const subscribed = { topic: channel.topic, qos: mapped.qos, listeners: [] };
    use?.channels.push(subscribed);
    return { ...channel, ref: mapped.ref, mqtt: use && { use, channel: subscribed } };
  }

  #claim(owner: string, spec: LineSpec, { index, location }: Mapped): void {
    const indexed = "line" in spec || "channel" in spec;
    if (indexed && index === undefined) return location.error(`The mapping of ${quote(owner)} needs an "index".`);
    const { devices, catalog } = this.machine;
    const group = GROUP_OF[spec.kind];
    const known = devices !== undefined || Object.keys(catalog.manifest).length > 0;
    const entries = known ? { ...devices?.[group], ...catalog.manifest[group] } : { [spec.device]: {} };
    const manifest = { ...devices, ...catalog.manifest, [group]: entries };
    const problems = claimProblems(manifest, [{ spec, owner }], this.#claims);

    const isSameInput = ({ spec: held }: Claim) =>
      held.kind === "gpioIn" && spec.kind === "gpioIn" && held.device === spec.device && held.line === spec.line;
    const conflicting = problems.length === 0 && this.#claims.find(isSameInput);
    if (conflicting)
      problems.push(
        `"${spec.device}:${index}" cannot have two owners: ${quote(conflicting.owner)} and ${quote(owner)}.`,
      );
    const bare = Object.keys(manifest).length === 1 && Object.keys(entries).length === 0;
    for (const problem of problems)
      location.error(problem, bare ? "Give the devices with --devices, or --simulate." : undefined);
    this.#claims.push({ spec, owner });
    this.resources.lines.set(owner, spec);
  }

  #addFile({ id, label, description, content, maxSizeBytes }: MemoryFile, location: Location): void {
    if (!isSafeId(id)) {
      const rule = "It becomes a file's name: use at most 200 bytes, with no slash, backslash, colon or leading dot.";
      location.at("id").error(`A memory file cannot have the id ${quote(id)}.`, rule);
    }
    if (!LABEL.test(label)) {
      location
        .at("label")
        .error("A memory file's label is 1 to 64 letters, digits, _, . or -, and begins with neither . nor -.");
    } else if (this.resources.memory.some((other) => other.label === label)) {
      location.at("label").error(`Another memory file has the label ${quote(label)}.`);
    }
    const file = { id, label, description, content, maxSizeBytes: maxSizeBytes ?? null };
    this.files.set(id, file);
    this.resources.memory.push(file);
  }

  #bindLlm({ id, capabilities }: { id: string; capabilities: string[] }, location: Location): ModelBinding | undefined {
    if (capabilities.includes("embedding")) location.at("capabilities").error("An embedding model cannot be declared.");
    const mapped = this.#mapped("model", id, location);
    const llm = mapped && this.#named(this.machine.catalog.llms, "model provider", mapped);
    return llm && { ...llm, model: mapped.model || ("model" in llm && llm.model) || id };
  }

  #bindMl(id: string, location: Location): InferenceService | undefined {
    const mapped = this.#mapped("model", id, location);
    const service = mapped && this.#named(this.machine.catalog.mls, "ML provider", mapped);
    if (mapped && !mapped.model) return mapped.location.error(`The mapping of ${quote(id)} needs a "model".`);
    return service && { ...service, model: mapped.model ?? id };
  }
}
