import { hash } from "node:crypto";
import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace, TraceFlags } from "@opentelemetry/api";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import {
  BasicTracerProvider,
  BatchSpanProcessor,
  type SpanExporter,
  TraceIdRatioBasedSampler,
} from "@opentelemetry/sdk-trace-base";
import {
  type Attributes,
  describeError,
  type ErrorInfo,
  type HandlerCall,
  hasCode,
  type Interceptor,
  type Logger,
  messageOf,
  Scrubber,
  type StepCall,
  type TaskIdentity,
} from "#core";
import type { TracingOptions } from "./tracing.ts";

interface Finished {
  name: string;
  /** The names from which the trace's id, the span's and its parent's are derived. */
  run: string;
  id: string;
  parent: string | undefined;
  began: number;
  ended?: number;
  attributes: Attributes;
  error: ErrorInfo | undefined;
}

const RUN_SPAN = "run";
const EXPORT_MS = 3000;

const hexOf = (length: number, ...names: string[]) => hash("sha256", names.join("\n"), "hex").slice(0, length);

const parentOf = ({ caller, alone }: TaskIdentity) => caller ?? (alone ? undefined : RUN_SPAN);

async function exporterFor({ endpoint, headers, protocol }: TracingOptions): Promise<SpanExporter> {
  const { OTLPTraceExporter } = await (protocol === "http/protobuf"
    ? import("@opentelemetry/exporter-trace-otlp-proto")
    : import("@opentelemetry/exporter-trace-otlp-http"));
  return new OTLPTraceExporter({ url: endpoint, headers, timeoutMillis: EXPORT_MS });
}

/** Says once in an outage that spans are being lost. */
function reporting(exporter: SpanExporter, logger: () => Logger): SpanExporter {
  let failing = false;
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.error && !failing) logger().warn(`Traces cannot be exported: ${messageOf(result.error)}`);
        failing = result.error !== undefined;
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}

/**
 * Exports a span for each run, message and step. Their ids follow from the journal, so spans that are made on different
 * nodes, or days apart, join up without any context being passed.
 */
export class Tracer implements Interceptor {
  readonly #provider: BasicTracerProvider;
  readonly #next = { trace: "", span: "" };

  static async open(options: TracingOptions, node: string, logger: () => Logger): Promise<Tracer> {
    return new Tracer(reporting(await exporterFor(options), logger), options, node);
  }

  private constructor(
    exporter: SpanExporter,
    { sampleRatio = 1 }: TracingOptions,
    private readonly node: string,
  ) {
    const own = resourceFromAttributes({ "service.name": "troupe", "service.instance.id": node });
    this.#provider = new BasicTracerProvider({
      resource: defaultResource()
        .merge(own)
        .merge(detectResources({ detectors: [envDetector] })),
      idGenerator: { generateTraceId: () => this.#next.trace, generateSpanId: () => this.#next.span },
      sampler: new TraceIdRatioBasedSampler(sampleRatio),
      spanProcessors: [new BatchSpanProcessor(exporter, { scheduledDelayMillis: 1000, maxQueueSize: 16_384 })],
    });
  }

  #export({ name, run, id, parent, began, ended = Date.now(), attributes, error }: Finished): void {
    const traceId = hexOf(32, run);
    Object.assign(this.#next, { trace: traceId, span: hexOf(16, run, id) });
    const above = parent && { traceId, spanId: hexOf(16, run, parent), traceFlags: TraceFlags.SAMPLED };
    const kind = attributes["gen_ai.request.model"] === undefined ? SpanKind.INTERNAL : SpanKind.CLIENT;
    const options = {
      kind,
      startTime: new Date(began),
      attributes: { ...attributes, "troupe.node": this.node, "error.type": error?.code },
    };
    const span = this.#provider
      .getTracer("troupe")
      .startSpan(name, options, above ? trace.setSpanContext(ROOT_CONTEXT, above) : ROOT_CONTEXT);
    if (error) span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
    span.end(new Date(Math.max(ended, began)));
  }

  async #around(next: () => Promise<unknown>, finish: (error?: ErrorInfo) => void): Promise<unknown> {
    try {
      const result = await next();
      finish();
      return result;
    } catch (error) {
      finish(describeError(error));
      throw error;
    }
  }

  /** The span begins when the message was sent, which every replay agrees on. The turn that ends the handler exports it. */
  handler({ task, executor, ctx, abortReason }: HandlerCall, next: () => Promise<unknown>): Promise<unknown> {
    const began = ctx.attempt === 1 ? ctx.sentAt : Date.now();
    return this.#around(next, (error) => {
      const reason = abortReason();
      if (reason && !hasCode(reason, "TIMEOUT")) return;
      const attributes = { "troupe.run.id": ctx.runId, "troupe.executor": executor, "troupe.attempt": ctx.attempt };
      this.#export({ name: executor, run: task.run, id: task.id, parent: parentOf(task), began, attributes, error });
    });
  }

  step(call: StepCall, next: () => Promise<unknown>): Promise<unknown> {
    const began = Date.now();
    return this.#around(next, (error) => {
      const { task, runId, executor, step, key, attempt } = call;
      const noted = (call.attributes ? new Scrubber().value(call.attributes) : {}) as Attributes;
      const operation = noted["gen_ai.operation.name"];
      const name = operation
        ? `${String(operation)} ${String(noted["gen_ai.request.model"] ?? noted["gen_ai.tool.name"])}`
        : step;
      const attributes = {
        ...noted,
        "troupe.run.id": runId,
        "troupe.executor": executor,
        "troupe.step": step,
        "troupe.attempt": attempt,
      };
      this.#export({
        name,
        run: task.run,
        id: `${key} ${attempt} ${began}`,
        parent: task.id,
        began,
        attributes,
        error,
      });
    });
  }

  ended({
    run,
    id,
    workflow,
    status,
    createdAt,
    updatedAt,
    error,
  }: Parameters<NonNullable<Interceptor["ended"]>>[0]): void {
    const attributes = { "troupe.run.id": id, "troupe.workflow": workflow, "troupe.run.status": status };
    this.#export({
      name: `run ${workflow}`,
      run,
      id: RUN_SPAN,
      parent: undefined,
      began: createdAt,
      ended: updatedAt,
      attributes,
      error,
    });
  }

  /** A collector that is out of reach has been reported. */
  async close(): Promise<void> {
    await this.#provider.shutdown().catch(() => undefined);
  }
}
