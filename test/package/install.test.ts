import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { packagePath } from "../../src/settings/package-path.ts";
import { berth, modelVariables, serve } from "../support/cli.ts";
import { dataFolder } from "../support/data-folder.ts";
import { mockCompatibleServer } from "../support/mock-provider.ts";
import { obeyChat } from "../support/obedient-model.ts";
import { inline } from "../support/server.ts";

const ORDINARY_ID = 61_234;
const isRoot = process.getuid() === 0;
const root = mkdtempSync(join(tmpdir(), "berth-install-"));
chmodSync(root, 0o755);
afterAll(() => execFileSync("sh", ["-c", 'chmod -R u+rwX "$0"; rm -rf "$0"', root]));

function folder(name, mode = 0o755) {
  mkdirSync(join(root, name), { mode });
  return join(root, name);
}

/** Installs Berth as a dependency of an empty project, and returns the package's folder. */
function install(project, ...args) {
  execFileSync("npm", ["install", "--prefix", project, ...args], { cwd: project, stdio: "inherit" });
  return join(project, "node_modules/berth-agents");
}

let tarball: string;
let packed: string;
beforeAll(() => {
  const name = execFileSync("npm", ["pack", "--silent", "--pack-destination", root], { encoding: "utf8" });
  tarball = join(root, name.trim());
  packed = install(folder("from-tarball"), "--ignore-scripts", tarball);
});

test.each([
  ["npm pack", () => packed],
  ["a git URL", () => install(folder("from-git"), `git+file://${process.cwd()}`)],
])("installed from %s, berth run does the demo", async (_, installed) => {
  const home = installed();
  const data = dataFolder();
  onTestFinished(() => data.remove());
  const example = join(home, "examples/weekly-digest");
  const out = join(home, "../../out");
  const args = [
    "run",
    example,
    "Write this week's digest.",
    "--replay",
    join(example, "tests/recording.json"),
    "--out",
    out,
  ];
  const options = { bin: join(home, "../.bin/berth"), env: { BERTH_DATA_DIR: data.path } };
  expect(await berth(args, options)).toMatchObject({ code: 0 });
  expect(readFileSync(join(out, "workspace/digest.md"), "utf8")).toMatch(/Decisions\s+- /);

  expect(await berth(["init", join(out, "new")], options)).toMatchObject({ code: 0 });
  expect(await berth(["lint", join(out, "new"), "--strict"], options)).toMatchObject({ code: 0 });
});

const USES_THE_LIBRARY = `import { assertPassed, type CaseInput, scriptedModel, Tester } from "berth-agents/testing";

// @ts-expect-error
export const misspelt: CaseInput = { input: "Greet.", expect: { answer: { contain: "Hello" } } };

const agent = await Tester.open("agent", { model: scriptedModel(() => "Hello.") });
try {
  assertPassed(await agent.run({ input: "Greet.", expect: { answer: { contains: "Hello" } } }));
  console.log((await agent.run({ input: "Greet.", expect: { answer: { contains: "Bye" } } })).verdict);
} finally {
  await agent.close();
}
`;

test("berth-agents/testing is typed, and runs a case", () => {
  const cwd = join(packed, "../..");
  const data = dataFolder();
  onTestFinished(() => data.remove());
  mkdirSync(join(cwd, "agent"));
  writeFileSync(join(cwd, "agent/AGENTS.md"), "Greet.");
  writeFileSync(join(cwd, "use.mts"), USES_THE_LIBRARY);
  const types = ["--types", "node", "--typeRoots", packagePath("node_modules/@types")];
  const options = ["--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2023", ...types];
  execFileSync(packagePath("node_modules/.bin/tsc"), [...options, "use.mts"], { cwd, stdio: "inherit" });
  const env = { PATH: process.env.PATH, BERTH_DATA_DIR: data.path };
  expect(execFileSync(process.execPath, ["use.mjs"], { cwd, env, encoding: "utf8" })).toBe("failed\n");
});

const BUILD_WHEEL = `import zipfile
with zipfile.ZipFile("/greeting-1.0-py3-none-any.whl", "w") as wheel:
    wheel.writestr("greeting.py", "TEXT = 'installed'")
    wheel.writestr("greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: greeting\\nVersion: 1.0\\n")
    wheel.writestr("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
    wheel.writestr("greeting-1.0.dist-info/RECORD", "")
`;

function asOrdinaryUser() {
  const home = folder("user-home", 0o700);
  if (isRoot) chownSync(home, ORDINARY_ID, ORDINARY_ID);
  return {
    bin: join(packed, "bin/berth.js"),
    env: { HOME: home },
    ...(isRoot && { uid: ORDINARY_ID, gid: ORDINARY_ID }),
  };
}

/** Installed under a closed home. A private mount stands in for /var/lib, so that the default folder is safe to use. */
function asRoot() {
  const home = folder("root-home", 0o700);
  const bin = join(install(home, "--ignore-scripts", tarball), "bin/berth.js");
  const wrapper = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /var/lib && exec "$@"', folder("var-lib")];
  return { bin, env: { HOME: home }, wrapper };
}

// Only root can play both parts, and CI runs as root.
test.each([["an ordinary user", asOrdinaryUser], ...(isRoot ? [["root", asRoot]] : [])])(
  "as %s with default settings, an installed wheel survives three restarts",
  async (_, user) => {
    const mock = await mockCompatibleServer(obeyChat);
    onTestFinished(() => mock.close());
    const { env, ...identity } = user();
    const start = () => serve({ ...identity, env: { ...env, ...modelVariables(mock) } });
    let server = await start();
    onTestFinished(() => server.stop());

    const task =
      "$ python /build.py && pip install --no-index --break-system-packages /greeting-*.whl && rm /greeting-*";
    const first = await server.run(task, { environment: { sources: [inline("build.py", BUILD_WHEEL)] } });
    expect(first.answer).toContain("Successfully installed greeting-1.0");
    for (const signal of ["SIGKILL", "SIGTERM", "SIGKILL"]) {
      await server.stop(signal);
      server = await start();
      const check = await server.run("$ python -c 'import greeting; print(greeting.TEXT)'", {
        environment: first.environment_id,
      });
      expect(check.answer).toBe("installed");
    }
  },
);
