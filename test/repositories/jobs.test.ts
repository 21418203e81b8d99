import { execFile, execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { PACKAGE_REGISTRIES } from "../../src/cli/run-network.ts";
import { packagePath } from "../../src/settings/package-path.ts";
import { fileTree } from "../support/file-tree.ts";
import { startOrigin, testAuthority } from "../support/origin.ts";
import { startPackageIndex, zipOf } from "../support/package-index.ts";
import { repositoryWith, sh } from "../support/repository.ts";

/** Each language's package `tiny` gives 21, and its repository should double that but adds 2. */
const TINY = {
  python: { "tiny.py": "VALUE = 21\n" },
  node: { "package/package.json": '{"name":"tiny","version":"1.0.0"}', "package/index.js": "module.exports = 21;" },
  go: { "go.mod": "module example.test/tiny\n", "tiny.go": "package tiny\nconst Value = 21\n" },
};

const JOBS = {
  Python: {
    files: {
      ".gitignore": "__pycache__",
      "requirements.txt": "tiny",
      "app.py": "import tiny\nANSWER = tiny.VALUE + 2\n",
      "test_app.py":
        "import app, unittest\nclass Test(unittest.TestCase):\n  def test(self): self.assertEqual(app.ANSWER, 42)\n",
    },
    setup: "pip install -r requirements.txt",
    check: "python3 -B -m unittest",
    source: "app.py",
    onHost: () => `export PYTHONPATH=${fileTree(TINY.python)}`,
  },
  Node: {
    files: {
      ".gitignore": "node_modules\npackage-lock.json",
      "package.json": '{"dependencies":{"tiny":"1.0.0"},"scripts":{"test":"node test.js"}}',
      "app.js": 'module.exports = require("tiny") + 2;\n',
      "test.js": 'require("assert").equal(require("./app.js"), 42);\n',
    },
    setup: "npm install",
    check: "npm_config_update_notifier=false npm test",
    source: "app.js",
    onHost: () => `export NODE_PATH=${fileTree({ "tiny/index.js": TINY.node["package/index.js"] })}`,
  },
  Go: {
    files: {
      ".gitignore": "go.sum",
      "go.mod": "module app\ngo 1.18\nrequire example.test/tiny v1.0.0\n",
      "app.go": 'package app\nimport "example.test/tiny"\nconst Answer = tiny.Value + 2\n',
      "app_test.go": 'package app\nimport "testing"\nfunc Test(t *testing.T) { if Answer != 42 { t.Fail() } }\n',
    },
    // Only Google can sign for the checksum database. Building in the setup keeps the compiler's cache too.
    setup: "GOSUMDB=off go mod download example.test/tiny; go test -vet=off -run none",
    check: "go test -vet=off",
    source: "app.go",
    onHost: () =>
      `export GOPROXY=off GOCACHE=${fileTree()} GOPATH=${fileTree()}; go mod edit -replace example.test/tiny=${fileTree(TINY.go)}`,
  },
};

/** Every registry that a run may reach by default is on loopback. */
async function registries() {
  const tarball = execFileSync("tar", ["-cz", "package"], { cwd: fileTree(TINY.node) });
  const release = {
    name: "tiny",
    version: "1.0.0",
    dist: { tarball: "https://registry.npmjs.org/tiny/-/tiny-1.0.0.tgz" },
  };
  const inModule = Object.entries(TINY.go).map(([name, text]) => [`example.test/tiny@v1.0.0/${name}`, text]);
  const pages = {
    "/tiny": JSON.stringify({ name: "tiny", "dist-tags": { latest: "1.0.0" }, versions: { "1.0.0": release } }),
    "/tiny/-/tiny-1.0.0.tgz": tarball,
    "/example.test/tiny/@v/v1.0.0.info": '{"Version":"v1.0.0"}',
    "/example.test/tiny/@v/v1.0.0.mod": TINY.go["go.mod"],
    "/example.test/tiny/@v/v1.0.0.zip": zipOf(Object.fromEntries(inModule)),
  };
  const index = await startPackageIndex(["pypi.org"]);
  index.addWheel("tiny", TINY.python);
  const others = await startOrigin(
    PACKAGE_REGISTRIES.filter((host) => host !== "pypi.org"),
    ({ url }, response) => response.writeHead(url in pages ? 200 : 404).end(pages[url]),
  );
  onTestFinished(() => Promise.all([index.close(), others.close()]));
  const env = {
    BERTH_EGRESS_HOSTS: [...index.hosts, ...others.hosts].join(),
    NODE_EXTRA_CA_CERTS: join(fileTree({ "ca.pem": (await testAuthority()).certificate }), "ca.pem"),
  };
  return { env, requests: () => [...index.requests, ...others.requests].map(({ method, url }) => `${method} ${url}`) };
}

test.for(Object.entries(JOBS))(
  "%s: a failing test becomes an applied patch that passes on the host, and the second run installs nothing",
  { timeout: 300_000 },
  async ([, { files, setup, check, source, onHost }]) => {
    const { env, requests } = await registries();
    const app = await repositoryWith({ ...files, "AGENTS.md": `---\nsetup: ${setup}\n---\nFix the tests.` }, env);
    const passesOnHost = () =>
      sh(app.home, `rm -rf copy; cp -a app copy; cd copy; ${onHost()}; ${check} >&2 && echo yes || echo no`);
    const outcome = `$ ${check} &>/dev/null && echo passes || echo fails`;
    expect(passesOnHost()).toBe("no");

    const edit = `! edit_file ${JSON.stringify({ path: source, old_text: "+ 2", new_text: "* 2" })}`;
    const first = await app.run([outcome, edit, outcome].join("\n"), "--apply");
    expect(first.output_text, first.stderr).toMatch(/^fails\n.*passes$/s);
    expect([first.code, app.sh("git status -s"), passesOnHost()]).toEqual([0, `M ${source}`, "yes"]);
    const fetched = requests();
    expect(fetched.join()).toContain("tiny");
    expect(fetched.filter((request) => !request.startsWith("GET"))).toEqual([]);

    expect(await app.run(outcome)).toMatchObject({
      output_text: "passes",
      stderr: expect.stringContaining("was kept"),
    });
    expect(requests()).toEqual(fetched);
  },
);

test("the example workflow's step makes a branch and an answer", async () => {
  const { steps } = parse(readFileSync(packagePath("examples/github-actions/fix.yml"), "utf8")).jobs.fix;
  const app = await repositoryWith({ a: "" });
  const script = `berth() { node ${packagePath("bin/berth.js")} "$@"; }; ${steps.find(({ name }) => name === "Run the agent").run}`;
  const env = {
    ...app.env,
    PATH: process.env.PATH,
    TASK: "$ echo fixed | tee a",
    BRANCH: "berth/1-1",
    RUNNER_TEMP: app.home,
  };
  await promisify(execFile)("bash", ["-ec", script], { cwd: app.root, env });
  expect([app.sh("git show berth/1-1:a"), app.read("../answer.md")]).toEqual(["fixed", "fixed\n"]);
});

test("an LFS file goes in with its content, and git in the sandbox finds it unchanged", async () => {
  const oid = createHash("sha256").update("large").digest("hex");
  const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${oid}\nsize 5\n`;
  const app = await repositoryWith({ ".gitattributes": "*.bin filter=lfs", "model.bin": pointer });
  app.sh("printf large >model.bin");
  expect((await app.run("$ git status -s; cat model.bin")).output_text).toBe("large");
});
