import type { Egress, EgressSession } from "../../egress/egress.ts";
import { isPublicHeader } from "../../egress/headers.ts";
import { type Target, targetOfUrl } from "../../egress/target.ts";
import type { McpConnection } from "../../harness/mcp/connection.ts";
import { type McpDeclaration, mcpTools } from "../../harness/mcp/tools.ts";
import type { Tool } from "../../harness/tool.ts";
import type { Network } from "../../protocol/environment.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Notice } from "../../protocol/events.ts";
import type { ToolDeclaration } from "../../protocol/tools.ts";
import type { Credentials } from "../access/credentials.ts";

export interface ConnectedServers {
  tools: Tool[];
  notices: Notice[];
  close(): Promise<void>;
}

export const MAX_SERVERS = 20;
const MODES = ["auto", "any", "validated", "none"];
/** The client sets these for each request. Configurations that were made for curl often hold them. */
const PROTOCOL_HEADER = /^(accept|content-type|last-event-id|mcp-(session-id|protocol-version|method|name))$/i;

/** Joins declared MCP servers to the project's credentials and to the proxy, which alone sees their secrets. */
export class McpServers {
  constructor(
    private readonly egress: Egress,
    private readonly credentials: Pick<Credentials, "checkUse" | "secret">,
  ) {}

  /** Refuses what could not work, without calling any server. */
  async check(project: string, declared: readonly ToolDeclaration[]): Promise<void> {
    const servers = serversIn(declared);
    if (servers.length > MAX_SERVERS) throw invalid(`tools has over ${MAX_SERVERS} MCP servers. Declare fewer.`);
    for (const server of servers) {
      try {
        if (servers.find(({ name }) => name === server.name) !== server) {
          throw invalid("another server has this name. Give each its own.");
        }
        await this.checkServer(project, server);
      } catch (error) {
        if (!(error instanceof BerthError)) throw error;
        // The proxy speaks of the rule that stands for the server.
        const problem = error.message.replace(/^network\.allowlist\[0\]: /, "").replace(/\btransform\b/, "headers");
        throw invalid(`MCP server "${server.name}": ${problem}`);
      }
    }
  }

  async connect(project: string, declared: readonly ToolDeclaration[], signal: AbortSignal): Promise<ConnectedServers> {
    const servers = serversIn(declared);
    if (servers.length === 0) return { tools: [], notices: [], close: async () => {} };
    // A stored agent may be older than the operator's settings.
    await this.check(project, declared);
    const { McpConnection } = await import("../../harness/mcp/connection.ts");

    const opened: { connection: McpConnection; session: EgressSession }[] = [];
    const close = async (): Promise<void> => {
      await Promise.all(opened.map(({ connection, session }) => connection.close().finally(() => session.close())));
    };
    const list = async (server: McpDeclaration) => {
      const session = this.egress.open({
        network: networkOf(server),
        placeholders: [],
        readSecret: (id) => this.credentials.secret(project, id),
        onDecision: () => {},
      });
      const connection = new McpConnection(server.name, new URL(server.url), session.fetch);
      opened.push({ connection, session });
      return { connection, listed: await connection.listTools(signal), allowed: server.allowed_tools };
    };
    try {
      const functions = declared.flatMap((tool) => (tool.type === "function" ? tool.name : []));
      return { ...mcpTools(await Promise.all(servers.map(list)), functions), close };
    } catch (error) {
      await close();
      throw error;
    }
  }

  private async checkServer(project: string, server: McpDeclaration): Promise<void> {
    const { credential, headers = {}, allowed_tools = [] } = server;
    const target = targetOf(server);
    this.egress.check(networkOf(server));
    if (credential) await this.credentials.checkUse(project, credential, "header");
    const hasSecrets = credential || Object.keys(headers).some((name) => !isPublicHeader(name));
    // The proxy would leave the secrets out in silence.
    if (hasSecrets && !this.egress.maySendSecrets(target)) {
      const fix = `Use such a url, or have the operator declare ${target.host} and its port in BERTH_EGRESS_HOSTS.`;
      throw invalid(`a credential or secret header is sent only over https:// on port 443. ${fix}`);
    }
    for (const entry of allowed_tools) {
      if (typeof entry === "string" || MODES.includes(entry.mode?.toLowerCase() ?? "auto")) continue;
      throw invalid(`allowed_tools has the mode ${JSON.stringify(entry.mode)}. Use one of: ${MODES.join(", ")}.`);
    }
  }
}

function serversIn(declared: readonly ToolDeclaration[]): McpDeclaration[] {
  return declared.filter((tool) => tool.type === "mcp_server");
}

/** Its errors never quote the URL, which may hold a key. */
function targetOf(server: McpDeclaration): Target {
  const url = URL.parse(server.url);
  const target = url && targetOfUrl(url);
  if (!target) throw invalid("url must start with https:// and name a host. Only Streamable HTTP is supported.");
  if (url.username || url.password) throw invalid("url holds a login. Move it to a credential or to headers.");
  return target;
}

/** A network of one host, so that secrets are added and masked as they are for a sandbox. */
function networkOf(server: McpDeclaration): Network {
  const headers = Object.entries(server.headers ?? {}).filter(([name]) => !PROTOCOL_HEADER.test(name));
  const { credential } = server;
  return { allowlist: [{ domain: targetOf(server).host, credential, transform: Object.fromEntries(headers) }] };
}

function invalid(message: string): BerthError {
  return new BerthError("invalid_request", message);
}
