import type { DeviceManifest, LineSpec } from "#actors/hardware";
import type { MqttBroker, MqttOutbox, Qos } from "#actors/mqtt";
import type { QueuedEvent } from "../graph/variables.ts";
import type { MemoryFile } from "../services/memory.ts";

/** What a workflow's channels, memory and models are bound to. It holds secrets, and is never stored. */
export interface Resources {
  /** The devices that a boot file brings. */
  manifest: DeviceManifest;
  /** By channel. */
  lines: Map<string, LineSpec>;
  brokers: BrokerUse[];
  memory: MemoryFile[];
  /** Those that agents name. A catalogue's model has no binding. */
  models: Map<string, ModelBinding | undefined>;
  /** How a boot file wants each provider reached. */
  providers: ProviderBinding[];
}

export interface BrokerUse {
  ref: string;
  broker: MqttBroker;
  channels: MqttChannel[];
  publishes: boolean;
  /** Made once the workflow is known to be sound. */
  outbox?: MqttOutbox;
}

export interface MqttChannel {
  topic: string;
  /** To subscribe with. */
  qos: Qos;
  /** `decode` throws for a payload that its trigger cannot take. */
  listeners: { trigger: string; decode(payload: Uint8Array): QueuedEvent }[];
}

export interface ProviderBinding {
  via: "direct" | "backend";
  provider: string;
  apiKey?: string;
}

export type ModelBinding = { model: string } & (ProviderBinding | { via: "selfhosted"; url: string; apiKey?: string });
