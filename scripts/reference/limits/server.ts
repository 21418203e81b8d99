import { maxHeaderSize } from "node:http";
import * as filePreview from "../../../console/environments/file-preview.tsx";
import * as markdown from "../../../console/ui/markdown.tsx";
import * as compactor from "../../../src/harness/compaction/compactor.ts";
import * as summarise from "../../../src/harness/compaction/summarise.ts";
import * as repetition from "../../../src/harness/repetition.ts";
import * as modelFailure from "../../../src/models/failure.ts";
import * as agent from "../../../src/protocol/agent.ts";
import * as credential from "../../../src/protocol/credential.ts";
import * as environment from "../../../src/protocol/environment.ts";
import * as interaction from "../../../src/protocol/interaction.ts";
import * as paging from "../../../src/protocol/paging.ts";
import * as runSummary from "../../../src/protocol/run-summary.ts";
import * as toolDeclarations from "../../../src/protocol/tools.ts";
import * as trigger from "../../../src/protocol/trigger.ts";
import * as webhook from "../../../src/protocol/webhook.ts";
import * as savedAgents from "../../../src/runtime/agents/agents.ts";
import * as recovery from "../../../src/runtime/runs/recovery.ts";
import * as transitions from "../../../src/runtime/triggers/transitions.ts";
import * as webhooks from "../../../src/runtime/webhooks/webhooks.ts";
import * as signIn from "../../../src/server/console/sign-in.ts";
import * as jsonBody from "../../../src/server/json-body.ts";
import * as runRoutes from "../../../src/server/routes/runs.ts";
import * as triggerRoutes from "../../../src/server/routes/triggers.ts";
import * as jobs from "../../../src/store/jobs.ts";
import * as triggerStore from "../../../src/store/trigger-store.ts";
import { adjustable, amount, bytes, characters, levels, type Row, same, setting, size } from "./rows.ts";

export const requests: Row[] = [
  ["JSON body", amount(jsonBody.MAX_BODY_MB, "MiB"), 413],
  ["JSON nesting", levels(jsonBody.MAX_NESTING), 400],
  ["JSON values", jsonBody.MAX_VALUES, 413],
  ["Request line and headers", adjustable(size(maxHeaderSize), "Node's `--max-http-header-size`"), 431],
  ["`page_size`", paging.MAX_PAGE_SIZE, "A page of that size, and a token for the next"],
  ["Id of an agent or template", characters(agent.MAX_ID_LENGTH), 400],
  ["A label's key or value", characters(interaction.MAX_LABEL_LENGTH), 400],
  ["A function's name", characters(toolDeclarations.MAX_FUNCTION_NAME_LENGTH), 400],
  ["`env`, as JSON", bytes(environment.MAX_VARIABLES_BYTES), 400],
  ["Search in the list of runs", characters(runSummary.MAX_SEARCH_LENGTH), 400],
  ["Days of usage", runRoutes.MAX_USAGE_DAYS, 400],
  ["Saved agents in a project", setting("maxAgents"), 400],
  ["Versions of an agent", savedAgents.KEPT_VERSIONS, "The oldest is dropped"],
  ["A credential's id", characters(credential.MAX_ID_LENGTH), 400],
  ["A bearer token", characters(credential.MAX_HEADER_LENGTH), 400],
  ["Any other secret", characters(credential.MAX_SECRET_LENGTH), 400],
  ["A sign-in to the console", amount(signIn.MAX_SIGN_IN_KIB, "KiB"), 413],
];

export const runs: Row[] = [
  ["Runs under way", setting("maxRuns"), "The run waits"],
  ["Runs that wait", setting("maxQueuedRuns"), 429],
  ["Tokens of a run", setting("maxTotalTokens"), "The run [pauses](runs.md#budgets)"],
  ["Tokens of a project in a day", setting("maxDailyTokens"), "Runs pause, and new ones get a 429"],
  [
    "A request to the model",
    setting("compactAt", "tokens", compactor.DEFAULT_THRESHOLD),
    "The history is [compacted](runs.md#compaction)",
  ],
  ["The same calls with the same results", amount(repetition.PAUSE_AT, "times"), "The run pauses"],
  ["Attempts at a model call", modelFailure.ATTEMPTS.passing, "The run fails"],
  ["Attempts at a summary", summarise.SUMMARY_ATTEMPTS, "The run pauses"],
  [
    "Starts of a run that makes no progress, as Berth restarts",
    recovery.MAX_FRUITLESS_RESUMES,
    "The run ends as interrupted",
  ],
];

export const triggersAndWebhooks: Row[] = [
  // No constant holds this: a schedule has five fields, and the finest is the minute.
  ["Times that a trigger fires in a minute", 1, "A schedule with seconds is a 400"],
  ["A trigger's `schedule`", characters(trigger.MAX_SCHEDULE_LENGTH), 400],
  ["Name of a trigger or webhook", characters(same(trigger.MAX_NAME_LENGTH, webhook.MAX_NAME_LENGTH)), 400],
  ["`execution_timeout_seconds`", trigger.MAX_TIMEOUT_SECONDS, 400],
  [
    "A trigger's failures in a row",
    adjustable(trigger.DEFAULT_MAX_FAILURES, "Its `max_consecutive_failures`"),
    "It stops until it is resumed",
  ],
  ["Missed times that are listed", transitions.MAX_LISTED_MISSES, "The last entry stands for the rest"],
  ["Upcoming times that are asked for", triggerRoutes.MAX_UPCOMING_TIMES, 400],
  ["A trigger's executions", triggerStore.KEPT_EXECUTIONS, "The oldest is dropped"],
  ["Webhooks in a project", webhooks.MAX_WEBHOOKS, 400],
  ["A webhook's URI", characters(webhook.MAX_URI_LENGTH), 400],
  ["A webhook's `subscribed_events`", webhook.MAX_SUBSCRIBED_EVENTS, 400],
  ["A webhook's live secrets", webhooks.MAX_LIVE_SECRETS, 400],
  ["`uris` of a run", webhook.MAX_URIS, 400],
  ["`user_metadata`, as JSON", characters(webhook.MAX_METADATA_LENGTH), 400],
  ["Receivers that are served at once", jobs.MAX_ACTIVE, "More wait"],
];

export const webConsole: Row[] = [
  ["A file's preview", amount(filePreview.MAX_TEXT_BYTES / 1000, "kB"), "Its start is shown"],
  ["Markdown", characters(markdown.MAX_LENGTH), "It is shown as text"],
  ["Inline marks in it", markdown.MAX_MARKS, "The same"],
  ["Nesting in it", levels(markdown.MAX_NESTING), "The same"],
];
