import { type AgentFiles, type AgentFolder, withVariables } from "../bundle/agent-folder.ts";
import type { Manifest } from "../bundle/manifest.ts";
import type { Variables } from "../bundle/manifest-values.ts";
import { oneLine } from "../bundle/text.ts";
import { type Ask, asksOf, readBlind } from "../packages/oci/asks.ts";
import { rulesOf } from "../protocol/environment.ts";
import { BerthError } from "../protocol/errors.ts";
import { confirm } from "./confirm.ts";
import { GrantStore } from "./grant-store.ts";
import { shellWord } from "./process.ts";
import { plain, tell } from "./terminal.ts";

/** Decides what of the user's one agent gets: what `--grant` names, and what the user has agreed to at a terminal. */
export class Grants {
  private readonly store: GrantStore;
  private readonly given: Ask[] = [];

  constructor(
    private readonly files: AgentFiles,
    private readonly flags: string[],
    dataDir: string,
  ) {
    this.store = new GrantStore(dataDir);
  }

  /** The agent with all that it asks for, or an error. Of the `internalHosts`, those that it names need a grant too. */
  async agent(internalHosts: string[] = []): Promise<AgentFolder> {
    const agent = withVariables(this.files, await this.variables(() => true, internalHosts));
    // A variable can fill in the name of a credential, so the manifest that will run is checked as well.
    const isNew = (ask: Ask): boolean => !this.given.some(({ kind, name }) => kind === ask.kind && name === ask.name);
    await this.require(agent.manifest, asksOf(agent.manifest, [], internalHosts).filter(isNew));
    return agent;
  }

  /** The values of agent.yaml's variables. None of the user's is read, or shown, until the `needed` asks are granted. */
  async variables(needed: (ask: Ask) => boolean, internalHosts: string[] = []): Promise<Variables> {
    const { yaml, dotenv, linked } = this.files;
    const own = Object.fromEntries(Object.entries(dotenv).filter(([name]) => !linked.has(name)));
    const { manifest, variables } = readBlind(yaml, own);
    const asks = asksOf(manifest, variables, internalHosts)
      .filter((ask) => needed(ask) && !ask.name.includes("${"))
      .map((ask) =>
        ask.kind === "variable" && linked.has(ask.name)
          ? { ...ask, use: `from ${linked.get(ask.name)}, ${ask.use}` }
          : ask,
      );
    await this.require(manifest, asks);
    return { ...Object.fromEntries(variables.map((name) => [name, process.env[name]])), ...dotenv };
  }

  allowsHost(host: string): boolean {
    return this.isGranted({ kind: "internal host", name: host });
  }

  private isGranted(ask: Ask): boolean {
    return this.flags.includes(ask.name) || this.store.has({ ...ask, folder: this.files.root });
  }

  private async require(manifest: Manifest, asks: Ask[]): Promise<void> {
    const missing = asks.filter((ask) => !this.isGranted(ask));
    if (missing.length > 0) {
      showAsks(manifest, missing);
      await this.confirm(missing);
      for (const ask of missing) await this.store.add({ ...ask, folder: this.files.root });
      tell(plain(`Granted. To withdraw it: berth grants rm ${shellWord(this.files.root)}`));
    }
    this.given.push(...asks);
  }

  private async confirm(asks: Ask[]): Promise<void> {
    if (!process.stdin.isTTY || !process.stderr.isTTY) {
      const flags = [...new Set(asks.map(({ name }) => `--grant ${shellWord(name)}`))].join(" ");
      const message = `An agent gets nothing of yours until you grant it. If you trust this one, add: ${flags}`;
      throw new BerthError("permission_denied", oneLine(message));
    }
    if (await confirm(plain(oneLine(`Grant these to ${this.files.root}, now and from now on?`)))) return;
    throw new BerthError(
      "permission_denied",
      "Nothing was granted. To give the agent other values, put them in its own .env.",
    );
  }
}

export function showAsks({ environment }: Manifest, asks: Ask[]): void {
  const hosts = rulesOf(environment?.network).map(({ domain }) => (domain === "*" ? "the public internet" : domain));
  const lines = [
    ...(hosts.length > 0 ? [`network: ${hosts.join(", ")}`] : []),
    ...asks.map(({ kind, name, use }) => `${kind} ${name}${use ? `, ${use}` : ""}`),
  ];
  if (lines.length > 0) tell("The agent asks for:");
  for (const line of new Set(lines)) tell(`  ${plain(oneLine(line))}`);
}
