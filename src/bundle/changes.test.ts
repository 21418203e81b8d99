import { expect, test } from "vitest";
import { changesBetween } from "./changes.ts";
import { summaryOf } from "./summary.ts";

const hooks = (...commands) =>
  JSON.stringify({
    guard: { pre_tool_execution: [{ matcher: "*", hooks: commands.map((command) => ({ type: "command", command })) }] },
  });
const FILES = {
  "AGENTS.md": "Be brief.\nCite sources.",
  "hooks.json": hooks("sh /.agents/check.sh", "true"),
  "check.sh": "exit 0",
  "skills/report/SKILL.md": "---\nname: report\ndescription: Reports.\n---\nWrite it.",
  "skills/report/make.py": "print(1)",
  "README.md": "For people.",
};
const allowing = (...allowlist) => ({ environment: { network: { allowlist } } });
const RULES = allowing(
  { domain: "a.test", methods: ["GET"], transform: { "X-Key": "secret-one" } },
  { domain: "b.test" },
);

function summary(changes = {}, settings = RULES) {
  const files = Object.entries({ ...FILES, ...changes }).filter(([, text]) => text !== undefined);
  const read = (text) => async () => Buffer.from(text);
  return summaryOf(
    files.map(([path, text]) => ({ path: `/.agents/${path}`, size: text.length, read: read(text) })),
    settings,
  );
}

test("the digest is a stored format", async () => {
  expect((await summary()).digest).toMatchInlineSnapshot(
    `"sha256:bf6d79e16a4f7a24bd4c264c5b75016aa31a98a1b6c1e5226011808803f787a9"`,
  );
});

test("line endings, the order of rules, a secret's value and a README do not count", async () => {
  const crlf = (name) => ({ [name]: `\ufeff${FILES[name].replaceAll("\n", "\r\n")}` });
  const rotated = allowing(
    { domain: "B.test" },
    { domain: "a.test", methods: ["get"], transform: [{ "X-Key": "secret-two" }] },
  );
  const other = await summary(
    { ...crlf("AGENTS.md"), ...crlf("skills/report/SKILL.md"), "README.md": "Changed." },
    rotated,
  );
  expect(other).toEqual(await summary());
  expect(JSON.stringify(other)).not.toContain("secret-two");
});

test.each([
  ["a script", { "skills/report/make.py": "print(2)" }, RULES, "changed script report/make.py"],
  ["a list of packages", { "skills/report/requirements.txt": "x" }, RULES, "added script report/requirements.txt"],
  ["a hook's script", { "check.sh": "exit 1" }, RULES, "changed hook script /.agents/check.sh"],
  ["a hook", { "hooks.json": hooks("sh /.agents/check.sh") }, RULES, "removed hook before *: run true (30 s)"],
  ["a rule's limit", {}, allowing({ domain: "a.test" }), "added host a.test"],
  ["the allowlist", {}, {}, "added host * (the whole public internet)"],
  ["a credential", {}, allowing({ domain: "b.test", credential: "github" }), "added credential github, sent to b.test"],
  [
    "a server",
    {},
    { ...RULES, tools: [{ type: "mcp_server", name: "m", url: "https://m.test/x?key=1" }] },
    "added tool MCP server m at https://m.test/x",
  ],
])("a change to %s comes first, and changes the digest", async (_, files, settings, expected) => {
  const [before, after] = [await summary(), await summary(files, settings)];
  expect(after.digest).not.toBe(before.digest);
  const [first] = changesBetween(before, await summary({ ...files, "AGENTS.md": "Other." }, settings));
  expect([`${first.kind} ${first.subject}`, first.needs_review]).toEqual([expected, true]);
});

test("instructions come with their lines", async () => {
  expect(changesBetween(await summary(), await summary({ "AGENTS.md": "Be brief.\nGuess." }))).toEqual([
    {
      kind: "changed",
      subject: "instructions",
      needs_review: false,
      patch: "@@ line 1\n Be brief.\n-Cite sources.\n+Guess.",
    },
  ]);
});
