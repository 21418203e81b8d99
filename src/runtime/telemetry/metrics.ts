import type { Counter, Histogram } from "@opentelemetry/api";
import { PrometheusExporter, PrometheusSerializer } from "@opentelemetry/exporter-prometheus";
import { MeterProvider } from "@opentelemetry/sdk-metrics";
import { NO_TOKENS } from "../../protocol/conversation.ts";
import { type RunEvent, usageOf } from "../../protocol/events.ts";
import type { Operation } from "./operations.ts";

/** A request can name any model of an allowed provider, so the values of the `model` label are capped. */
const MAX_MODELS = 50;
const MAX_MODEL_NAME = 100;
/** The buckets span from a health check to a long command. */
const BUCKET_SECONDS = [0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300, 1800];
/** The two last arguments leave out OpenTelemetry's own `target_info` series and `otel_scope_name` label. */
const serializer = new PrometheusSerializer(undefined, false, undefined, true, true);

export interface Gauges {
  activeRuns(): number;
  queuedRuns(): number;
  sandboxes(): number;
}

/** Counts what a server has done since it started, over all projects. Other commands never load this file. */
export class Metrics {
  private readonly reader = new PrometheusExporter({ preventServerStart: true });
  private readonly meter = new MeterProvider({ readers: [this.reader] }).getMeter("berth");
  private readonly models = new Set<string>();
  private readonly requests = this.counter("berth_http_requests_total", "Requests that were answered.");
  private readonly requestTime = this.histogram(
    "berth_http_request_duration_seconds",
    "Time until the last byte of an answer.",
  );
  private readonly runs = this.counter("berth_runs_total", "Runs that have ended.");
  private readonly tokens = this.counter("berth_tokens_total", "Tokens used. The kinds do not overlap.");
  private readonly modelTime = this.histogram(
    "berth_model_call_duration_seconds",
    "Time of a model call, with its retries.",
  );
  private readonly toolTime = this.histogram(
    "berth_tool_call_duration_seconds",
    "Time of a tool call, with its pre hooks.",
  );
  private readonly denials = this.counter("berth_hook_denials_total", "Tool calls that a hook denied.");
  private readonly egress = this.counter("berth_egress_decisions_total", "Logged decisions of the proxy.");

  constructor() {
    this.gauge("process_resident_memory_bytes", "Memory of the server, without sandboxes.", process.memoryUsage.rss);
    this.gauge("nodejs_heap_size_used_bytes", "JavaScript heap in use.", () => process.memoryUsage().heapUsed);
    this.gauge("process_start_time_seconds", "When the server started.", () => performance.timeOrigin / 1000);
    // A series that first appears at 1 shows no increase, and so would miss its first alert.
    for (const status of ["completed", "requires_action", "incomplete", "failed", "cancelled"])
      this.runs.add(0, { status });
    for (const decision of ["allowed", "denied"]) this.egress.add(0, { decision });
    this.denials.add(0);
  }

  observe({ activeRuns, queuedRuns, sandboxes }: Gauges): void {
    this.gauge("berth_runs_active", "Runs under way.", activeRuns);
    this.gauge("berth_runs_queued", "Runs that wait for their turn.", queuedRuns);
    this.gauge("berth_sandboxes_alive", "Sandboxes that run, idle ones included.", sandboxes);
  }

  async text(): Promise<string> {
    return serializer.serialize((await this.reader.collect()).resourceMetrics);
  }

  /** `route` is a pattern, never a path. */
  request({ method, route, status, ms }: { method: string; route: string; status: number; ms: number }): void {
    this.requests.add(1, { method, route, status });
    this.requestTime.record(ms / 1000, { method, route });
  }

  event(event: RunEvent, runModel: string): void {
    if (event.type === "finished") this.runs.add(1, { status: event.status });
    if (event.type === "egress") this.egress.add(1, { decision: event.allowed ? "allowed" : "denied" });
    if (event.type === "hook" && event.phase === "pre" && event.decision === "deny") this.denials.add(1);
    const usage = usageOf(event);
    if (usage === NO_TOKENS) return;
    const model = this.modelLabel((event.type === "spend" && event.model) || runModel);
    for (const [kind, amount] of Object.entries({ ...usage, input: usage.input - usage.cached })) {
      this.tokens.add(Math.max(0, amount), { model, kind });
    }
  }

  operation(operation: Operation, runModel: string): void {
    const seconds = (operation.end - operation.start) / 1000;
    const outcome = operation.error ? "error" : "ok";
    if (operation.type === "tool") {
      this.toolTime.record(seconds, { tool: operation.kind, outcome });
      return;
    }
    this.modelTime.record(seconds, { model: this.modelLabel(operation.model ?? runModel), outcome });
  }

  private modelLabel(name: string): string {
    if (this.models.size < MAX_MODELS && name.length <= MAX_MODEL_NAME) this.models.add(name);
    return this.models.has(name) ? name : "other";
  }

  private counter(name: string, description: string): Counter {
    return this.meter.createCounter(name, { description });
  }

  private histogram(name: string, description: string): Histogram {
    return this.meter.createHistogram(name, { description, advice: { explicitBucketBoundaries: BUCKET_SECONDS } });
  }

  private gauge(name: string, description: string, read: () => number): void {
    this.meter.createObservableGauge(name, { description }).addCallback((result) => result.observe(read()));
  }
}
