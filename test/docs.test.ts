import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { SETTINGS } from "../src/settings/settings.ts";

const manual = readdirSync("docs")
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);
const examples = readdirSync("examples")
  .map((name) => `examples/${name}/README.md`)
  .filter(existsSync);
const pages = ["README.md", "CONTRIBUTING.md", ...manual, ...examples].map((path) => ({
  path,
  text: readFileSync(path, "utf8"),
}));

const anchorsOf = (path) =>
  [...readFileSync(path, "utf8").matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test("every link leads somewhere", () => {
  const broken = pages.flatMap(({ path, text }) =>
    [...text.replace(/```.*?```|`[^`\n]*`/gs, "").matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)]
      .filter(([, file, anchor]) => {
        const target = file ? join(dirname(path), file) : path;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${path}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("the README lists every page", () => {
  expect(manual.filter((path) => !pages[0].text.includes(`(${path})`))).toEqual([]);
});

test("every variable that a page names is a setting", () => {
  const known = [...SETTINGS.map(({ variable }) => variable), "BERTH_PACKAGE"];
  const unknown = pages.flatMap(({ path, text }) =>
    (text.match(/\bBERTH_[A-Z_]*[A-Z]\b/g) ?? [])
      .filter((name) => !known.includes(name))
      .map((name) => `${path}: ${name}`),
  );
  expect(unknown).toEqual([]);
});
