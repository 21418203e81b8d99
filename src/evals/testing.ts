/** `berth-agents/testing` is the engine of `berth test`, for use in vitest or any other runner. */

import { caseRow } from "./report/rows.ts";
import type { CaseResult } from "./result.ts";

export type { Model } from "../models/model.ts";
export { scriptedModel, type Turn } from "../models/scripted.ts";
export { type Comparison, compareVersions } from "./compare.ts";
export type { CaseInput } from "./format/case.ts";
export type { CaseResult, Report, Trial, Verdict } from "./result.ts";
export { Tester, type TestOptions, testAgent } from "./tester.ts";

/** Throws with the failures and the trace, unless the case passed. */
export function assertPassed(result: CaseResult): void {
  const { name, verdict, details } = caseRow(result);
  if (verdict !== "passed") throw new Error([`${name}: ${verdict}`, ...details].join("\n"));
}
