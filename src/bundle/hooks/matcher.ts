/** Each built-in tool's own name, then those that Google's base agents have for it. */
export const TOOL_NAMES = new Map(
  [
    ["code_execution", "execute_code"],
    ["read_file", "view_file"],
    ["write_file", "write_to_file"],
    // The first base agent edits by writing, so a rule on its writes must see edits.
    ["edit_file", "replace_file_content", "write_file"],
    ["list_files", "list_dir"],
    ["delete_file"],
    ["use_skill"],
    ["url_context"],
    ["google_search"],
  ].map((names) => [names[0] as string, names]),
);

/** The first of a tool's names that the pattern matches as a whole. */
export type Matcher = (names: readonly string[]) => string | undefined;

function matchesAll(pattern: string): boolean {
  return ["", "*", ".*"].includes(pattern);
}

/** Rejects if the pattern is not RE2. */
export async function compileMatcher(pattern: string): Promise<Matcher> {
  if (matchesAll(pattern)) return (names) => (names.includes("write_file") ? "write_file" : names[0]);
  const expression = (await import("re2js")).RE2JS.compile(pattern);
  return (names) => names.find((name) => expression.matches(name));
}
