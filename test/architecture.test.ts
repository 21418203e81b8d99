import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

/** hooks.json and an agent's tests name tools, so their readers must know the built-in ones. */
const TOOL_DEFINITIONS = ["harness/tools/built-in.ts", "harness/tools/define-tool.ts"];

/** What each folder may import besides itself, `protocol`, `durability` and `concurrency`. docs/architecture.md gives the reasons. */
const ALLOWED = {
  protocol: [],
  durability: [],
  concurrency: [],
  settings: [],
  bundle: TOOL_DEFINITIONS,
  models: [],
  egress: [],
  guest: [],
  store: ["settings/version.ts"],
  packages: ["bundle/"],
  sandbox: ["guest/messages.ts"],
  snapshots: ["store/object-store.ts"],
  disks: [
    "sandbox/driver.ts",
    "sandbox/sandbox.ts",
    "sandbox/client/",
    "sandbox/limit-notes.ts",
    "snapshots/",
    "store/",
    "guest/messages.ts",
  ],
  harness: ["bundle/", "models/model.ts", "models/tokens.ts", "sandbox/sandbox.ts"],
  runtime: [
    "settings/",
    "bundle/",
    "models/",
    "egress/",
    "sandbox/",
    "disks/",
    "snapshots/",
    "harness/",
    "store/",
    "packages/",
  ],
  evals: ["runtime/", "bundle/", "models/", "packages/", "settings/", "egress/", "sandbox/", ...TOOL_DEFINITIONS],
  server: ["runtime/"],
  cli: [""],
};

const sources = readdirSync("src", { recursive: true }).filter((file) => /(?<!\.test)\.ts$/.test(file));

test("imports run only in the allowed directions", () => {
  const violations = sources.flatMap((file) => {
    const [folder] = file.split("/");
    const allowed = [`${folder}/`, "protocol/", "durability/", "concurrency/", "../package.json", ...ALLOWED[folder]];
    return [...readFileSync(join("src", file), "utf8").matchAll(/(?:from |import\(?\s*)"(\.[^"]+)"/g)]
      .map(([, path]) => join(dirname(file), path))
      .filter((target) => !allowed.some((prefix) => target.startsWith(prefix)))
      .map((target) => `${file} imports ${target}`);
  });
  expect(sources.length).toBeGreaterThan(0);
  expect(violations).toEqual([]);
});
