import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fileTree } from "../support/file-tree.ts";
import { startGitServer } from "../support/git-server.ts";
import { startOrigin } from "../support/origin.ts";
import { BASIC, oras, pushArchive, startRegistry } from "../support/registry.ts";
import { tarOf } from "../support/tar-archive.ts";
import { agent, skill, user, variable } from "./fixtures.ts";

test("catalogues a registry and a repository, and finds what is in them", async () => {
  const [registry, git] = [await startRegistry("token"), await startGitServer()];
  onTestFinished(() => Promise.all([registry.close(), git.close()]));
  const { ref, host } = registry;
  const { home, run, succeed, fail } = user({}, { auths: { [host]: { auth: BASIC } } });
  const needs = "license: MIT\nrequires:\n  programs: jq\n  hosts: api.test";
  for (const version of ["1.9.0", "1.10.0"]) {
    await succeed(["publish", fileTree({ "SKILL.md": skill("fetch", version, needs) }), ref("team/fetch")]);
  }
  const cwd = fileTree({
    "AGENTS.md": agent("digest"),
    "agent.yaml": `environment:\n  env: { A: "${variable("TEAM")}" }\n  network: { allowlist: [{ domain: api.test, credential: api }] }`,
  });
  await succeed(["add", ref("team/fetch")], { cwd });
  await succeed(["publish", ref("team/digest")], { cwd });
  await succeed(["publish", ref("teammate/digest")], { cwd });
  await oras(["push", `${host}/team/image:1.0.0`, "AGENTS.md"], { cwd, env: { PATH: process.env.PATH, HOME: home } });
  await pushArchive(registry, "team/broken", tarOf([{ path: "../x" }]));

  const repository = git.repository("skills");
  repository.commit({
    "skills/chart/SKILL.md": skill("chart", "2.0.0", `requires:\n  skills:\n    fetch: ${ref("team/fetch")}`),
  });
  repository.git("tag", "v2.0.0");
  repository.commit({
    "skills/late/SKILL.md": '---\nname: late\ndescription: "Red \\e[31m\\n  licence  MIT"\n---\nSteps.',
  });
  const url = `file://${repository.folder}`;

  writeFileSync(join(home, "list.txt"), `${ref("team/*")}\n${url}\n`);
  writeFileSync(
    join(home, "other.txt"),
    `\uFEFF# Ours\r\n${url} # git\r\n\r\n${ref("team/fetch")}\r\n${ref("team/*")}`,
  );
  const made = await run(["index", "list.txt", "--out", "index.json"]);
  expect(made.stderr.match(/\S+ was left out/g)).toEqual([`${ref("team/broken")} was left out`]);
  const text = readFileSync(join(home, "index.json"), "utf8");
  expect(`${await succeed(["index", "other.txt"])}\n`).toBe(text);
  expect(JSON.parse(text).entries).toMatchObject([
    { name: "chart", source: `${url}//skills/chart`, versions: ["2.0.0"], requires: [ref("team/fetch")] },
    { name: "digest", kind: "agent", asks: { hosts: ["api.test"], credentials: ["api"], variables: ["TEAM"] } },
    { name: "fetch" },
    { name: "late", versions: [], pin: repository.git("rev-parse", "HEAD") },
  ]);

  const site = await startOrigin([], (_, response) => response.end(text), { tls: false });
  onTestFinished(site.close);
  for (const index of ["index.json", `http://127.0.0.1:${site.port}/index.json`]) {
    expect((await succeed(["search", "FETCH", "does", "--index", index])).split("\n")).toEqual([
      "fetch (skill): Does fetch.",
      `  source    ${ref("team/fetch")}`,
      "  versions  1.10.0, 1.9.0",
      "  licence   MIT",
      "  asks for  hosts api.test; programs jq",
      `  used by   ${url}//skills/chart, ${ref("team/digest")}`,
    ]);
  }
  expect(await succeed(["search", "late", "--index", "index.json"])).toMatch(/^late \(skill\): Red licence MIT\n/);
  expect(await fail(["search", "nowhere", "--index", "index.json"])).toContain("Nothing in the catalogue");
  expect(await fail(["search", "--index", "list.txt"])).toContain("not a catalogue");

  writeFileSync(join(home, "list.txt"), `${url}\n${ref("team/absent")}`);
  expect(await fail(["index", "list.txt", "--out", "index.json"])).toMatch(/list\.txt:2: .*does not exist/);
  expect(readFileSync(join(home, "index.json"), "utf8")).toBe(text);
});
