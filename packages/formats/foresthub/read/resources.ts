import type { z } from "zod";
import { DEVICE_GROUPS, type DeviceManifest, manifestProblems } from "#actors/hardware";
import { brokerProblems } from "#actors/mqtt";
import { quote, suggest } from "#core";
import { isMapping } from "#formats/common";
import type { BrokerUse, ModelBinding, ProviderBinding } from "../run/index.ts";
import type { Location } from "./location.ts";
import * as shapes from "./shapes/deployment.ts";

type Llm = ProviderBinding | (Extract<ModelBinding, { via: "selfhosted" }> & { model: string });

const GROUPS = [...DEVICE_GROUPS, "mqttBrokers", "llmProviders", "mlProviders"];

/** What a mapping's refs can name, from either generation's document. An unsound entry is there with no value. */
export class Catalog {
  readonly brokers = new Map<string, BrokerUse | undefined>();
  readonly llms = new Map<string, Llm | undefined>();
  readonly mls = new Map<string, z.infer<typeof shapes.mlProvider> | undefined>();
  readonly manifest: DeviceManifest = {};
  readonly #secrets = new Map<string, string>();

  constructor(resources: Location | undefined, secrets: Location | undefined) {
    for (const [ref, location] of secrets?.entries("a map from refs to secrets") ?? []) {
      if (typeof location.value === "string") this.#secrets.set(ref, location.value);
      else location.error(`The secret of ${quote(ref)} must be text.`);
    }
    for (const [key, location] of resources?.entries("a map of resources") ?? []) {
      const { value: type } = location.at("type");
      if (type === "mqtt") this.#addBroker(key, location);
      else if (type === "selfhosted") this.#addLlm(key, location.parse(shapes.selfHosted));
      else if (typeof type === "string")
        location
          .at("type")
          .warn(`${quote(key)} is skipped: its type is unknown.`, suggest(type, ["mqtt", "selfhosted"]));
      else if (GROUPS.includes(key)) this.#addGroup(key, location);
      else location.warn(`${quote(key)} is skipped: it has no type, and is no known group.`, suggest(key, GROUPS));
    }
  }

  #addGroup(group: string, location: Location): void {
    const entries = location.entries("a map from refs to their settings");
    for (const [ref, entry] of entries) {
      if (group === "mqttBrokers") this.#addBroker(ref, entry);
      else if (group === "llmProviders") this.#addLlm(ref, entry.parse(shapes.llmProvider));
      else if (group === "mlProviders") {
        const found = entry.parse(shapes.mlProvider);
        this.mls.set(ref, found && { ...found, apiKey: this.#secrets.get(ref) ?? found.apiKey });
      }
    }
    if (!DEVICE_GROUPS.includes(group as never)) return;
    const withPassword = ([ref, { value }]: [string, Location]): [string, unknown] => {
      const password = group === "cameras" && this.#secrets.get(ref);
      return [ref, password && isMapping(value) ? { ...value, password } : value];
    };
    const devices = { [group]: Object.fromEntries(entries.map(withPassword)) };
    for (const { path, message, warning } of manifestProblems(devices)) {
      location.at(...path.slice(1))[warning ? "warn" : "errorInManifest"](message);
    }
    Object.assign(this.manifest, devices);
  }

  #addBroker(ref: string, location: Location): void {
    const found = location.parse(shapes.broker);
    this.brokers.set(ref, undefined);
    if (!found) return;
    const { brokerUrl, password, ...rest } = found;
    // An address with no scheme is plain TCP.
    const url = brokerUrl.includes("://") ? brokerUrl : `tcp://${brokerUrl}`;
    const broker = { ...rest, url, password: this.#secrets.get(ref) ?? password };
    for (const problem of brokerProblems(broker)) location.error(`The broker ${quote(ref)}: ${problem}.`);
    this.brokers.set(ref, { ref, broker, channels: [], publishes: false });
  }

  #addLlm(ref: string, found: z.infer<typeof shapes.llmProvider | typeof shapes.selfHosted> | undefined): void {
    if (!found) return void this.llms.set(ref, undefined);
    const apiKey = this.#secrets.get(ref) ?? found.apiKey;
    if ("url" in found)
      return void this.llms.set(ref, { via: "selfhosted", url: found.url, model: found.model ?? "", apiKey });
    const via = found.type === "directLlm" ? "direct" : "backend";
    this.llms.set(ref, { via, provider: found.provider.toLowerCase(), apiKey });
  }
}
