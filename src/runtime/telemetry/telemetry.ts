import type { Outcome, RunEvent } from "../../protocol/events.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";
import type { Gauges, Metrics } from "./metrics.ts";
import { type Operation, Operations } from "./operations.ts";
import type { RunTrace, Traces } from "./traces.ts";

export interface RunWatch {
  /** The run has left the queue. */
  admitted(): void;
  stored(event: RunEvent): void;
  /** With no `finished` event before it, the run goes on in another process. */
  end(): void;
}

/** Metrics and traces are two views of the events of the runs in this process. */
export class Telemetry {
  private readonly live = new Map<string, { isQueued: boolean; trace?: RunTrace }>();

  constructor(
    sandboxes: Gauges["sandboxes"],
    readonly metrics?: Metrics,
    private readonly traces?: Traces,
  ) {
    const queuedRuns = (): number => [...this.live.values()].filter(({ isQueued }) => isQueued).length;
    metrics?.observe({ sandboxes, queuedRuns, activeRuns: () => this.live.size - queuedRuns() });
  }

  watch(run: InteractionRecord): RunWatch {
    const trace = this.traces?.begin(run, now());
    const state = { isQueued: true, trace };
    this.live.set(run.id, state);
    let operations: Operations | undefined;
    let outcome: Outcome | undefined;
    const record = (operation: Operation | undefined): void => {
      if (!operation) return;
      this.metrics?.operation(operation, run.request.agent_config.model ?? "");
      trace?.add(operation);
    };
    return {
      admitted() {
        state.isQueued = false;
        operations = new Operations(now());
      },
      stored: (event) => {
        record(operations?.apply(event, now()));
        if (event.type === "finished") outcome = event;
      },
      end: () => {
        record(operations?.end(outcome, now()));
        trace?.end(outcome, now());
        this.live.delete(run.id);
      },
    };
  }

  /** Puts a run that was just created under the span that its caller's `traceparent` names. */
  join(run: InteractionRecord, headers: Headers): void {
    this.live.get(run.id)?.trace?.join(headers);
  }
}

/** This clock never runs backwards, as the wall clock can. */
function now(): number {
  return performance.timeOrigin + performance.now();
}
