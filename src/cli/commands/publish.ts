import { posix } from "node:path";
import type { AgentFolder } from "../../bundle/agent-folder.ts";
import type { Finding } from "../../bundle/bundle.ts";
import { warning } from "../../bundle/findings.ts";
import { lintHooks } from "../../bundle/hooks/lint-hooks.ts";
import { matchesHost, rulesOf } from "../../egress/rules.ts";
import { sortByPath } from "../../packages/content-hash.ts";
import { buildArtifact } from "../../packages/oci/artifact.ts";
import { collect } from "../../packages/oci/collect.ts";
import { prepare } from "../../packages/oci/prepare.ts";
import { push } from "../../packages/oci/push.ts";
import { formatReference, isReference, parseReference, tagOf } from "../../packages/oci/reference.ts";
import { digestOf } from "../../packages/oci/repository.ts";
import { BerthError } from "../../protocol/errors.ts";
import { ungrantedNeeds } from "../../runtime/runs/check-needs.ts";
import { EXIT } from "../exit-codes.ts";
import { plain, tell } from "../terminal.ts";

export async function publish(
  first: string | undefined,
  second: string | undefined,
  options: { dryRun?: boolean },
): Promise<number> {
  const [folder = ".", target] = second === undefined ? [undefined, first] : [first, second];
  if (!target || !isReference(target)) {
    throw new BerthError("invalid_request", "Say where to publish: berth publish [FOLDER] oci://HOST/NAME");
  }
  const { ref, ...repository } = parseReference(target);
  const id = formatReference(repository);
  const collected = await collect(folder);
  const more = collected.agent ? await ruleFindings(collected.agent) : [];
  const own = await prepare(collected, more, id);
  if (ref && ref !== tagOf(own.version)) {
    throw new BerthError("invalid_request", `The folder's version is ${own.version}, not ${ref}. Publish it to ${id}.`);
  }

  const { digest, isNew } = options.dryRun
    ? { digest: digestOf(buildArtifact(own).manifest), isNew: false }
    : await push(own, repository);
  if (options.dryRun) for (const { path } of sortByPath(own.files)) tell(`  ${plain(path)}`);
  const outcome = options.dryRun ? "Would publish" : isNew ? "Published" : "Already published, with this content:";
  tell(plain(`${outcome} the ${own.kind} ${formatReference({ ...repository, ref: tagOf(own.version) })}`));
  console.log(formatReference({ ...repository, ref: digest }));
  return EXIT.done;
}

/** Where the hooks and the skills' needs do not fit agent.yaml. */
async function ruleFindings({ bundle, files, manifest }: AgentFolder): Promise<Finding[]> {
  const needs = ungrantedNeeds(bundle, manifest).map(({ message }) => warning("agent.yaml", 1, message));
  if (!bundle.hooks) return needs;
  const tools = manifest.tools?.map(({ type }) => type);
  const findings = await lintHooks(bundle.hooks, {
    files,
    hasShell: tools?.includes("code_execution") ?? true,
    hasMcpServers: tools?.includes("mcp_server") ?? false,
    allowsHost: (host) => rulesOf(manifest.environment?.network).some(({ domain }) => matchesHost(domain, host)),
  });
  return [...needs, ...findings.map((finding) => ({ ...finding, file: posix.relative("/.agents", finding.file) }))];
}
