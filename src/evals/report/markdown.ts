import { type Sheet, WORDS } from "./rows.ts";

const MARKS = { passed: "✅", failed: "❌", stale: "⚠️", error: "⚠️" };

/** All that came from a file, a model or a sandbox is set as code, so a pull request mentions and loads nothing. */
export function markdownSummary({ title, rows, conclusion }: Sheet): string {
  const table = rows.map(
    ({ name, verdict, note }) =>
      `| ${MARKS[verdict]} ${WORDS[verdict]} | ${code(name).replaceAll("|", "\\|")} | ${note} |`,
  );
  const sections = rows
    .filter(({ details }) => details.length > 0)
    .map(({ name, details }) => `#### ${code(name)}\n\n${fenced(details.join("\n"))}\n`);
  return [
    `### ${code(title)}\n`,
    `${fenced(conclusion)}\n`,
    "| Result | Test | |\n| --- | --- | --- |",
    ...table,
    "",
    ...sections,
  ].join("\n");
}

function code(text: string): string {
  return `\`${text.replace(/[\s\p{Cc}]+/gu, " ").replace(/[`\\]/g, "'")}\``;
}

function fenced(text: string): string {
  const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length + 1), 3));
  return `${fence}text\n${text}\n${fence}`;
}
