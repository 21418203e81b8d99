import type { Row, Sheet } from "./rows.ts";

/** A test that could not run is an error, never a skip: CI systems show skips as green. */
export function junitXml({ title, rows }: Sheet): string {
  const failures = rows.filter(({ verdict }) => verdict === "failed").length;
  const errors = rows.filter(({ verdict }) => verdict === "error" || verdict === "stale").length;
  const counts = `name="${escaped(title)}" tests="${rows.length}" failures="${failures}" errors="${errors}"`;
  const cases = rows.map((row) => testCase(row, title)).join("");
  return `<?xml version="1.0" encoding="UTF-8"?>\n<testsuites ${counts}>\n  <testsuite ${counts}>\n${cases}  </testsuite>\n</testsuites>\n`;
}

function testCase({ name, verdict, note, details, milliseconds = 0 }: Row, title: string): string {
  const tag = verdict === "failed" ? "failure" : "error";
  const problem = `<${tag} type="${verdict}" message="${escaped(details[0] ?? "")}">${escaped(details.join("\n"))}</${tag}>`;
  const body = (verdict === "passed" ? "" : problem) + (note && `<system-out>${escaped(note)}</system-out>`);
  return `    <testcase classname="${escaped(title)}" name="${escaped(name)}" time="${milliseconds / 1000}">${body}</testcase>\n`;
}

/** XML has no way to write most control characters. */
function escaped(text: string): string {
  return text
    .replace(/(?![\n\t])[\p{Cc}\p{Cs}\ufffe\uffff]/gu, "")
    .replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
