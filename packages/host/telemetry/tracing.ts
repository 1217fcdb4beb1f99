import { type Logger, type OptionRules, recordOf, TroupeError } from "#core";
import type { Tracer } from "./tracer.ts";

export interface TracingOptions {
  /** An OTLP collector, such as `http://127.0.0.1:4318`. Default: `OTEL_EXPORTER_OTLP_ENDPOINT`. With none, nothing is traced. */
  endpoint?: string;
  headers?: Record<string, string>;
  /** Default: `OTEL_EXPORTER_OTLP_PROTOCOL`, or else `http/json`. */
  protocol?: "http/json" | "http/protobuf";
  /** The share of runs that are traced. It must be the same on all nodes. Default: `OTEL_TRACES_SAMPLER_ARG`, or else 1. */
  sampleRatio?: number;
}

export const TRACING_OPTIONS: OptionRules<TracingOptions> = {
  endpoint: "string",
  headers: recordOf("string"),
  protocol: "string",
  sampleRatio: "number",
};

const PATH = "/v1/traces";

/** The libraries are loaded only if there is somewhere to send to. */
export async function openTracer(
  given: TracingOptions = {},
  node: string,
  logger: () => Logger,
): Promise<Tracer | undefined> {
  const { env } = process;
  const exact = given.endpoint === undefined && env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT;
  const base = given.endpoint ?? (exact || env.OTEL_EXPORTER_OTLP_ENDPOINT);
  const switchedOff = env.OTEL_SDK_DISABLED?.toLowerCase() === "true" || env.OTEL_TRACES_EXPORTER === "none";
  if (!base || (switchedOff && given.endpoint === undefined)) return undefined;

  const protocol =
    given.protocol ?? (env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL || "http/json");
  const sampleRatio = given.sampleRatio ?? Number(env.OTEL_TRACES_SAMPLER_ARG || 1);
  const isHttp = protocol === "http/json" || protocol === "http/protobuf";
  if (!isHttp || !/^https?:\/\//.test(base) || !URL.canParse(base) || !(sampleRatio >= 0 && sampleRatio <= 1)) {
    const problem =
      "Traces need an http(s) endpoint, the protocol http/json or http/protobuf, and a sample ratio from 0 to 1.";
    if (Object.keys(given).length > 0) throw new TroupeError("INVALID_ARGUMENT", problem);
    // The variables may be meant for another program, and must not stop this one.
    return void logger().warn(`${problem} The OTEL_ variables say otherwise, so nothing is traced.`);
  }
  const endpoint = exact || base.endsWith(PATH) ? base : base.replace(/\/$/, "") + PATH;
  return (await import("./tracer.ts")).Tracer.open({ ...given, endpoint, protocol, sampleRatio }, node, logger);
}
