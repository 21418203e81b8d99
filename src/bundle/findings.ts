import { BerthError } from "../protocol/errors.ts";
import type { BundleFile, Finding } from "./bundle.ts";
import { compareText } from "./text.ts";

export function warning(file: string, line: number, message: string): Finding {
  return { severity: "warning", file, line, message };
}

export function error(file: string, line: number, message: string): Finding {
  return { severity: "error", file, line, message };
}

export function bothPlaces(file: string, other: string): Finding {
  return error(file, 1, `There is also ${other}. Merge the two into one.`);
}

/** An error only for a file that a client supplied. What an agent left in its sandbox must not keep it from being saved. */
export function ifSupplied({ byAgent }: BundleFile, finding: Finding): Finding {
  return byAgent ? { ...finding, severity: "warning" } : finding;
}

export function sortFindings(findings: Finding[]): Finding[] {
  return findings.toSorted(
    (a, b) => compareText(a.file, b.file) || a.line - b.line || compareText(a.message, b.message),
  );
}

export function findingText({ file, line, message }: Finding): string {
  return `${file}:${line}: ${message}`;
}

export function refuseErrors(findings: Finding[]): void {
  const errors = findings.filter(({ severity }) => severity === "error");
  if (errors.length > 0) throw new BerthError("invalid_request", errors.map(findingText).join("\n"));
}
