import { sortByPath } from "../../packages/content-hash.ts";
import { buildArtifact } from "../../packages/oci/artifact.ts";
import { collect } from "../../packages/oci/collect.ts";
import { prepare } from "../../packages/oci/prepare.ts";
import { push } from "../../packages/oci/push.ts";
import { formatReference, isReference, parseReference, tagOf } from "../../packages/oci/reference.ts";
import { digestOf } from "../../packages/oci/repository.ts";
import { BerthError } from "../../protocol/errors.ts";
import { leftOutLines } from "../checked-folder.ts";
import { showLeftOut, summarise } from "../left-out.ts";
import { ruleFindings } from "../rule-findings.ts";
import { plain, tell } from "../terminal.ts";

export async function publish(
  first: string | undefined,
  second: string | undefined,
  options: { dryRun?: boolean },
): Promise<void> {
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
  if (collected.agent) {
    for (const line of leftOutLines(collected.agent)) tell(plain(line));
    showLeftOut(summarise(collected.agent.leftOut));
  }

  const { digest, isNew } = options.dryRun
    ? { digest: digestOf(buildArtifact(own).manifest), isNew: false }
    : await push(own, repository);
  if (options.dryRun) for (const { path } of sortByPath(own.files)) tell(`  ${plain(path)}`);
  const outcome = options.dryRun ? "Would publish" : isNew ? "Published" : "Already published, with this content:";
  tell(plain(`${outcome} the ${own.kind} ${formatReference({ ...repository, ref: tagOf(own.version) })}`));
  console.log(formatReference({ ...repository, ref: digest }));
}
