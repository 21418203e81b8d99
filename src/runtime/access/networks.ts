import type { Egress } from "../../egress/egress.ts";
import { placeholderOf } from "../../egress/secrets.ts";
import { type EnvironmentConfig, rulesOf, variablesOf } from "../../protocol/environment.ts";
import type { EgressDecision } from "../../protocol/events.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import type { SandboxNetwork } from "../../sandbox/sandbox.ts";
import type { Credentials } from "./credentials.ts";

type NetworkConfig = Pick<EnvironmentConfig, "network" | "env">;

/** One set of rules, for a sandbox and for the requests that Berth makes on its behalf. */
export interface OpenNetwork {
  sandbox: SandboxNetwork;
  fetch: Fetch;
  close(): void;
}

/** Joins an environment's rules and variables to its project's credentials and to the proxy. */
export class Networks {
  constructor(
    private readonly egress: Egress,
    private readonly credentials: Credentials,
    /** What sandboxes trust besides the public roots. */
    private readonly certificates: () => Promise<string>,
  ) {}

  async check(project: string, config: NetworkConfig): Promise<void> {
    this.egress.check(config.network);
    for (const { credential } of rulesOf(config.network)) {
      if (credential !== undefined) await this.credentials.checkUse(project, credential, "header");
    }
    for (const id of placeholdersIn(config)) await this.credentials.checkUse(project, id, "variable");
  }

  open(project: string, config: NetworkConfig, onDecision: (decision: EgressDecision) => void = () => {}): OpenNetwork {
    const session = this.egress.open({
      network: config.network,
      placeholders: placeholdersIn(config),
      readSecret: (id) => this.credentials.secret(project, id),
      onDecision,
    });
    const own = Object.entries(variablesOf(config.env)).map(([name, variable]) => [
      name,
      "value" in variable ? variable.value : placeholderOf(variable.credential),
    ]);
    return {
      sandbox: {
        variables: { ...session.variables, ...Object.fromEntries(own) },
        certificates: this.certificates,
        endpoints: session.endpoints,
        accept: (connection, listener) => session.accept(connection, listener),
      },
      fetch: (url, init) => session.fetch(url, init),
      close: () => session.close(),
    };
  }
}

function placeholdersIn({ env }: NetworkConfig): string[] {
  return Object.values(variablesOf(env)).flatMap((variable) => ("credential" in variable ? [variable.credential] : []));
}
