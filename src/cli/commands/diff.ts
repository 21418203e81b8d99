import { loadAgentFolder, readAgentFiles } from "../../bundle/agent-folder.ts";
import { changesBetween } from "../../bundle/changes.ts";
import { findingText } from "../../bundle/findings.ts";
import { asBundleFile } from "../../bundle/local-file.ts";
import { loadWithStandIns } from "../../bundle/stand-in-variables.ts";
import { summaryOf } from "../../bundle/summary.ts";
import { checkInstalled } from "../../packages/check-lock.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { AgentSummary } from "../../protocol/summary.ts";
import type { Settings, Variables } from "../../settings/settings.ts";
import { agentAt, isAgentFolder } from "../agent-at.ts";
import { Api, path } from "../api.ts";
import { printChanges } from "../changes.ts";
import { EXIT } from "../exit-codes.ts";
import { Grants } from "../grants.ts";
import { plain, printJson, tell } from "../terminal.ts";

interface DiffOptions {
  folder?: string;
  grant?: string[];
  check?: boolean;
  json?: boolean;
}

export async function diff(
  from: string,
  to: string | undefined,
  options: DiffOptions,
  settings: Settings,
): Promise<number> {
  // A folder that is named alone is compared with the current one, and not with itself.
  const home = options.folder ?? (to ? [to, from] : []).find((name) => name && isAgentFolder(name)) ?? ".";
  // A deployed agent has its variables filled in. Otherwise they stay names, so that no file can have a secret printed.
  const names = [from, to ?? home];
  const isFilled =
    names.filter((name) => name.startsWith("deployed:")).length === 1 &&
    !names.some((name) => name.startsWith("oci://"));
  const variables = isFilled ? await grantedVariables(home, options.grant ?? [], settings) : {};
  const read = (name: string): Promise<AgentSummary> => summaryAt(name, home, variables, settings);
  const [before, after] = [await read(from), await read(to ?? home)];
  const changes = changesBetween(before, after);

  if (options.json) printJson({ from: before.digest, to: after.digest, changes });
  else {
    tell(plain(`--- ${from}  ${before.digest}\n+++ ${to ?? home}  ${after.digest}`));
    printChanges(changes);
    if (changes.length === 0) tell("No changes.");
  }
  return options.check && changes.some(({ needs_review }) => needs_review) ? EXIT.failed : EXIT.done;
}

async function summaryAt(name: string, home: string, variables: Variables, settings: Settings): Promise<AgentSummary> {
  const [, id, version] = /^deployed:([^@]+)(?:@(\d+))?$/.exec(name) ?? [];
  if (id) {
    const api = await Api.open(settings);
    const route = path`/berth/v1/agents/${id}/summary` + (version ? `?version=${version}` : "");
    return api.call<AgentSummary>("GET", route).finally(api.close);
  }
  const copy = await agentAt(name, home, settings.cacheDir);
  // What a changed lock brings in would otherwise go unseen.
  if (copy.folder === name) checkInstalled(await loadAgentFolder(name, {}));
  return summaryOfFolder(name, copy.folder, variables).finally(copy.remove);
}

async function summaryOfFolder(name: string, folder: string, variables: Variables): Promise<AgentSummary> {
  const { bundle, files, manifest } = await loadWithStandIns(folder, variables);
  const error = bundle.findings.find(({ severity }) => severity === "error");
  if (error) throw new BerthError("invalid_request", `In ${name}, ${findingText(error)}`);
  return summaryOf(files.map(asBundleFile), manifest);
}

/** A diff may print the values. Credentials are only named in it, and need no grant. */
async function grantedVariables(folder: string, flags: string[], { dataDir }: Settings): Promise<Variables> {
  if (!isAgentFolder(folder)) return {};
  return new Grants(await readAgentFiles(folder), flags, dataDir).variables(({ kind }) => kind === "variable");
}
