import { gzipSync } from "node:zlib";
import { beforeAll, expect, test } from "vitest";
import { membersOf } from "../support/tar.ts";
import { tarOf } from "../support/tar-archive.ts";
import { base, fill, limits, lowered, MIB, PAST_ONLY, pathOf, python, serverForFile, text } from "./capped.ts";

const server = serverForFile();
let environment;
beforeAll(async () => {
  environment = (await server.run("$ true")).environment_id;
});

const downloadOf = async (id) => membersOf(await server.send(`/files/environment-${id}:download?alt=media`));
const shell = (more) => [`/berth/v1/environments/${environment}/shells`, { command: ["true"], ...more }];
const extraction = (tar) => [
  `/upload/v1beta/environments/${environment}/files/unpacked?extract=true`,
  gzipSync(tar, { level: 1 }),
  { method: "PUT" },
];

limits(
  (request) => server.answerTo(request),
  [
    [
      "One upload",
      10_240 * MIB,
      (n) => {
        const headers = { "x-goog-upload-protocol": "resumable", "x-goog-upload-header-content-length": n };
        return [`/upload/v1beta/environments/${environment}/files/big`, "", { method: "PUT", headers }];
      },
      /^413 .*10240 MB. Raise BERTH_SANDBOX_DISK_MB/,
    ],
    [
      "Members of an uploaded archive",
      100_000,
      (n) => extraction(Buffer.alloc(n * 512, tarOf([{ path: "a/", type: "Directory" }]).subarray(0, 512))),
      /^413 .*over 100000 members/,
      PAST_ONLY,
    ],
    [
      "Paths of an uploaded archive, in all",
      16 * MIB,
      (n) => extraction(tarOf(Array(Math.ceil(n / 3000)).fill({ path: pathOf(2999) }))),
      /^413 .*over 16 MB of paths/,
      PAST_ONLY,
    ],
    [
      "Expansion of an uploaded archive",
      256 * MIB,
      (n) => extraction(tarOf([{ path: "a", size: n }])),
      /^413 .*expands to over 256 MB/,
      PAST_ONLY,
    ],
    ["A path in the files API", 4000, (n) => [`/environments/${environment}/files/${pathOf(n)}`], /^400 .*4000 bytes/],
    ["A shell's command", 30_000, (n) => shell({ command: ["true", text(n - 5)] }), /^400 .*30,000 characters/],
    ["A shell's rows or columns", 10_000, (n) => shell({ window: { rows: n, columns: 1 } }), /^400 .*rows.*<=10000/],
    [
      "Entries in `/.agents` when an environment is saved as an agent",
      50_000,
      // A link to a folder counts twice, and so does `data` with `/.agents`. Each brings 998 files.
      async (n) => {
        const links = `for i in $(seq ${Math.floor(n / 1000) - 1}); do ln -s data link$i; done`;
        const files = `(cd data; touch $(seq 998)); touch $(seq ${n % 1000})`;
        return base((await server.run(`$ mkdir -p /.agents/data; cd /.agents; ${links}; ${files}`)).environment_id);
      },
      /^400 .*holds over 50000 files/,
      PAST_ONLY,
    ],
  ],
);

lowered("Memory", { variable: "BERTH_SANDBOX_MEMORY_MB", byDefault: 4096, low: 200 }, async ({ outputOf }, most) => {
  const hog = python(`import time; hog = b"x" * ${most * MIB + 1}; time.sleep(100)`);
  expect(await outputOf(hog)).toContain(`memory limit of ${most} MB`);
});

lowered(
  "Processes and threads",
  { variable: "BERTH_SANDBOX_PROCESSES", byDefault: 1024, low: 64 },
  async ({ outputOf }, most) => {
    const output = await outputOf(
      python(`import os, signal
children = []
try:
    while len(children) < ${most}:
        children.append(os.fork() or signal.pause())
except BlockingIOError:
    refused = True
for child in children: os.kill(child, 9); os.waitpid(child, 0)
print("refused after", refused and len(children))`),
    );
    // The sandbox's own processes and threads count too.
    expect(Number(/refused after (\d+)/.exec(output)?.[1]), output).toBeGreaterThan(most / 2);
  },
);

lowered("Disk", { variable: "BERTH_SANDBOX_DISK_MB", byDefault: 10_240, low: 16 }, async ({ outputOf }, most) => {
  const growing = `for i in $(seq 1000); do sleep 0.1; ${fill(MIB / 2)} >/more$i; done`;
  const output = await outputOf(`$ ${fill((most * MIB) / 2)} | tee /a >/b; ${growing}`);
  expect(output).toContain("were killed");
  expect(output).toContain(`disk limit of ${most} MB`);
});

lowered("Sandboxes alive", { variable: "BERTH_MAX_SANDBOXES", byDefault: 256, low: 2 }, async (small, most) => {
  const environments = [];
  for (let count = 0; count <= most; count++) {
    environments.push((await small.run("$ touch /dev/shm/alive /kept")).environment_id);
  }
  const look = (at) => small.outputOf("$ ls /dev/shm/alive /kept 2>/dev/null; true", { environment: environments[at] });
  expect([await look(1), await look(0)]).toEqual(["/dev/shm/alive\n/kept", "/kept"]);
});

test("A path in a snapshot", async () => {
  const most = 4000;
  const withPath = async (n) => {
    const { answer, environment_id } = await server.run(`$ mkdir -p /${pathOf(n - 1)}\n$ echo next`);
    return { answer, leftOut: (await downloadOf(environment_id))["./berth-left-out.txt"] };
  };
  expect(await withPath(most)).toEqual({ answer: expect.not.stringContaining("bytes"), leftOut: undefined });
  expect(await withPath(most + 1)).toEqual({
    answer: expect.stringContaining(`has over ${most} bytes`),
    leftOut: expect.stringContaining("its path is too long"),
  });
});

test("Holes of sparse files in one download", async () => {
  const most = 256 * MIB;
  const { environment_id } = await server.run(`$ truncate -s ${most + 1} /past; truncate -s ${MIB} /within`);
  expect(await downloadOf(environment_id)).toMatchObject({
    "./within": "\0".repeat(MIB),
    "./berth-left-out.txt": expect.stringMatching(/^"past": it is a huge sparse file.*\n$/),
  });
});
