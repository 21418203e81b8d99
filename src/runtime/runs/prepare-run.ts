import { type Agent, isBaseAgent } from "../../protocol/agent.ts";
import { textOf } from "../../protocol/conversation.ts";
import type { EnvironmentRef } from "../../protocol/environment.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { RunEvent } from "../../protocol/events.ts";
import type { Input } from "../../protocol/input.ts";
import type { CreateInteraction } from "../../protocol/interaction.ts";
import type { InteractionRecord, StoredRequest } from "../../store/interaction-store.ts";
import type { Agents } from "../agents/agents.ts";
import { checkUri } from "../webhooks/check-uri.ts";
import type { RunParts } from "./execute-run.ts";
import { inheritedFrom } from "./follow-up.ts";
import { answerDigest, matchResults } from "./function-results.ts";
import { checkTools } from "./toolset.ts";

/** This agent runs from a folder on this machine, without being saved. */
export interface LocalAgent {
  folder: string;
  definition: Pick<Agent, "system_instruction" | "tools" | "agent_config">;
  /** Takes the place of the agent's setup script, for the rest of the conversation. */
  setup?: string;
}

/** A branch leaves its parent at this step, whose last event is `seq`. Its `model` wins even over a saved agent's. */
export interface BranchPoint {
  step: number;
  seq: number;
  model?: string;
}

export interface PreparedRun {
  request: StoredRequest;
  environmentId: string;
  title: string;
  input: RunEvent;
}

/** Refuses whatever can be refused before anything runs. The environment comes last, since it leaves something behind. */
export async function prepareRun(
  { settings, store, agents, environments, models, mcp }: RunParts & { agents: Agents },
  project: string,
  { input, ...given }: CreateInteraction,
  { parent, local, branch }: { parent?: InteractionRecord; local?: LocalAgent; branch?: BranchPoint },
): Promise<PreparedRun> {
  const results = await matchResults(store.events, parent, input.results);
  const asked = results && parent ? { ...inheritedFrom(parent), ...given } : given;
  const saved = local || isBaseAgent(asked.agent) ? undefined : await agents.get(project, asked.agent);
  const agent = local?.definition ?? saved?.definition;

  const tools = asked.tools ?? agent?.tools;
  await checkTools(mcp, project, tools);
  if (asked.store === false && tools?.some(({ type }) => type === "function")) {
    throw new BerthError("invalid_request", 'A function\'s result continues a stored run. Leave out "store": false.');
  }
  for (const uri of asked.webhook_config?.uris ?? []) checkUri(settings, uri);
  const model = models.resolve(branch?.model ?? agent?.agent_config?.model ?? asked.agent_config?.model);
  if (settings.maxDailyTokens && (await store.usage.today(project)) >= settings.maxDailyTokens) {
    const message = "The project has used its tokens for today (UTC). Wait, or raise BERTH_MAX_DAILY_TOKENS.";
    throw new BerthError("quota_exceeded", message);
  }
  const environment = await environments.resolve(
    project,
    environmentOf(asked.environment, saved?.definition),
    saved?.blueprint,
  );

  return {
    environmentId: environment.id,
    title: titleOf(input) ?? parent?.title ?? "",
    input: { type: "input", content: input.content, results },
    request: {
      ...asked,
      tools,
      setup: local && (local.setup ?? parent?.request.setup),
      branched_at_step: branch?.step,
      answer_digest: answerDigest(input),
      base_agent: isBaseAgent(asked.agent) ? asked.agent : saved?.definition.base_agent,
      agent_instruction: agent?.system_instruction,
      agent_config: { type: "antigravity", ...agent?.agent_config, ...asked.agent_config, model: model.name },
    },
  };
}

/** An agent that was created with a lasting sandbox runs there, unless the call names another. */
function environmentOf(asked: EnvironmentRef | undefined, agent: Agent | undefined): EnvironmentRef | undefined {
  const environment_id = agent?.environment_id;
  if (!environment_id) return asked;
  if (typeof asked === "object") return { environment_id, ...asked };
  return asked === undefined || asked === "remote" ? environment_id : asked;
}

function titleOf({ content }: Input): string | undefined {
  const start = textOf(content).trimStart().slice(0, 200);
  return (
    Buffer.from(start.replace(/[\s\p{Cc}]+/gu, " "))
      .toString()
      .trim() || undefined
  );
}
