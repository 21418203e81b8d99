import { parseEnv } from "node:util";
import type { Finding } from "./bundle.ts";
import { warning } from "./findings.ts";

/** An assignment, whose quoted value may span lines, or else any one line. */
const STATEMENT = /[^\S\n]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*((?:"[^"]*"|'[^']*'|`[^`]*`)?.*)\n?|[^\n]*\n?/g;

/** Node 20 joins a stray or indented line to the next name, losing that variable, so it is given one at a time. */
export function parseDotenv(file: string, text: string): { values: Record<string, string>; findings: Finding[] } {
  const values: Record<string, string> = {};
  const findings: Finding[] = [];
  let line = 1;
  for (const [statement, name, value = ""] of text.matchAll(STATEMENT)) {
    if (name) Object.assign(values, parseEnv(`${name}=${value.trim()}\n`));
    else if (/^\s*[^\s#]/.test(statement))
      findings.push(warning(file, line, "This line was skipped. Write NAME=value."));
    line += statement.split("\n").length - 1;
  }
  return { values, findings };
}
