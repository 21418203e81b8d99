import { join, relative } from "node:path";
import { type AgentFiles, type AgentFolder, readAgentFiles, withVariables } from "../../bundle/agent-folder.ts";
import type { Finding } from "../../bundle/bundle.ts";
import { skillCatalogue } from "../../bundle/catalogue.ts";
import { error, findingText, sortFindings } from "../../bundle/findings.ts";
import { LIMITS } from "../../bundle/limits.ts";
import { LOCK_NAME } from "../../bundle/lockfile.ts";
import { offeredSkills } from "../../bundle/offered-skills.ts";
import { withStandIns } from "../../bundle/stand-in-variables.ts";
import { checkLock } from "../../packages/check-lock.ts";
import { readBlind } from "../../packages/oci/asks.ts";
import { BerthError } from "../../protocol/errors.ts";
import { readSettings, type Variables } from "../../settings/settings.ts";
import { leftOutLines } from "../checked-folder.ts";
import { ruleFindings } from "../rule-findings.ts";
import { startFindings } from "../start-findings.ts";
import { printJson, printLines } from "../terminal.ts";

const CHARACTERS_PER_TOKEN = 4;

/** Prints what is wrong with an agent. Errors make it return 1; with `strict`, so do warnings. */
export async function lint(folder: string, options: { strict?: boolean; json?: boolean }): Promise<number> {
  const saved = await readAgentFiles(folder);
  const agent = withStandIns(saved);
  const { root, name, bundle, files } = agent;
  const all = sortFindings([...(await findingsWithoutValues(saved)), ...(await lockFindings(agent))]);
  const findings = all.map((finding) => ({ ...finding, file: relative(".", join(root, finding.file)) }));
  const errors = findings.filter(({ severity }) => severity === "error").length;
  const ok = (options.strict ? findings.length : errors) === 0;
  const { text, cut } = skillCatalogue(offeredSkills(bundle.skills));
  const tokens = Math.ceil(text.length / CHARACTERS_PER_TOKEN);

  if (options.json) {
    const skills = bundle.skills.map(({ name, description, folder }) => ({ name, description, folder }));
    const catalogue = { characters: text.length, budget: LIMITS.catalogueCharacters, estimated_tokens: tokens, cut };
    const hooks = bundle.hooks && { rules: bundle.hooks.rules.length, fixed: bundle.hooks.fixed };
    printJson({ ok, name, findings, skills, catalogue, hooks, files: files.map(({ path }) => path) });
  } else {
    const counts = [
      count(bundle.skills.length, "skill"),
      `${count(files.length, "file")} to mount`,
      count(errors, "error"),
      count(findings.length - errors, "warning"),
    ];
    const lines = [
      ...findings.map(({ file, line, severity, message }) => `${file}:${line}: ${severity}: ${message}`),
      `${name}: ${counts.join(", ")}`,
      `Skill catalogue: ${text.length} of ${LIMITS.catalogueCharacters} characters, about ${tokens} tokens in every request`,
      ...leftOutLines(agent),
    ];
    if (bundle.hooks) {
      const { rules, fixed } = bundle.hooks;
      lines.push(`Hooks: ${count(rules.length, "rule")}; fixed files: ${fixed.map(agent.onDisk).join(", ") || "none"}`);
    }
    printLines(lines);
  }
  return ok ? 0 : 1;
}

/** Checks the agent with its real variables. An error that changes with their values may quote one, and is withheld. */
async function findingsWithoutValues(saved: AgentFiles): Promise<Finding[]> {
  const settings = readSettings({}, process.env);
  const findingsOf = async (agent: AgentFolder): Promise<Finding[]> => [
    ...agent.bundle.findings,
    ...(await startFindings(agent, settings)),
    ...(await ruleFindings(agent, settings.egressCeiling)),
  ];
  const values: Variables = { ...process.env, ...saved.dotenv };
  const real = await findingsOf(withVariables(saved, values));
  const set = readBlind(saved.yaml).variables.filter((name) => Object.hasOwn(values, name));
  const mayQuote = ({ file }: Finding): boolean => file === saved.manifestFile;
  if (set.length === 0 || !real.some(mayQuote)) return real;

  // With no variables at all, the findings include those about the ones that are not set.
  const valueless = [...withVariables(saved, {}).bundle.findings, ...(await findingsOf(withStandIns(saved)))];
  const safe = new Set(valueless.map(findingText));
  return real.map((finding) => {
    if (!mayQuote(finding) || safe.has(findingText(finding))) return finding;
    const place = /^(network\.allowlist\[\d+\]|[a-z_.]+(?=: ))/.exec(finding.message)?.[0] ?? "A value";
    const message = `${place} is refused once ${set.join(", ")} ${set.length > 1 ? "are" : "is"} filled in. Lint prints no values; berth run says why.`;
    return { ...finding, message };
  });
}

async function lockFindings(agent: AgentFolder): Promise<Finding[]> {
  try {
    await checkLock(agent);
    return [];
  } catch (cause) {
    if (!(cause instanceof BerthError)) throw cause;
    return [
      error(agent.onDisk(`/.agents/${LOCK_NAME}`), 1, cause.message.replace(/:\n */, ": ").replace(/\n */g, ". ")),
    ];
  }
}

function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}
