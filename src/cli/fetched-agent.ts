import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";
import { type AgentFolder, loadAgentFolder } from "../bundle/agent-folder.ts";
import type { Manifest } from "../bundle/manifest.ts";
import { oneLine } from "../bundle/text.ts";
import { parseInternalHosts } from "../egress/internal-hosts.ts";
import { rulesOf } from "../egress/rules.ts";
import { checkLock } from "../packages/check-lock.ts";
import { type Ask, asksOf, readBlind } from "../packages/oci/asks.ts";
import { manifestText } from "../packages/oci/manifest-text.ts";
import { formatReference, isReference, parseReference } from "../packages/oci/reference.ts";
import { writePackage } from "../packages/write-package.ts";
import { BerthError } from "../protocol/errors.ts";
import { findingText } from "../runtime/bundles.ts";
import type { Settings } from "../settings/settings.ts";
import { isPulled, loadCheckedFolder } from "./checked-folder.ts";
import { shellWord } from "./process.ts";
import { warn } from "./progress.ts";
import { paint, plain, tell } from "./terminal.ts";

interface Runnable {
  agent: AgentFolder;
  /** For a fetched agent, without the internal hosts that it was not granted. */
  settings: Settings;
}

/** The agent in a folder or a registry. Somebody else's gets only what `grants` names. */
export async function loadRunnable(place: string, grants: string[], settings: Settings): Promise<Runnable> {
  if (isReference(place)) return fetchAgent(place, grants, settings);
  if (isPulled(place)) return loadWithGrants(place, grants, settings);
  return { agent: await loadCheckedFolder(place), settings };
}

async function fetchAgent(reference: string, grants: string[], settings: Settings): Promise<Runnable> {
  const { kind, digest, files } = await (await import("../packages/oci/pull.ts")).pullFiles(reference);
  const parsed = parseReference(reference);
  if (kind === "skill") {
    throw new BerthError("invalid_request", `${reference} is a skill. Give it to an agent with \`berth add\`.`);
  }
  const pinned = formatReference({ ...parsed, ref: digest });
  tell(paint("dim", `Fetched ${pinned}`));

  const scratch = mkdtempSync(join(tmpdir(), "berth-fetched-"));
  process.once("exit", () => rmSync(scratch, { recursive: true, force: true }));
  // The ignore rules of a repository around the temporary folder must not thin the agent out.
  mkdirSync(join(scratch, ".git"));
  const folder = join(scratch, posix.basename(parsed.name));
  await writePackage(folder, files);
  const loaded = await loadWithGrants(folder, grants, settings);
  // Runs are remembered by their root, so --continue goes on only with this very package.
  return { ...loaded, agent: { ...loaded.agent, root: pinned } };
}

async function loadWithGrants(folder: string, grants: string[], settings: Settings): Promise<Runnable> {
  const { egressHosts = [] } = settings;
  const internal = [...parseInternalHosts(egressHosts).keys()];
  const agent = await loadAgentFolder(folder, Object.fromEntries(grants.map((name) => [name, process.env[name]])));
  const blind = readBlind(manifestText(folder));
  // What the user wrote in a pulled folder's own .env was meant for this agent.
  const variables = blind.variables.filter((name) => !Object.hasOwn(agent.dotenv, name));
  const asks = [
    ...asksOf(blind.manifest, variables, internal).filter(({ name }) => !name.includes("${")),
    // A variable can fill in the name of a credential, so what counts is the manifest that will run.
    ...asksOf(agent.manifest, [], internal),
  ];
  showAsks(blind.manifest, asks);
  const missing = [...new Set(asks.map(({ name }) => name))].filter((name) => !grants.includes(name));
  if (missing.length > 0) {
    const flags = missing.map((name) => `--grant ${shellWord(name)}`).join(" ");
    const message = `A fetched agent gets nothing of yours until you grant it. If you trust this one, add: ${flags}`;
    throw new BerthError("permission_denied", oneLine(message));
  }

  const errors = agent.bundle.findings.filter(({ severity }) => severity === "error");
  if (errors.length > 0) throw new BerthError("invalid_request", errors.map(findingText).join("\n"));
  await checkLock(agent);
  for (const finding of agent.bundle.findings) warn(findingText(finding));
  const isGranted = (entry: string): boolean =>
    [...parseInternalHosts([entry]).keys()].some((host) => grants.includes(host));
  return { agent, settings: { ...settings, egressHosts: egressHosts.filter(isGranted) } };
}

export function showAsks({ environment }: Manifest, asks: Ask[]): void {
  const hosts = rulesOf(environment?.network).map(({ domain }) => (domain === "*" ? "the public internet" : domain));
  const lines = [
    ...(hosts.length > 0 ? [`network: ${hosts.join(", ")}`] : []),
    ...asks.map(({ kind, name, use }) => `${kind} ${name}${use ? `, ${use}` : ""}`),
  ];
  if (lines.length > 0) tell("It asks for:");
  for (const line of new Set(lines)) tell(`  ${plain(oneLine(line))}`);
}
