import {
  type Attributes,
  defaultTextMapGetter,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import { millisToHrTime, setGlobalErrorHandler, W3CTraceContextPropagator } from "@opentelemetry/core";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { writtenIn } from "../../protocol/conversation.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { Outcome } from "../../protocol/events.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";
import type { Log } from "../log.ts";
import type { ModelCall, Operation, ToolRun } from "./operations.ts";

const MAX_TEXT = 256;

/** The SDK reads its own OTEL_* variables. */
export class Traces {
  private readonly provider = new BasicTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ "service.name": "berth" }))
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
    spanLimits: { attributeValueLengthLimit: MAX_TEXT },
  });
  private readonly warn: (error: unknown) => void;

  constructor(log: Log) {
    this.warn = (error) => log.warn({ reason: messageOf(error) }, "traces could not be exported");
    setGlobalErrorHandler(this.warn);
  }

  begin(run: InteractionRecord, start: number): RunTrace {
    return new RunTrace(this.provider.getTracer("berth"), run, start);
  }

  /** Sends what is left. */
  close(): Promise<void> {
    return this.provider.shutdown().catch(this.warn);
  }
}

/** Makes one run's spans, by OpenTelemetry's GenAI conventions. They hold names, ids and counts, and no content. */
export class RunTrace {
  private caller = ROOT_CONTEXT;
  private span: Span | undefined;
  private readonly model: string;
  private readonly modelAttributes: Attributes;

  constructor(
    private readonly tracer: Tracer,
    private readonly run: InteractionRecord,
    private readonly start: number,
  ) {
    const [provider, ...rest] = (run.request.agent_config.model ?? "").split("/");
    this.model = rest.join("/").slice(0, MAX_TEXT);
    this.modelAttributes = {
      "gen_ai.provider.name": provider === "google" ? "gcp.gemini" : provider,
      "gen_ai.request.model": this.model,
    };
  }

  join(headers: Headers): void {
    const carrier = Object.fromEntries(headers);
    this.caller = new W3CTraceContextPropagator().extract(ROOT_CONTEXT, carrier, defaultTextMapGetter);
  }

  add(operation: Operation): void {
    const isModel = operation.type === "model";
    const name = isModel ? `chat ${this.model}` : `execute_tool ${operation.name}`;
    const attributes = isModel ? { ...this.modelAttributes, ...chatAttributes(operation) } : toolAttributes(operation);
    const kind = isModel ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const parent = trace.setSpan(ROOT_CONTEXT, this.root());
    const span = this.tracer.startSpan(name, { kind, attributes, startTime: millisToHrTime(operation.start) }, parent);
    endSpan(span, operation.error, operation.end);
  }

  end(outcome: Outcome | undefined, end: number): void {
    const root = this.root().setAttribute("berth.interaction.status", outcome?.status ?? "in_progress");
    endSpan(root, outcome?.status === "failed" ? (outcome.error?.code ?? "_OTHER") : undefined, end);
  }

  /** The span is started late and backdated, so that `join` comes first. */
  private root(): Span {
    const { id, project, parentId, environmentId, request } = this.run;
    const attributes = {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": request.agent,
      ...this.modelAttributes,
      "berth.project": project,
      "berth.interaction.id": id,
      "berth.interaction.previous_id": parentId ?? undefined,
      "berth.environment.id": environmentId,
    };
    const startTime = millisToHrTime(this.start);
    this.span ??= this.tracer.startSpan(`invoke_agent ${request.agent}`, { attributes, startTime }, this.caller);
    return this.span;
  }
}

function chatAttributes({ usage }: ModelCall): Attributes {
  return {
    "gen_ai.operation.name": "chat",
    "gen_ai.usage.input_tokens": usage.input,
    "gen_ai.usage.cache_read.input_tokens": usage.cached,
    "gen_ai.usage.output_tokens": writtenIn(usage),
    "gen_ai.usage.reasoning.output_tokens": usage.thought,
  };
}

function toolAttributes({ name, callId }: ToolRun): Attributes {
  return { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.id": callId };
}

function endSpan(span: Span, error: string | undefined, end: number): void {
  if (error) span.setAttribute("error.type", error).setStatus({ code: SpanStatusCode.ERROR });
  span.end(millisToHrTime(end));
}
