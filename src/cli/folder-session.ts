import type { AgentFolder } from "../bundle/agent-folder.ts";
import { type Inputs, selectInputs } from "../bundle/inputs.ts";
import { shorten } from "../bundle/text.ts";
import { checkHostPattern } from "../egress/rules.ts";
import type { Network } from "../protocol/environment.ts";
import { BerthError, unlessMissing } from "../protocol/errors.ts";
import { deniesCall, type RunEvent } from "../protocol/events.ts";
import { CreateInteractionSchema, type Status } from "../protocol/interaction.ts";
import { validate } from "../protocol/validate.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Settings } from "../settings/settings.ts";
import type { EnvironmentRecord } from "../store/environment-store.ts";
import type { InteractionRecord } from "../store/interaction-store.ts";
import { showInputs } from "./copy-report.ts";
import { loadRunnable } from "./fetched-agent.ts";
import { type LeftOut, showLeftOut, summarise } from "./left-out.ts";
import { openLocalRuntime } from "./local-runtime.ts";
import { warn } from "./progress.ts";
import type { HostTree } from "./repository/host-tree.ts";
import { loadRepositoryAgent } from "./repository/repository-agent.ts";
import { isAllowable, networkOf } from "./run-network.ts";
import { paint, plain, tell } from "./terminal.ts";
import type { TurnResult } from "./turn.ts";

export interface SessionOptions {
  file?: string[];
  continue?: boolean;
  grant?: string[];
  allow?: string[];
  setup?: string;
}

/** The user gave up waiting. */
export class TurnCancelled extends BerthError {}

/** A conversation with the agent in a local folder, in one environment, with no server. */
export class FolderSession {
  /** What `--file` did not copy. */
  inputsLeftOut: LeftOut[] = [];
  private setup?: string;
  private endReservation?: () => void;

  private constructor(
    readonly runtime: Runtime,
    readonly environment: EnvironmentRecord,
    private readonly agent: AgentFolder,
    private previous: { id: string; status: Status } | undefined,
    private readonly network: Network | undefined,
  ) {}

  /** The session begins with the turn, and has it until `endTurn` or `close`. */
  static async open(
    folder: string | undefined,
    options: SessionOptions,
    given: Settings,
    tree?: HostTree,
  ): Promise<FolderSession> {
    const { grant = [] } = options;
    const { agent, settings } = await (tree && !folder
      ? loadRepositoryAgent(tree, grant, given)
      : loadRunnable(folder ?? ".", grant, given));
    if (tree && agent.manifest.environment?.environment_id) {
      throw new BerthError("invalid_request", "--repo needs a new environment. Remove environment_id from agent.yaml.");
    }
    const select = (): Inputs => selectInputs(options.file ?? [], settings.dataDir);
    // A bad input must leave no new environment behind. In one that exists, an earlier turn may still change an input.
    const early = options.continue ? undefined : select();
    const runtime = await openLocalRuntime(settings, agent.dotenv);
    let session: FolderSession | undefined;
    try {
      const model = runtime.models.resolve().name;
      const previous = options.continue ? await lastRun(runtime, settings.project, agent) : undefined;
      const source = settings.replay ? `replaying ${settings.replay}: no model is called, the tools really run` : model;
      tell(`${paint("bold", plain(agent.name))} ${paint("dim", plain(`(${source})`))}`);

      const ref = previous?.environmentId ?? agent.manifest.environment;
      options.allow?.forEach(checkHostPattern);
      const environment = await (tree && !previous
        ? runtime.repositories.create(settings.project, ref, tree)
        : runtime.environments.resolve(settings.project, ref));
      const network = networkOf(agent.manifest, Boolean(tree ?? environment.config.repository), options.allow);
      session = new FolderSession(runtime, environment, agent, previous, network);
      session.setup = options.setup;
      await session.beginTurn();
      if (tree) showLeftOut(summarise(tree.listing.leftOut));
      const replaced = tree && previous ? await runtime.repositories.update(environment, tree) : [];
      const names = shorten(replaced.join(", "), 300);
      if (names) warn(`Your changes to these did not merge with the agent's, so the sandbox has yours: ${names}`);
      runtime.shellSocket.listen();
      if (!previous) showLeftOut(summarise(agent.leftOut));
      const inputs = early ?? select();
      session.inputsLeftOut = showInputs(inputs, "--file PATH");
      // Once an environment exists, its workspace belongs to the conversation.
      const isNew = !previous && !agent.manifest.environment?.environment_id;
      const own = agent.files.filter(({ path }) => !path.startsWith("/workspace/"));
      const starting = isNew ? agent.files.filter(({ path }) => path.startsWith("/workspace/")) : [];
      await runtime.environments.install(session.environment, own, [...starting, ...inputs.entries]);
      return session;
    } catch (error) {
      await (session ?? runtime).close();
      throw error;
    }
  }

  /** Waits for other commands in this environment, and then goes on from the turns that they added. */
  async beginTurn(signal?: AbortSignal): Promise<void> {
    const { project, id: environment_id } = this.environment;
    const onWait = (): void => warn("Another berth command has a turn in this environment. Waiting for it to end.");
    this.endReservation = await this.runtime.environments.disks
      .reserve(environment_id, { signal, onWait })
      .catch((error) => {
        throw signal?.aborted ? new TurnCancelled("aborted", "The message was not sent.") : error;
      });
    while (this.previous) {
      const query = { environment_id, previous_interaction_id: this.previous.id, page_size: 1 };
      const [next] = (await this.runtime.history.list(project, query)).items;
      if (!next) return;
      this.previous = next;
    }
  }

  endTurn(): void {
    this.endReservation?.();
    this.endReservation = undefined;
  }

  close(): Promise<void> {
    return this.runtime.close();
  }

  get lastRunId(): string | undefined {
    return this.previous?.id;
  }

  /** Whether the last turn, in this process or before it, stopped with work left to do. */
  get isPaused(): boolean {
    return this.previous?.status === "incomplete";
  }

  async ask(input: string, signal: AbortSignal, show: (event: RunEvent) => void): Promise<TurnResult> {
    const { interactions } = this.runtime;
    const { root, name, manifest } = this.agent;
    const request = validate(CreateInteractionSchema, {
      agent: name,
      input,
      // The rules in agent.yaml apply to every turn, so that an edit takes effect.
      environment: { environment_id: this.environment.id, network: this.network },
      previous_interaction_id: this.previous?.id,
    });
    const definition = { system_instruction: manifest.instructions, tools: manifest.tools };
    const local = { folder: root, definition, setup: this.setup };
    const run = await interactions.create(this.environment.project, request, { local });
    this.previous = run;
    interactions.cancelOnAbort(run, signal, "The run was cancelled from the terminal.");
    const seen: Omit<TurnResult, "interaction"> = { denials: [], waiting: [], blocked: new Set() };
    for await (const event of interactions.follow(run)) {
      // Whoever cancels a call need not be told that it failed.
      if (!signal.aborted || event.type !== "tool_result") show(event);
      if (event.type === "tool_requested") seen.waiting.push(event.call);
      if (event.type === "egress" && !event.allowed && isAllowable(event)) seen.blocked.add(event.host);
      if (deniesCall(event)) {
        const { call_id, tool, group, handler, reason, error } = event;
        seen.denials.push({ call_id, tool, group, handler, reason, error });
      }
    }
    const interaction = await interactions.result(run);
    this.previous = interaction;
    return { interaction, ...seen };
  }

  /** Those of the paths at which the sandbox has no regular file. */
  async missingFiles(paths: string[]): Promise<string[]> {
    if (paths.length === 0) return [];
    return this.runtime.environments.use(this.environment, async ({ lease: { sandbox } }) => {
      const entries = await Promise.all(paths.map((path) => sandbox.stat(path).catch(() => undefined)));
      return paths.filter((_, index) => entries[index]?.type !== "file");
    });
  }
}

async function lastRun(
  { interactions, environments }: Runtime,
  project: string,
  { root, name }: AgentFolder,
): Promise<InteractionRecord> {
  const fix = "Leave out --continue to start";
  const run = await interactions.latestFrom(project, root);
  if (!run) throw new BerthError("not_found", `${name} has no run to continue. ${fix} one.`);
  if (await environments.get(project, run.environmentId).catch(unlessMissing)) return run;
  throw new BerthError("not_found", `The files of the last run of ${name} were deleted. ${fix} afresh.`);
}
