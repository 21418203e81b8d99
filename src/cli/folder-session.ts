import type { AgentFolder } from "../bundle/agent-folder.ts";
import { collectInputs } from "../bundle/local-files.ts";
import { BerthError } from "../protocol/errors.ts";
import type { RunEvent } from "../protocol/events.ts";
import { CreateInteractionSchema, type Status } from "../protocol/interaction.ts";
import { validate } from "../protocol/validate.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Settings } from "../settings/settings.ts";
import type { EnvironmentRecord } from "../store/environment-store.ts";
import { loadRunnable } from "./fetched-agent.ts";
import { openLocalRuntime } from "./local-runtime.ts";
import { warn } from "./progress.ts";
import { paint, plain, tell } from "./terminal.ts";
import type { Turn } from "./turn.ts";

export interface SessionOptions {
  file?: string[];
  continue?: boolean;
  grant?: string[];
}

/** A conversation with the agent in a local folder, in one environment, with no server. */
export class FolderSession {
  private constructor(
    readonly runtime: Runtime,
    readonly environment: EnvironmentRecord,
    private readonly agent: AgentFolder,
    private previous: { id: string; status: Status } | undefined,
  ) {}

  static async open(folder: string, options: SessionOptions, given: Settings): Promise<FolderSession> {
    const { agent, settings } = await loadRunnable(folder, options.grant ?? [], given);
    const inputs = await collectInputs(options.file ?? [], ({ file, message }) => warn(`${file}: ${message}`));
    const runtime = await openLocalRuntime(settings, agent.dotenv);
    try {
      const model = runtime.models.resolve().name;
      const previous = options.continue
        ? await runtime.interactions.latestFrom(settings.project, agent.root)
        : undefined;
      if (options.continue && !previous) {
        throw new BerthError("not_found", `${agent.name} has no run to continue. Leave out --continue to start one.`);
      }
      const source = settings.replay ? `replaying ${settings.replay}: no model is called, the tools really run` : model;
      tell(`${paint("bold", plain(agent.name))} ${paint("dim", plain(`(${source})`))}`);

      const ref = previous?.environmentId ?? agent.manifest.environment;
      const environment = await runtime.environments.resolve(settings.project, ref);
      // Once an environment exists, its workspace belongs to the conversation.
      const isNew = !previous && !agent.manifest.environment?.environment_id;
      const own = agent.files.filter(({ path }) => !path.startsWith("/workspace/"));
      const starting = isNew ? agent.files.filter(({ path }) => path.startsWith("/workspace/")) : [];
      await runtime.environments.install(environment, own, [...starting, ...inputs]);
      return new FolderSession(runtime, environment, agent, previous);
    } catch (error) {
      await runtime.close();
      throw error;
    }
  }

  /** Whether the last turn, in this process or before it, stopped with work left to do. */
  get isPaused(): boolean {
    return this.previous?.status === "incomplete";
  }

  async ask(input: string, signal: AbortSignal, show: (event: RunEvent) => void): Promise<Turn> {
    const { interactions } = this.runtime;
    const { root, name, manifest } = this.agent;
    const request = validate(CreateInteractionSchema, {
      agent: name,
      input,
      // The rules in agent.yaml apply to every turn, so that an edit takes effect.
      environment: {
        environment_id: this.environment.id,
        network:
          manifest.environment?.network ??
          (manifest.environment?.environment_id ? undefined : { allowlist: [{ domain: "*" }] }),
      },
      previous_interaction_id: this.previous?.id,
    });
    const definition = { system_instruction: manifest.instructions, tools: manifest.tools };
    const run = await interactions.create(this.environment.project, request, { folder: root, definition });
    this.previous = run;
    interactions.cancelOnAbort(run, signal, "The run was cancelled from the terminal.");
    const seen: Omit<Turn, "interaction"> = { denials: [], waiting: [] };
    for await (const event of interactions.follow(run)) {
      // Whoever cancels a call need not be told that it failed.
      if (!signal.aborted || event.type !== "tool_result") show(event);
      if (event.type === "tool_requested") seen.waiting.push(event.call);
      if (event.type === "hook" && event.phase === "pre" && event.decision === "deny") {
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
    const open = await this.runtime.environments.open(this.environment);
    try {
      const sandbox = await open.sandbox;
      const entries = await Promise.all(paths.map((path) => sandbox.stat(path).catch(() => undefined)));
      return paths.filter((_, index) => entries[index]?.type !== "file");
    } finally {
      await open.release();
    }
  }
}
