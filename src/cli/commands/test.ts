import { mkdir, writeFile } from "node:fs/promises";
import { dirname, relative } from "node:path";
import { loadWithStandIns } from "../../bundle/stand-in-variables.ts";
import { compareVersions } from "../../evals/compare.ts";
import { loadSuite } from "../../evals/format/load-suite.ts";
import { saveCounterexamples } from "../../evals/generate/save-case.ts";
import { junitXml } from "../../evals/report/junit.ts";
import { markdownSummary } from "../../evals/report/markdown.ts";
import { caseRow, comparisonSheet, type Row, type Sheet, sheetOf, WORDS } from "../../evals/report/rows.ts";
import type { Verdict } from "../../evals/result.ts";
import { type TestOptions, testAgent } from "../../evals/tester.ts";
import { configuredModels } from "../../runtime/wiring/models.ts";
import type { Settings } from "../../settings/settings.ts";
import { agentAt } from "../agent-at.ts";
import { EXIT } from "../exit-codes.ts";
import { stopSignal } from "../process.ts";
import { providerVariables } from "../provider-variables.ts";
import { paint, plain, printJson, tell } from "../terminal.ts";

interface Flags
  extends Pick<TestOptions, "runs" | "threshold" | "seed" | "only" | "shrinkRuns" | "maxTokens" | "jobs"> {
  record?: boolean;
  replay?: boolean;
  judge?: string;
  against?: string;
  save?: boolean;
  json?: boolean;
  junit?: string;
  markdown?: string;
}

const COLOURS = { passed: "green", failed: "red", stale: "yellow", error: "yellow" } as const;

export async function test(folder: string, flags: Flags, settings: Settings): Promise<number> {
  const signal = stopSignal();
  const variables = await providerVariables((await loadWithStandIns(folder, {})).dotenv);
  const judge =
    flags.judge && !flags.replay
      ? (await configuredModels({ ...settings, model: flags.judge, replay: undefined }, variables)).resolve()
      : undefined;
  const mode = flags.replay ? "replay" : flags.record ? "record" : "live";
  const options: TestOptions = { ...flags, mode, judge, settings, variables, signal };
  try {
    const { result, sheet } = await (flags.against
      ? compared(flags.against, folder, options, settings.cacheDir)
      : tested(folder, options, flags));
    tell(`\n${paint("bold", plain(sheet.title))}: ${plain(sheet.conclusion)}`);
    if (flags.json) printJson(result);
    if (flags.junit) await save(flags.junit, junitXml(sheet));
    if (flags.markdown) await save(flags.markdown, markdownSummary(sheet));
    return { passed: EXIT.done, failed: EXIT.failed, stale: EXIT.couldNotRun, error: EXIT.couldNotRun }[result.verdict];
  } catch (error) {
    if (signal.aborted) return EXIT.cancelled;
    throw error;
  }
}

type Outcome = { result: { verdict: Verdict }; sheet: Sheet };

async function tested(folder: string, options: TestOptions, flags: Flags): Promise<Outcome> {
  const report = await testAgent(folder, {
    ...options,
    onCase: (result) => showRow(caseRow(result)),
    onProgress: (text) => tell(paint("dim", plain(text))),
  });
  const sheet = sheetOf(report);
  sheet.rows.slice(report.cases.length).forEach(showRow);
  if (flags.save) {
    const paths = await saveCounterexamples(report, (await loadSuite(folder)).folder);
    for (const path of paths) tell(`${paint("green", "saved")} ${plain(relative(".", path))}`);
  } else if (report.generated?.invariants.some(({ counterexample }) => counterexample)) {
    tell(`To keep such an input as a case, add: --seed ${report.generated.seed} --save`);
  }
  return { result: report, sheet };
}

async function compared(ref: string, folder: string, options: TestOptions, cacheDir: string): Promise<Outcome> {
  const earlier = await agentAt(ref, folder, cacheDir);
  tell(paint("dim", plain(`Running the cases of ${ref} on both versions.`)));
  const comparison = await compareVersions(earlier.folder, folder, options).finally(earlier.remove);
  const sheet = comparisonSheet(comparison);
  sheet.rows.forEach(showRow);
  return { result: comparison, sheet };
}

function showRow({ name, verdict, note, details }: Row): void {
  tell(`${paint(COLOURS[verdict], WORDS[verdict].padEnd(6))} ${plain(name)}${note && paint("dim", `  ${note}`)}`);
  for (const line of details) tell(plain(line).replace(/^/gm, "       "));
}

async function save(path: string, text: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, text);
}
