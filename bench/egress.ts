import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { loadavg } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { issueCertificate } from "../src/egress/authority.ts";
import type { Sandbox } from "../src/sandbox/sandbox.ts";
import { testAuthority } from "../test/support/origin.ts";
import { bash, started, testDisks } from "../test/support/sandbox.ts";
import { connectToEgress } from "../test/support/sandbox-egress.ts";
import { type Figure, percentile } from "./measure.ts";

const ROUNDS = 5;
const SPEED_MB = 300;
const MEMORY_MB = 2048;
const MB = 1024 * 1024;
const HOSTS = ["tunnelled.test", "intercepted.test"];
const CURL = ["curl", "-fsS", "-o", "/dev/null", "-w", "%{size_download},%{speed_download}"];

/** In a process of its own, so that it shares no thread and no memory with the proxy. `/N` is N megabytes. */
const ORIGIN = `const block = crypto.randomBytes(${MB});
const server = https.createServer({ cert: process.env.CERT, key: process.env.KEY }, (request, response) => {
  const blocks = Array(Number(request.url.slice(1))).fill(block);
  response.writeHead(200, { "content-type": "application/octet-stream", "content-length": blocks.length * ${MB} });
  stream.pipeline(stream.Readable.from(blocks), response, () => {});
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));`;

function megabytesPerSecond(printed: string, megabytes: number): number {
  const [size, speed = 0] = printed.split(",").map(Number);
  if (size !== megabytes * MB) throw new Error(`The download went wrong: ${printed}`);
  return speed / MB;
}

async function download(sandbox: Sandbox, host: string, megabytes: number): Promise<number> {
  const { stdout, stderr } = await bash(sandbox, `${CURL.join(" ")} https://${host}/${megabytes}`, 600_000);
  return megabytesPerSecond(stdout + stderr, megabytes);
}

/** The most resident memory in each half of a long download. Flat memory makes the two alike. */
async function memoryFigure(sandbox: Sandbox, host: string): Promise<Figure> {
  const [server, guest]: [number[], number[]] = [[], []];
  let finished = false;
  const downloading = download(sandbox, host, MEMORY_MB).finally(() => {
    finished = true;
  });
  const sample = async (): Promise<void> => {
    while (!finished) {
      guest.push(Number((await bash(sandbox, "ps -o rss= -p $PPID; sleep 0.1")).stdout) / 1024);
      server.push(process.memoryUsage.rss() / MB);
    }
  };
  await Promise.all([downloading, sample()]);
  const peaks = (all: number[]): string =>
    [all.slice(0, all.length / 2), all.slice(all.length / 2)]
      .map((half) => Math.max(...half).toFixed(0))
      .join(" then ");
  const result = `server ${peaks(server)} MB, guest ${peaks(guest)} MB`;
  return { measure: `memory over 2 GB, ${host.split(".")[0]}`, result, aim: "flat" };
}

export async function egressFigures(): Promise<Figure[]> {
  const authority = await testAuthority();
  const { certificate, key } = await issueCertificate(authority, [...HOSTS, "direct.test"]);
  const origin = spawn(process.execPath, ["-e", ORIGIN], { env: { CERT: certificate, KEY: key } });
  const { disks, guestPath, dispose } = await testDisks();
  try {
    const port = Number(String(await once(origin.stdout, "data")));
    const trusted = join(dirname(guestPath), "authority.pem");
    writeFileSync(trusted, authority.certificate);
    const direct = async (): Promise<number> => {
      const route = ["--noproxy", "*", "--cacert", trusted, "--connect-to", `::127.0.0.1:${port}`];
      const { stdout } = await promisify(execFile)("curl", [
        ...CURL.slice(1),
        ...route,
        `https://direct.test/${SPEED_MB}`,
      ]);
      return megabytesPerSecond(stdout, SPEED_MB);
    };
    await disks.create("bench");
    const lease = await started(disks, "bench");
    const { sandbox } = lease;
    const close = await connectToEgress(
      lease,
      HOSTS.map((host) => `${host}=127.0.0.1:${port}`),
      {
        allowlist: [
          { domain: "tunnelled.test" },
          { domain: "intercepted.test", transform: { "x-key": "a-secret-to-mask" } },
        ],
      },
    );

    // Interleaved, so that a change in the machine's load touches all alike.
    const speeds: [number[], number[], number[]] = [[], [], []];
    for (let round = 0; round < ROUNDS; round++) {
      speeds[0].push(await direct());
      speeds[1].push(await download(sandbox, "tunnelled.test", SPEED_MB));
      speeds[2].push(await download(sandbox, "intercepted.test", SPEED_MB));
    }
    const [plain = 0, tunnelled = 0, intercepted = 0] = speeds.map((samples) => percentile(samples, 0.5));
    const share = (speed: number): string => `${speed.toFixed(0)} MB/s, ${(speed / plain).toFixed(2)} of direct`;
    const figures = [
      {
        measure: "a direct download",
        result: `${plain.toFixed(0)} MB/s, at load ${loadavg()[0]?.toFixed(1)}`,
        aim: "none",
      },
      { measure: "tunnelled from a sandbox", result: share(tunnelled), aim: "0.25" },
      { measure: "intercepted, with a secret to mask", result: share(intercepted), aim: "0.125" },
    ];
    for (const host of HOSTS) figures.push(await memoryFigure(sandbox, host));
    close();
    return figures;
  } finally {
    origin.kill();
    await dispose();
  }
}
