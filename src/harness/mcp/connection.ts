import { setTimeout as sleep } from "node:timers/promises";
import { type CallToolResult, Client, type Tool as ListedTool, SdkHttpError } from "@modelcontextprotocol/client";
import manifest from "../../../package.json" with { type: "json" };
import { BerthError, messageOf } from "../../protocol/errors.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import { Transport } from "./transport.ts";

export interface Timeouts {
  /** This limit covers the handshake and the list of tools together. */
  connectSeconds: number;
  callSeconds: number;
}

export const TIMEOUTS: Timeouts = { connectSeconds: 30, callSeconds: 300 };
const GOODBYE_MS = 2000;
const MAX_CAUSE_LENGTH = 1000;

/** Connects to one MCP server for the length of a run. */
export class McpConnection {
  private session: { client: Client; transport: Transport } | undefined;

  constructor(
    readonly name: string,
    private readonly url: URL,
    private readonly fetch: Fetch,
    private readonly timeouts = TIMEOUTS,
  ) {}

  async listTools(signal: AbortSignal): Promise<ListedTool[]> {
    try {
      return await within(this.timeouts.connectSeconds, signal, async (options) => {
        const client = await this.client(options);
        return (await client.listTools(undefined, options)).tools;
      });
    } catch (error) {
      signal.throwIfAborted();
      const problem = `The MCP server "${this.name}" at ${this.url.host} cannot be used. ${causeOf(error)}`;
      throw new BerthError("failed_precondition", `${problem} ${fixFor(error)}`.trim());
    }
  }

  /** A call is sent once, whatever happens, because one that got no answer may still have acted. */
  async call(tool: ListedTool, args: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    // Given a definition, the client never tries again. Without an output schema, it runs none of the server's patterns.
    const toolDefinition = { ...tool, outputSchema: undefined };
    try {
      return await within(this.timeouts.callSeconds, signal, async (options) => {
        const client = await this.client(options);
        return client.callTool({ name: tool.name, arguments: args }, { ...options, toolDefinition });
      });
    } catch (error) {
      signal.throwIfAborted();
      // The server has forgotten the session, which many say with a 400. The next call starts another.
      if (error instanceof SdkHttpError && [400, 404].includes(error.status)) await this.close();
      const advice = "If it changes anything, check whether it took effect before you call it again.";
      throw new Error(`The call to the MCP server "${this.name}" failed. ${causeOf(error)} ${advice}`);
    }
  }

  async close(): Promise<void> {
    const { session } = this;
    this.session = undefined;
    const goodbye = session?.transport.terminateSession().catch(() => {});
    await Promise.race([goodbye, sleep(GOODBYE_MS, undefined, { ref: false })]);
    await session?.client.close().catch(() => {});
  }

  private async client(options: Limits): Promise<Client> {
    if (this.session) return this.session.client;
    const client = new Client(
      { name: "berth", version: manifest.version },
      { versionNegotiation: { mode: "auto" }, inputRequired: { autoFulfill: false }, logger: {} },
    );
    const transport = new Transport(this.url, this.fetch);
    // Not every step of the handshake heeds the signal.
    const hangUp = (): void => void transport.close();
    options.signal.addEventListener("abort", hangUp);
    await client.connect(transport, options).finally(() => options.signal.removeEventListener("abort", hangUp));
    this.session = { client, transport };
    return client;
  }
}

interface Limits {
  signal: AbortSignal;
  timeout: number;
}

async function within<T>(seconds: number, signal: AbortSignal, work: (limits: Limits) => Promise<T>): Promise<T> {
  signal.throwIfAborted();
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), seconds * 1000);
  try {
    // The client's own limit is for one request, and is set out of the way.
    return await work({ signal: AbortSignal.any([signal, deadline.signal]), timeout: seconds * 2000 });
  } catch (error) {
    throw deadline.signal.aborted ? new Error(`No answer came within ${seconds} seconds.`) : error;
  } finally {
    clearTimeout(timer);
  }
}

/** Finds the network's own refusal or failure, which the client wraps. */
function networkError(error: unknown): BerthError | undefined {
  if (error instanceof BerthError) return error;
  const { cause, data } = Object(error);
  return cause || data?.cause ? networkError(cause ?? data.cause) : undefined;
}

function causeOf(error: unknown): string {
  const text =
    error instanceof SdkHttpError
      ? `It answered HTTP ${error.status}: ${error.message.replace("Error POSTing to endpoint: ", "")}`
      : messageOf(networkError(error) ?? error);
  return text
    .slice(0, MAX_CAUSE_LENGTH)
    .replace(/\s+/g, " ")
    .replace(/[ .:]*$/, ".");
}

function fixFor(error: unknown): string {
  if (networkError(error)) return "";
  const isRefused = error instanceof SdkHttpError && [401, 403].includes(error.status);
  return isRefused ? "Check its credential and headers." : "Check that its url is a Streamable HTTP endpoint.";
}
