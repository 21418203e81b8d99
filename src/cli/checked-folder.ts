import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { type AgentFiles, type AgentFolder, readAgentFiles, withVariables } from "../bundle/agent-folder.ts";
import type { Finding } from "../bundle/bundle.ts";
import { findingText } from "../bundle/findings.ts";
import { withStandIns } from "../bundle/stand-in-variables.ts";
import { shorten } from "../bundle/text.ts";
import { parseInternalHosts } from "../egress/internal-hosts.ts";
import { checkLock } from "../packages/check-lock.ts";
import { BerthError } from "../protocol/errors.ts";
import type { Settings } from "../settings/settings.ts";
import { Grants } from "./grants.ts";
import { warn } from "./progress.ts";
import { paint, plain, tell } from "./terminal.ts";

/** Marks a pulled folder. Like every .env file, it is never mounted or published, and no package can hold one. */
export const WITHHELD_FILE = ".env.withheld";

export interface Runnable {
  agent: AgentFolder;
  /** For an agent from a registry, without the internal hosts that it was not granted. */
  settings: Settings;
}

/**
 * An agent that is fit to run, and has been granted what it asks for. Its warnings are shown, and its errors thrown.
 * One that was fetched into `folder` is known by its `reference`.
 */
export async function loadCheckedFolder(
  folder: string,
  flags: string[],
  settings: Settings,
  reference?: string,
): Promise<Runnable> {
  const files = await readAgentFiles(folder);
  const texts = (findings: Finding[], severity: string): string[] =>
    findings
      .filter((finding) => finding.severity === severity)
      .map((finding) =>
        findingText(reference ? finding : { ...finding, file: relative(".", join(files.root, finding.file)) }),
      );

  const refuse = (errors: string[]): void => {
    if (errors.length > 0) throw new BerthError("invalid_request", errors.join("\n"));
  };
  // What a broken agent.yaml asks for cannot be shown truly, so the errors that no value causes come before any grant.
  const blind = new Set(texts(withStandIns(files).bundle.findings, "error"));
  const real = texts(withVariables(files, { ...process.env, ...files.dotenv }).bundle.findings, "error");
  refuse(real.filter((text) => blind.has(text)));

  const { egressHosts, dataDir } = settings;
  const hostsOf = (entries: string[]): string[] => [...parseInternalHosts(entries).keys()];
  const isFromRegistry = reference !== undefined || existsSync(join(files.root, WITHHELD_FILE));
  // Runs and grants are remembered by the root, so a reference holds them to this very package.
  const grants = new Grants({ ...files, root: reference ?? files.root }, flags, dataDir);
  const agent = await grants.agent(isFromRegistry ? hostsOf(egressHosts ?? []) : []);

  refuse(texts(agent.bundle.findings, "error"));
  await checkLock({ ...agent, root: files.root });
  for (const text of texts(agent.bundle.findings, "warning")) warn(text);
  for (const line of leftOutLines(files)) tell(paint("dim", plain(line)));
  const isOpen = (entry: string): boolean =>
    !isFromRegistry || hostsOf([entry]).some((host) => grants.allowsHost(host));
  return { agent, settings: { ...settings, egressHosts: egressHosts?.filter(isOpen) } };
}

export function leftOutLines({ besideAgent }: AgentFiles): string[] {
  if (besideAgent.length === 0) return [];
  const names = shorten(besideAgent.join(", "), 300);
  return [`Not mounted, since there is a .agents/ and the agent's files do not name them as /.agents/NAME: ${names}`];
}
