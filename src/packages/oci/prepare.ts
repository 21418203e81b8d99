import { posix, relative } from "node:path";
import type { Finding } from "../../bundle/bundle.ts";
import { sortFindings } from "../../bundle/findings.ts";
import { oneLine } from "../../bundle/text.ts";
import { BerthError } from "../../protocol/errors.ts";
import { checkPackageFiles } from "../check-files.ts";
import { isPath } from "../requirement.ts";
import { SkillFiles, toSemver } from "../skill-files.ts";
import { layoutProblem, type Package } from "./artifact.ts";
import type { Collected } from "./collect.ts";
import { describe } from "./describe.ts";
import { findSecrets } from "./find-secrets.ts";
import { isVersion } from "./releases.ts";

/** The package, if it is fit to publish. Any finding at all refuses it, those in `more` too. */
export async function prepare(collected: Collected, more: Finding[], id: string): Promise<Package> {
  const { kind, files, dotenv, onDisk } = collected;
  const refuse = (reason: string): never => {
    throw new BerthError("invalid_request", `Nothing was published: ${reason}`);
  };
  const check = (findings: Finding[]): void => {
    const lines = sortFindings(findings).map(({ file, line, message }) =>
      oneLine(`${relative(".", onDisk(file))}:${line}: ${message}`),
    );
    if (lines.length > 0) refuse(["mend these first.", ...lines].join("\n"));
  };

  checkPackageFiles(files);
  // The name of the folder differs between machines, so it is never the package's.
  const { name, description, license, bundle, summary, ...own } = await describe(kind, files, posix.basename(id));
  // Secrets come first, since another finding might quote one.
  check(findSecrets(files, dotenv));
  check([...collected.findings, ...more, ...(kind === "skill" ? bundle.findings : [])]);
  const problem = layoutProblem(kind, files);
  if (problem) refuse(`the ${kind} cannot be a package, since ${problem}.`);

  const main = kind === "skill" ? "SKILL.md" : "AGENTS.md";
  if (!own.version) refuse(`${name} has no version. Add \`version: 0.1.0\` to the frontmatter of ${main}.`);
  const version =
    (own.version && isVersion(own.version) ? own.version : toSemver(own.version)) ??
    refuse(`the version ${JSON.stringify(own.version)} in ${main} is not semver. Write one such as 1.2.0.`);

  if (kind === "skill") {
    const local = bundle.skills
      .flatMap(({ requires = [] }) => requires)
      .find(({ from }) => isPath(from) || /^(git\+)?file:/i.test(from));
    if (local) refuse(`it requires ${local.name} by a local path, which its users lack. Give an oci:// or git URL.`);
    // Whatever `berth add` would refuse in it is refused now, while the version can still be mended.
    new SkillFiles(id, files).requirements({ label: main, location: { kind: "oci", id } });
  }
  return { kind, name, version, description, license, files, ...(kind === "agent" && { agentDigest: summary.digest }) };
}
