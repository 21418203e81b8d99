import { setTimeout as sleep } from "node:timers/promises";
import { Semaphore } from "../../concurrency/semaphore.ts";
import { ModelError } from "../../models/model.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Emit, Outcome } from "../../protocol/events.ts";
import { SandboxError } from "../../sandbox/sandbox.ts";
import { LostRun } from "../../store/event-log.ts";
import type { InboxMessage } from "../../store/inbox.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";
import type { Log } from "../log.ts";
import type { RunWatch, Telemetry } from "../telemetry/telemetry.ts";
import { executeRun, type RunParts } from "./execute-run.ts";
import type { Ownership } from "./ownership.ts";
import { cancelled, INTERRUPTED, RunStop, timedOut } from "./run-stop.ts";

/** The inbox is read this often, for messages that other processes sent. */
const INBOX_POLL_MS = 250;
/** This is enough to store a run. One that takes longer is fetching its sources, which can take many minutes. */
const ACQUIRE_GRACE_MS = 2000;

interface ActiveRun {
  stop: AbortController;
  /** This is unset until the run is stored. */
  record?: InteractionRecord;
  hasSlot: boolean;
  done?: Promise<unknown>;
  /** Fails the call that is still waiting for the run to be stored. */
  refuse?: (error: BerthError) => void;
}

/** Queues and stops the runs that this process owns, and takes each to its `finished` event. */
export class Runner {
  isDraining = false;
  private readonly active = new Map<string, ActiveRun>();
  private readonly slots: Semaphore;
  private readonly inboxPoll = setInterval(() => this.readInbox().catch(() => {}), INBOX_POLL_MS).unref();

  constructor(
    private readonly parts: RunParts,
    private readonly ownership: Ownership,
    private readonly telemetry: Telemetry,
    private readonly log: Log,
  ) {
    this.slots = new Semaphore(parts.settings.maxRuns);
  }

  has(id: string): boolean {
    return this.active.has(id);
  }

  get hasFreeSlot(): boolean {
    return !this.isDraining && this.active.size < this.parts.settings.maxRuns;
  }

  /** Says why no further run can be taken now, if so. */
  refusal(waitingElsewhere = 0): BerthError | undefined {
    const { maxRuns, maxQueuedRuns } = this.parts.settings;
    if (this.isDraining) return shuttingDown();
    if (this.active.size + waitingElsewhere < maxRuns + maxQueuedRuns) return undefined;
    const message = `The queue of runs is full. Try again later, or raise BERTH_MAX_RUNS or BERTH_MAX_QUEUED_RUNS.`;
    return new BerthError("too_many_requests", message);
  }

  /** Holds a place while `acquire` stores or claims the run for this owner, and then starts it. */
  async start<Run extends InteractionRecord | undefined>(
    id: string,
    acquire: (owner: string) => Promise<Run>,
  ): Promise<Run> {
    const run: ActiveRun = { stop: new AbortController(), hasSlot: false };
    this.active.set(id, run);
    const acquired = this.ownership.announce().then(() => acquire(this.ownership.id));
    run.done = acquired
      .then(
        (record) => record && this.runToEnd(record, run),
        () => {},
      )
      .catch((err) => this.log.error({ err, interaction: id }, "the end of a run could not be stored"))
      .finally(() => this.active.delete(id));
    return new Promise((resolve, reject) => {
      run.refuse = reject;
      acquired.then(resolve, reject);
    });
  }

  /** Appends to the log of a run that is ours, and to the metrics. */
  async writer(run: InteractionRecord): Promise<Emit> {
    const write = await this.parts.store.events.writer(run);
    return (event) =>
      write(event).then(() => this.telemetry.metrics?.event(event, run.request.agent_config.model ?? ""));
  }

  /** Records the message in the database, because another process may own the run. Our own runs get it at once. */
  async send(id: string, message: InboxMessage): Promise<void> {
    await this.parts.store.inbox.send(id, message);
    await this.receive(id, message);
  }

  /** Resolves when the run has ended, or at once if it is not ours. */
  async stop(id: string, outcome: Outcome | undefined): Promise<void> {
    const run = this.active.get(id);
    run?.stop.abort(new RunStop(outcome));
    await run?.done;
  }

  /** Takes no more runs and gives those under way some time. Background runs that are left go to the next server. */
  async drain(seconds: number): Promise<void> {
    this.isDraining = true;
    const interrupt = (id: string, { record }: ActiveRun): Promise<void> =>
      this.stop(id, record?.request.background ? undefined : INTERRUPTED);
    for (const deadline = Date.now() + seconds * 1000; this.active.size > 0; await sleep(20)) {
      const isLate = Date.now() >= deadline;
      const due = [...this.active].filter(([, run]) => run.record && (isLate || !run.hasSlot));
      await Promise.all(due.map(([id, run]) => interrupt(id, run)));
      if (Date.now() >= deadline + ACQUIRE_GRACE_MS) this.abandonUnstored();
    }
    clearInterval(this.inboxPoll);
  }

  private abandonUnstored(): void {
    for (const [id, run] of this.active) {
      if (run.record) continue;
      // Should it be stored after all, it must not run: its client was told to try again.
      run.stop.abort(new RunStop(INTERRUPTED));
      run.refuse?.(shuttingDown());
      this.active.delete(id);
    }
  }

  private async runToEnd(record: InteractionRecord, run: ActiveRun): Promise<void> {
    run.record = record;
    const watch = this.telemetry.watch(record);
    try {
      const write = await this.writer(record);
      const emit: Emit = (event) => write(event).then(() => watch.stored(event));
      const outcome = await this.inTurn(record, run, emit, watch).catch((error) =>
        this.outcomeOf(error, record, run.stop.signal),
      );
      if (!outcome) return;
      await emit({ type: "finished", ...outcome });
      this.log.info({ interaction: record.id, status: outcome.status, code: outcome.error?.code }, "run finished");
    } finally {
      watch.end();
    }
  }

  /** A run takes its slot only once it has its environment, so that one which waits for that blocks nobody. */
  private async inTurn(record: InteractionRecord, run: ActiveRun, emit: Emit, watch: RunWatch): Promise<Outcome> {
    const { signal } = run.stop;
    const seconds = this.parts.settings.maxRunSeconds;
    let timer: NodeJS.Timeout | undefined;
    let hasWaited = false;
    const onWait = (): void => {
      const message = "The run waits for other runs to end.";
      if (!hasWaited) emit({ type: "notice", code: "queued", message }).catch(() => {});
      hasWaited = true;
    };
    const admit = async (): Promise<void> => {
      if (!this.slots.isFree) onWait();
      await this.slots.acquire(signal);
      run.hasSlot = true;
      watch.admitted();
      if (seconds) timer = setTimeout(() => run.stop.abort(new RunStop(timedOut(seconds))), seconds * 1000);
    };
    try {
      return await executeRun(this.parts, record, emit, signal, { onWait, admit });
    } finally {
      clearTimeout(timer);
      if (run.hasSlot) this.slots.release();
    }
  }

  private async readInbox(): Promise<void> {
    if (this.active.size === 0) return;
    const messages = await this.parts.store.inbox.pending({ owner: this.ownership.id });
    for (const message of messages) void this.receive(message.runId, message);
  }

  /** A message comes again at each poll until its effect is in the log. */
  private receive(id: string, message: InboxMessage): Promise<void> {
    switch (message.type) {
      case "cancel":
        return this.stop(id, cancelled(message.reason));
    }
  }

  private outcomeOf(error: unknown, run: InteractionRecord, signal: AbortSignal): Outcome | undefined {
    if (error instanceof LostRun) return undefined;
    if (signal.reason instanceof RunStop) return signal.reason.outcome;
    const failed = (code: string, message: string): Outcome => ({ status: "failed", error: { code, message } });
    if (error instanceof ModelError || error instanceof BerthError) return failed(error.code, error.message);
    if (error instanceof SandboxError) return failed("sandbox_error", error.message);
    this.log.error({ err: error, interaction: run.id }, "run failed unexpectedly");
    return failed("api_error", "Berth hit an internal error. Its log has the cause.");
  }
}

function shuttingDown(): BerthError {
  return new BerthError("service_unavailable", "The server is shutting down. Try again.");
}
