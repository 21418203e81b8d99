import * as changes from "../../../src/bundle/changes.ts";
import * as locatedJson from "../../../src/bundle/hooks/located-json.ts";
import { LIMITS } from "../../../src/bundle/limits.ts";
import * as lockfile from "../../../src/bundle/lockfile.ts";
import * as manifestValues from "../../../src/bundle/manifest-values.ts";
import * as skill from "../../../src/bundle/parse-skill.ts";
import * as fileChecks from "../../../src/evals/checks/files.ts";
import * as rubric from "../../../src/evals/checks/rubric.ts";
import * as suite from "../../../src/evals/format/suite.ts";
import * as fakeWeb from "../../../src/evals/runtime/fake-web.ts";
import * as fixtures from "../../../src/evals/runtime/fixtures.ts";
import * as testRuntime from "../../../src/evals/runtime/test-runtime.ts";
import * as tester from "../../../src/evals/tester.ts";
import * as foreignPayload from "../../../src/harness/hooks/foreign-payload.ts";
import * as verdict from "../../../src/harness/hooks/verdict.ts";
import { PACKAGE_LIMITS } from "../../../src/packages/check-files.ts";
import * as catalogue from "../../../src/packages/index/catalogue.ts";
import * as registryHttp from "../../../src/packages/oci/http.ts";
import * as reference from "../../../src/packages/oci/reference.ts";
import * as registry from "../../../src/packages/oci/registry-session.ts";
import * as repository from "../../../src/packages/oci/repository.ts";
import * as resolve from "../../../src/packages/resolve.ts";
import { adjustable, amount, bytes, characters, levels, type Row, size } from "./rows.ts";

export const agentFolder: Row[] = [
  ["`AGENTS.md`", size(LIMITS.parsedFileBytes), "Error"],
  ["`agent.yaml`", size(LIMITS.parsedFileBytes), "Error"],
  ["`.env`", size(LIMITS.parsedFileBytes), "Error"],
  ["`SKILL.md`", size(LIMITS.parsedFileBytes), "The skill is skipped, with a warning"],
  ["Folders from `skills/` to a skill", LIMITS.skillDepth, "The skill is skipped, with a warning"],
  ["Skills", LIMITS.skills, "Error"],
  ["All `SKILL.md` files", size(LIMITS.allSkillsBytes), "Error"],
  ["A skill's description", characters(skill.MAX_DESCRIPTION), "A warning"],
  ["A skill's name", characters(skill.MAX_NAME), "A warning"],
  ["A skill's `compatibility`", characters(skill.MAX_COMPATIBILITY), "A warning"],
  [
    "Names and descriptions of skills in a request",
    characters(LIMITS.catalogueCharacters),
    "The longest are [shortened](agents.md)",
  ],
  ["Frontmatter", characters(LIMITS.frontmatterCharacters), "It is read as part of the body, with a warning"],
  ["YAML nesting", levels(LIMITS.yamlDepth), "Error; frontmatter is read as part of the body"],
  ["YAML aliases", LIMITS.yamlAliases, "The same"],
  ["YAML keys, values, signs and lines", LIMITS.yamlTokens, "Error"],
  ["Values in `agent.yaml`, with aliases expanded", manifestValues.MAX_VALUES, "Error"],
  ["Entries in the folder, or in one given to `--file`", LIMITS.folderEntries, "Error"],
  ["Depth of such a folder", levels(LIMITS.folderDepth), "Error"],
];

export const hooks: Row[] = [
  ["`hooks.json`", size(LIMITS.parsedFileBytes), "Error"],
  ["Nesting in `hooks.json`", levels(locatedJson.MAX_DEPTH), "Error"],
  ["Handlers", LIMITS.hookHandlers, "Error"],
  ["A matcher", characters(LIMITS.matcherCharacters), "Error"],
  ["A handler's command or URL", characters(LIMITS.hookCommandCharacters), "Error"],
  ["A handler's `timeout`", amount(LIMITS.hookSeconds, "s"), "Error"],
  ["Files that hooks use", LIMITS.hookFiles, "Error"],
  ["Size of those files", size(LIMITS.hookFileBytes), "Error"],
  ["A handler's answer", size(verdict.MAX_ANSWER_BYTES), "The handler has failed, which by default denies the call"],
  ["A file whose `content` a hook is sent", size(foreignPayload.MAX_CONTENT_BYTES), "The handler has failed"],
  ["The reason for a denial", characters(verdict.MAX_REASON_LENGTH), "Cut"],
];

export const packages: Row[] = [
  ["Files in a package", PACKAGE_LIMITS.files, "Error"],
  ["Size of a package", size(PACKAGE_LIMITS.bytes), "Error"],
  ["A path in a package", bytes(PACKAGE_LIMITS.pathBytes), "Error"],
  ["Depth of a package", levels(PACKAGE_LIMITS.depth), "Error"],
  ["`agents.lock`", size(lockfile.MAX_BYTES), "Error"],
  ["Skills in a resolution", LIMITS.skills, "Error"],
  ["Attempts to resolve them", resolve.MAX_ATTEMPTS, "Error"],
  ["An `oci://` reference", characters(reference.MAX_LENGTH), "Error"],
  ["A registry's manifest", size(repository.MAX_MANIFEST_BYTES), "Error"],
  ["Names in a registry's list of tags or packages", registry.MAX_NAMES, "Error"],
  ["Pages of that list", registry.MAX_PAGES, "Error"],
  ["One of those pages", size(registry.MAX_PAGE_BYTES), "Error"],
  ["Redirects of a request to a registry", registryHttp.MAX_REDIRECTS, "Error"],
  ["An index for `berth search`", size(catalogue.MAX_BYTES), "Error"],
  ["Changed lines of one file in a diff", changes.MAX_EDITS, "The change is listed without its lines"],
];

export const agentTests: Row[] = [
  ["A test file", size(LIMITS.parsedFileBytes), "Error"],
  ["A fixture", amount(fixtures.MAX_FIXTURE_MIB, "MiB"), "The case is an error"],
  ["A file whose text is checked", size(fileChecks.MAX_TEXT_BYTES), "The case is an error"],
  ["Entries in a folder that is checked", fileChecks.MAX_ENTRIES, "The case is an error"],
  [
    "Requests that `keeps_secret` searches",
    bytes(fakeWeb.MAX_KEPT_BYTES),
    "The case is an error, unless the secret was found",
  ],
  ["A file that a judge reads", characters(rubric.MAX_FILE_CHARACTERS), "Cut"],
  [
    "Rounds of function calls in a case",
    testRuntime.MAX_FUNCTION_ROUNDS,
    "The case stops, with the status `requires_action`",
  ],
  ["Generated inputs", suite.MAX_GENERATED_INPUTS, "Error"],
  ["Inputs that a model writes", suite.MAX_INPUTS_BY_MODEL, "Error"],
  ["Tokens of all cases", adjustable(tester.DEFAULTS.maxTokens, "`--max-tokens`"), "The remaining cases are errors"],
];
