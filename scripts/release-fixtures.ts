// Keeps what this release stores, for test/stored-formats.test.ts to open in every later one.
// It adds only what is missing: node scripts/run-ts.js scripts/release-fixtures.ts [BUILT_CHECKOUT_OF_THE_RELEASE]
// The Docker driver's folder needs `with_docker_tools`, of .ci/tools.sh, before that command.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { cp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { removeTree } from "../src/sandbox/drivers/local/host/system.ts";
import { packagePath } from "../src/settings/package-path.ts";
import { berth, modelVariables, serve } from "../test/support/cli.ts";
import { dataFolder } from "../test/support/data-folder.ts";
import { dockerChoice, imageEdition, startDocker } from "../test/support/docker.ts";
import { mockCompatibleServer } from "../test/support/mock-provider.ts";
import { obeyChat } from "../test/support/obedient-model.ts";
import { startOrigin } from "../test/support/origin.ts";
import { client, inline } from "../test/support/server.ts";

const checkout = resolve(process.argv[2] ?? packagePath(""));
const bin = join(checkout, "bin/berth.js");
const release = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8")).version.replace(/\.\d+$/, "");
const target = packagePath(`test/fixtures/release-${release}`);

const skill = (name: string, more = ""): string => `---\nname: ${name}\ndescription: The ${name} skill.\n${more}---\n`;

/** What only a container can have or only its layers can get wrong. Each list runs in a fork of the one before. */
const CONTAINER_STEPS = [
  [
    "mkdir -p /d/{empty,moved/deep,replaced}; cd /d; echo text >file; ln file hard; ln -s /nowhere link; touch $'\\xff\\n' é",
    "cd /d; chown -h 12:34 file link empty; chmod 6751 file; chmod 0 empty; touch -d 1960-01-01 é moved/deep/a replaced/b",
    "echo EDITED >>/usr/lib/os-release; rm -r /usr/share/base-files; yes | head -c 1500k >/d/large",
  ],
  [
    "cd /d; echo more >>hard; mv moved there",
    "cd /d; rm -r replaced; ln -s there replaced; mkdir /usr/share/base-files",
  ],
  // So many layers are merged.
  Array.from({ length: 14 }, (_, index) => `cd /d; rm -f count*; echo ${index} >count${index}`),
];
const SURVEY =
  "exec 2>/dev/null; find /d -printf '%p %y %m %U:%G %l %Ts\\n' | LC_ALL=C sort | cat -v; cd /d; stat -c %h file; cat file count*; md5sum large; tail -1 /usr/lib/os-release; find /usr/share/base-files; echo end";

async function succeed(args: string[], options: object): Promise<string> {
  const { code, stdout, stderr } = await berth(args, { ...options, bin });
  if (code !== 0) throw new Error(stderr);
  return stdout.trim();
}

function write(folder: string, files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  }
}

/** Uses the API as a client would. Returns what only that client knows, and what it was shown. */
async function populate(url: string, key: string, inContainer: boolean): Promise<object> {
  const api = client(url, key);
  const send = async (path: string, body?: object, method?: string) => {
    const { http, ...answer } = await api.call(path, { body, method });
    if (http !== 200 || answer.errors) throw new Error(`${path}: ${JSON.stringify(answer)}`);
    return answer;
  };
  const run = (input: string, more: object) => send("/interactions", { agent: "berth", input, ...more });

  const token = "made-up-token";
  await send("/credentials", { id: "token", type: "bearer_token", token });
  const hooks = {
    guard: { pre_tool_execution: [{ matcher: "delete_file", hooks: [{ type: "command", command: "false" }] }] },
  };
  const first = await run("$ cd /workspace; echo kept >notes; ln -s notes link; mkdir old; touch doomed old/a", {
    environment: {
      sources: [
        inline(".agents/AGENTS.md", "Keep notes."),
        inline(".agents/skills/notes/SKILL.md", skill("notes")),
        inline(".agents/hooks.json", JSON.stringify(hooks)),
      ],
      network: { allowlist: [{ domain: "api.test", credential: "token" }] },
    },
  });
  const second = await run('! read_file {"path": "/workspace/notes"}\n$ rm /usr/bin/tac', {
    previous_interaction_id: first.id,
    environment: first.environment_id,
  });
  await send("/agents", {
    id: "saved",
    base_agent: "berth",
    system_instruction: "Version one.",
    base_environment: first.environment_id,
  });
  await send("/agents/saved", { system_instruction: "Version two." }, "PATCH");
  // Deletes from a frozen layer: a file, and a folder that is then made anew.
  const fork = await run("$ cd /workspace; rm -r doomed old; mkdir old; touch old/b", { agent: "saved" });
  const deleted = await run("Forget this.", { environment: "remote" });
  await send(`/interactions/${deleted.id}`, undefined, "DELETE");
  await send(`/environments/${deleted.environment_id}`, undefined, "DELETE");

  const surveys = [];
  for (const steps of inContainer ? CONTAINER_STEPS : []) {
    const original = surveys.at(-1)?.environment;
    const { id: environment } = await send("/environments", { from_environment: original });
    await run(steps.map((step) => `$ ${step}`).join("\n"), { environment });
    const { steps: done } = await run(`$ ${SURVEY}`, { environment });
    surveys.push({ environment, command: SURVEY, output: done.at(-1).content[0].text });
  }

  const interaction = { agent: "saved", input: "$ cat /workspace/notes" };
  const trigger = await send("/triggers", { schedule: "0 9 1 1 *", time_zone: "Europe/Paris", interaction });
  // Or what it does on opening would depend on the date.
  await send(`/triggers/${trigger.id}`, { status: "paused" }, "PATCH");
  const webhook = await send("/webhooks", { uri: "http://hooks.test/", subscribed_events: ["interaction.completed"] });

  const paths = [
    ...[first, second, fork].flatMap(({ id }) => [`/interactions/${id}`, `/berth/v1/interactions/${id}/events`]),
    ...["/agents", "/berth/v1/agents/saved/versions", "/credentials", "/triggers", "/webhooks"],
  ];
  const shown = Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await send(path)])));
  const ids = ({ id, environment_id }: Record<string, string>) => ({ id, environment_id });
  return {
    ...{ key, token, signingSecret: webhook.new_signing_secret, trigger: trigger.id },
    ...{ second: ids(second), fork: ids(fork), deleted: ids(deleted), surveys, shown },
  };
}

async function keepDataFolder(out: string, docker?: object): Promise<void> {
  const data = dataFolder();
  const model = await mockCompatibleServer(obeyChat);
  const receiver = await startOrigin(["hooks.test"], (_, response) => response.end(), { tls: false });
  const env = {
    BERTH_DATA_DIR: data.path,
    BERTH_EGRESS_HOSTS: receiver.hosts.join(),
    ...modelVariables(model),
    ...docker,
  };
  try {
    const key = await succeed(["keys", "create", "fixture", "--project", "team"], { env });
    const server = await serve({ env, bin });
    const made = await populate(server.url, key, Boolean(docker)).finally(server.stop);
    writeFileSync(join(out, "made.json"), `${JSON.stringify(made, null, 2)}\n`);
    // An archive, since git holds neither the devices nor the attributes that mark deletions. A base is the host's own.
    const options = ["--xattrs", "--xattrs-include=user.*", "--owner=0", "--group=0", "--numeric-owner"];
    const leftOut = ["--exclude=sandboxes/bases", "--exclude=*-work/work"];
    execFileSync("tar", [
      "-czf",
      join(out, "data.tar.gz"),
      ...options,
      ...leftOut,
      "-C",
      data.path,
      "private",
      "sandboxes",
    ]);
    // Release 0.1 made no backup of Docker's environments.
    if (!docker || release !== "0.1") await succeed(["backup", join(out, "backup.tar.gz")], { env });
  } finally {
    await Promise.all([model.close(), receiver.close(), data.remove()]);
  }
}

async function keepDockerFolder(out: string): Promise<void> {
  mkdirSync(out);
  const stopDocker = await startDocker();
  try {
    // No test has this image, so the folder opens on a changed one on every machine.
    await keepDataFolder(out, { ...dockerChoice(), BERTH_SANDBOX_IMAGE: await imageEdition(0) });
  } finally {
    await stopDocker();
  }
}

/** An agent with a skill from git, the skill that it requires, and one from a folder. */
async function keepLock(out: string, home: string): Promise<void> {
  const [repository, agent] = [join(home, "skills.git"), join(out, "agent")];
  const env = { PATH: process.env.PATH, HOME: home };
  const git = (...args: string[]) => execFileSync("git", args, { cwd: repository, env });
  write(home, {
    ".gitconfig": `[user]\nname=Test\nemail=test@example.test\n[url "file://${home}/"]\ninsteadOf=https://git.test/\n`,
    "skills.git/report/SKILL.md": skill("report", "requires:\n  skills:\n    chart: ../chart\n"),
    "skills.git/chart/SKILL.md": skill("chart"),
    "skills.git/chart/draw.sh": "#!/bin/sh\necho 1.2.0\n",
  });
  write(agent, { "AGENTS.md": "Write reports.\n", "shared/style/SKILL.md": skill("style") });
  const publish = (tag: string): void => {
    git("add", "--all");
    git("commit", "--quiet", "--message", tag);
    git("tag", tag);
  };
  git("init", "--quiet", "--initial-branch=main");
  publish("v1.2.0");
  await succeed(["add", "https://git.test/skills.git//report", "./shared/style"], { cwd: agent, env });
  // A newer release in range, which the lock must keep out.
  write(repository, { "chart/draw.sh": "#!/bin/sh\necho 1.3.0\n" });
  publish("v1.3.0");
  git("bundle", "create", "--quiet", join(out, "skills.bundle"), "--all");
}

/** An agent with a recording of each kind: that of a run, and that of a test. */
async function keepRecordings(out: string): Promise<void> {
  const data = dataFolder();
  const model = await mockCompatibleServer(obeyChat);
  const options = { cwd: join(out, "recorded"), env: { BERTH_DATA_DIR: data.path, ...modelVariables(model) } };
  const task = '! use_skill {"name": "count"}\n$ /.agents/skills/count/count.sh >/workspace/count';
  write(options.cwd, {
    "AGENTS.md": "Count lines.\n",
    "skills/count/SKILL.md": skill("count"),
    "skills/count/count.sh": "#!/bin/sh\nwc -l </workspace/lines\n",
    "workspace/lines": "one\ntwo\n",
    "tests/counts.yaml": `input: ${JSON.stringify(task)}\nexpect:\n  files: { count: { contains: "2" } }\n`,
  });
  try {
    await succeed(["run", task, "--record", "tests/recording.json"], options);
    await succeed(["test", "--record"], options);
  } finally {
    await Promise.all([model.close(), data.remove()]);
  }
}

const scratch = mkdtempSync(join(tmpdir(), "berth-fixtures-"));
try {
  const out = join(scratch, "out");
  mkdirSync(out);
  // What a release stored is never made again.
  const lacks = (name: string): boolean => !existsSync(join(target, name));
  if (lacks("data.tar.gz")) await keepDataFolder(out);
  if (lacks("docker")) await keepDockerFolder(join(out, "docker"));
  if (lacks("agent")) await keepLock(out, scratch);
  if (lacks("recorded")) await keepRecordings(out);
  await cp(out, target, { recursive: true });
} finally {
  await removeTree(scratch);
}
