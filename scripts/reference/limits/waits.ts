import * as hookRules from "../../../src/bundle/hooks/parse-rules.ts";
import * as connector from "../../../src/egress/connector.ts";
import * as proxyServer from "../../../src/egress/proxy-server.ts";
import * as expectations from "../../../src/evals/checks/expect.ts";
import * as mcpConnection from "../../../src/harness/mcp/connection.ts";
import * as codeExecution from "../../../src/harness/tools/code-execution.ts";
import * as askEngine from "../../../src/harness/web/ask-engine.ts";
import * as htmlToMarkdown from "../../../src/harness/web/html-to-markdown.ts";
import * as readPage from "../../../src/harness/web/read-page.ts";
import * as providerStream from "../../../src/models/provider-stream.ts";
import * as registryHttp from "../../../src/packages/oci/http.ts";
import * as trigger from "../../../src/protocol/trigger.ts";
import * as oauth from "../../../src/runtime/access/oauth-refresh.ts";
import * as sessions from "../../../src/runtime/access/sessions.ts";
import * as disks from "../../../src/runtime/environments/loose-disks.ts";
import * as interactions from "../../../src/runtime/runs/interactions.ts";
import * as setupScript from "../../../src/runtime/setup/script.ts";
import * as remoteSource from "../../../src/runtime/sources/remote-source.ts";
import * as sender from "../../../src/runtime/webhooks/webhook-sender.ts";
import * as listen from "../../../src/server/listen.ts";
import { adjustable, amount, duration, type Row, setting } from "./rows.ts";

export const waits: Row[] = [
  ["Time to send the headers", duration(listen.HEADERS_TIMEOUT_MS), 408],
  ["An idle connection between requests", duration(listen.IDLE_MS), "The connection is closed"],
  [
    "Silence while a request is sent or an answer is read",
    duration(listen.STALL_MS, "minutes"),
    "The connection is closed",
  ],
  ["Time of a run", setting("maxRunSeconds", "s"), "The run pauses"],
  [
    "Time to send a function result again after a dropped connection",
    duration(interactions.RETRY_GRACE_MS),
    "The run is cancelled",
  ],
  ["A wait between attempts at a model call", duration(providerStream.LONGEST_WAIT_MS, "minutes"), "The run fails"],
  ["Silence of a model", duration(providerStream.TIMING.silenceMs, "minutes"), "The call is tried again"],
  ["Age of a run", setting("runDays", "days"), "It is deleted"],
  [
    "Time to look up a source; to download it",
    `${duration(remoteSource.LOOKUP_TIMEOUT_MS)}; ${duration(remoteSource.DOWNLOAD_TIMEOUT_MS, "minutes")}`,
    400,
  ],
  ["Idle time of a sandbox", setting("sandboxIdleSeconds", "s"), "It stops; its files stay"],
  ["Idle time of an environment", setting("environmentDays", "days"), "Its files are deleted"],
  ["Idle time of a resumable upload", duration(disks.LOOSE_DISK_MS, "hours"), 404],
  ["Time for a Pod to start", setting("kubernetesStartSeconds", "s"), "The run fails"],
  [
    "Time for a handshake and first headers to the proxy",
    duration(proxyServer.HANDSHAKE_TIMEOUT_MS),
    "The connection is closed",
  ],
  [
    "Time to connect to an address; for its handshake",
    `${duration(connector.DIAL_TIMEOUT_MS)}; ${duration(connector.HANDSHAKE_TIMEOUT_MS)}`,
    "The request fails",
  ],
  ["Time for an OAuth token endpoint to answer", duration(oauth.TIMEOUT_MS), "The refresh fails"],
  [
    "Time of a command",
    adjustable(amount(codeExecution.DEFAULT_TIMEOUT_SECONDS, "s"), "The call's `timeout_seconds`"),
    "It is ended, with its children",
  ],
  ["Time of a setup script", amount(setupScript.SETUP_SECONDS, "s"), "The run fails"],
  ["Time to download a page", amount(readPage.TIMEOUT_SECONDS, "s"), "An error for that URL"],
  ["Time to convert a page", amount(htmlToMarkdown.LIMITS.seconds, "s"), "An error for that URL"],
  ["Time for a search engine to answer", amount(askEngine.TIMEOUT_SECONDS, "s"), "An error for that query"],
  [
    "Time to connect to an MCP server and list its tools",
    amount(mcpConnection.TIMEOUTS.connectSeconds, "s"),
    "The run fails",
  ],
  ["Time of an MCP call", amount(mcpConnection.TIMEOUTS.callSeconds, "s"), "The call fails"],
  [
    "Time of a hook's handler",
    adjustable(amount(hookRules.DEFAULT_TIMEOUT_SECONDS, "s"), "Its `timeout`"),
    "It has failed, which by default denies the call",
  ],
  [
    "Time of a trigger's run",
    adjustable(amount(trigger.DEFAULT_TIMEOUT_SECONDS, "s"), "Its `execution_timeout_seconds`"),
    "The run is ended",
  ],
  ["Time for a webhook's receiver to answer", duration(sender.RESPONSE_TIMEOUT_MS), "The delivery is tried again"],
  ["Time in which a delivery is tried again", duration(sender.GIVE_UP_MS, "hours"), "It is [given up](webhooks.md)"],
  [
    "Time of a request to a registry; silence in it",
    `${duration(registryHttp.REQUEST_MS, "minutes")}; ${duration(registryHttp.SILENCE_MS)}`,
    "Error",
  ],
  ["Time of a `setup` or `check` command in `berth test`", duration(expectations.CHECK_TIMEOUT_MS), "It has failed"],
  [
    "Age of a console's sign-in link; of its session",
    `${amount(sessions.LINK_MINUTES, "minutes")}; ${duration(sessions.SESSION_SECONDS * 1000, "days")}`,
    "Sign in again",
  ],
];
