import fc from "fast-check";
import { expect, test } from "vitest";
import { BUILT_IN_TOOLS } from "../../harness/tools/built-in.ts";
import { parseBundle } from "../parse-bundle.ts";
import { Mistake, parseLocatedJson } from "./located-json.ts";
import { compileMatcher, googleNamesOf } from "./matcher.ts";

const SEEDED = { seed: 4, numRuns: 300 };
const HOOKS = "/.agents/hooks.json";

const parse = (files) =>
  parseBundle(
    Object.entries(files).map(([path, text]) => ({ path, size: text.length, read: async () => Buffer.from(text) })),
  );
const policy = (handler = {}, rule = {}, group = {}) => {
  const hooks = [{ type: "command", command: "true", ...handler }];
  return JSON.stringify({ guard: { pre_tool_execution: [{ matcher: "a", hooks, ...rule }], ...group } }, null, 2);
};
const plainOf = ({ value }) => {
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, each]) => [key, plainOf(each)]));
  return Array.isArray(value) ? value.map(plainOf) : value;
};

test.each([
  ["a byte-order mark", Buffer.from(`\ufeff${policy()}`)],
  ["CRLF and tabs", policy().replaceAll("\n", "\r\n").replaceAll("  ", "\t")],
  ["a type with a capital", policy({ type: "Command" })],
  ["UTF-16", Buffer.from(`\ufeff${policy()}`, "utf16le")],
  ["big-endian UTF-16", Buffer.from(`\ufeff${policy()}`, "utf16le").swap16()],
])("%s changes nothing", async (_, text) => {
  const bundle = await parse({ [HOOKS]: text });
  expect(bundle).toEqual(await parse({ [HOOKS]: policy() }));
  expect(bundle.hooks.rules).toMatchObject([{ group: "guard", line: 5, handlers: [{ timeoutSeconds: 30, line: 9 }] }]);
});

test("Hooks.json loads with a warning, and both together are an error", async () => {
  const other = { "/.agents/Hooks.json": policy() };
  expect(await parse(other)).toMatchObject({ hooks: { rules: [{}] }, findings: [{ severity: "warning" }] });
  expect((await parse({ ...other, [HOOKS]: "{}" })).findings).toMatchObject([{ severity: "error" }]);
});

test.each([
  ["", 1, "the end of the file"],
  ["[]", 1, "must be an object"],
  ['{\n"a": {}\n"b": {}}', 3, "comma expected"],
  ["{\n# note\n}", 2, "starts with //"],
  ["{\n/* note\n}", 2, "end of comment"],
  ['{"hooks": {\n"BeforeTool": []}}', 2, "another agent tool"],
  ['{"version": 1, "hooks": {"preToolUse": []}}', 1, "another agent tool"],
  [policy({}, { matcher: "Bash(rm:*)" }), 5, "has arguments"],
  [policy({}, { matcher: "Edit, Write" }), 5, "Write a|b"],
  [policy({ command: '"$CLAUDE_PROJECT_DIR"/.claude/guard.sh' }), 9, "Write /.agents"],
  ['{\n"a": {},\n"\\u0061": {}}', 3, "also on line 2"],
  ["[".repeat(100_000), 1, "nests more than"],
  [`{"a": "${"\\n".repeat(400_000)}`, 1, "closing quote"],
  [`{"hooks": ${policy()}}`, 1, 'wrapping "hooks"'],
  ['{"pre_tool_execution": []}', 1, "named group"],
  ['{"a": {\n"PreToolUse": []}}', 2, "pre_tool_execution, post_tool_execution"],
  [policy({}, { matcher: "*_file" }), 5, "Write .*"],
  [policy({}, { matcher: "(?!a)b" }, { enabled: false }), 5, "not an RE2 pattern"],
  [policy({}, { hooks: [] }), 4, "no handler"],
  [policy({}, {}, { enabled: "false" }), 14, "true or false"],
  [policy({ timeout: 30_000 }), 10, "seconds"],
  [policy({ on_error: "warn" }), 10, '"deny" or "allow"'],
  [policy({ type: "http", command: undefined, url: "audit.example" }), 9, "must be an address"],
])("mistake %# is an error with its line", async (text, line, message) => {
  const { findings } = await parse({ [HOOKS]: text });
  expect(findings).toEqual([{ severity: "error", file: HOOKS, line, message: expect.stringContaining(message) }]);
});

test("a disabled group has no rules", async () => {
  expect((await parse({ [HOOKS]: policy({}, {}, { enabled: false }) })).hooks.rules).toEqual([]);
});

test("the parser reads what JSON.parse reads", async () => {
  const agrees = async (value, indent) => {
    const text = JSON.stringify(value, null, indent);
    expect(JSON.stringify(plainOf(await parseLocatedJson(text)))).toBe(JSON.stringify(JSON.parse(text)));
  };
  await fc.assert(fc.asyncProperty(fc.jsonValue({ maxDepth: 5, stringUnit: "binary" }), fc.nat(4), agrees), SEEDED);
});

test("a damaged policy is an error or keeps its rule, and broken JSON is never accepted", async () => {
  const damage = async (at, length, inserted) => {
    const text = policy().slice(0, at) + inserted + policy().slice(at + length);
    const { hooks, findings } = await parse({ [HOOKS]: text });
    expect(findings.some(({ severity }) => severity === "error")).toBe(hooks === undefined);
    if (!hooks) return;
    expect(() => JSON.parse(text.replace(/,(?=\s*[}\]])/g, ""))).not.toThrow();
    expect(hooks.rules).toHaveLength(1);
  };
  await fc.assert(fc.asyncProperty(fc.nat(policy().length), fc.nat(4), fc.string({ maxLength: 2 }), damage), SEEDED);
  await expect(parseLocatedJson("{} {}")).rejects.toThrow(Mistake);
});

test("a list of names matches those names, and no longer or shorter one", async () => {
  const names = fc.constantFrom(...BUILT_IN_TOOLS.flatMap(googleNamesOf), "file", "code", "read_files");
  const whole = async (listed, name) => {
    expect((await compileMatcher(listed.join("|")))([name])).toBe(listed.includes(name) ? name : undefined);
  };
  await fc.assert(fc.asyncProperty(fc.array(names, { minLength: 1 }), names, whole), SEEDED);
});

const FOLDER = {
  "AGENTS.md": "",
  "memory.md": "",
  "state/seen.json": "",
  "gate.py": "import json, rules\nopen('deny.txt')\n# protects AGENTS.md and /.agents/skills",
  "rules.py": "from lib.text import words",
  "lib/text.py": "",
  "deny.txt": "",
  "hooks/check.sh": "",
  "hooks/data/list": "",
  "my gate.sh": "",
  "skills/a/rules.py": "",
  "workspace/deny.txt": "",
};

test.each([
  ["python3 /.agents/gate.py", ["gate.py", "rules.py", "lib/text.py", "deny.txt"]],
  ["cd .agents && python3 rules.py", ["rules.py", "lib/text.py"]],
  ["sh ./.agents/hooks/check.sh >>/.agents/log", ["hooks/check.sh", "hooks/data/list"]],
  ["sh '/.agents/my gate.sh'", ["my gate.sh"]],
  ["true", []],
])("%s fixes what it uses, and not the agent's state", async (command, fixed) => {
  const files = Object.fromEntries(Object.entries(FOLDER).map(([path, text]) => [`/.agents/${path}`, text]));
  const { hooks } = await parse({ ...files, [HOOKS]: policy({ command }) });
  expect(hooks.fixed).toEqual(fixed.map((path) => `/.agents/${path}`));
});

test("files past the limit are an error", async () => {
  const files = { [HOOKS]: policy({ command: "sh /.agents/h/a.sh" }), "/.agents/h/a.sh": "" };
  const { findings } = await parse({ ...files, "/.agents/h/big": Buffer.alloc(5 * 2 ** 20) });
  expect(findings).toMatchObject([{ severity: "error", message: expect.stringContaining("4 MiB") }]);
});
