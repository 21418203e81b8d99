import { createHash } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Sandbox } from "../../src/sandbox/sandbox.ts";
import { startGitServer } from "./git-server.ts";
import { type Origin, startOrigin } from "./origin.ts";
import { startPackageIndex } from "./package-index.ts";
import { bash, started } from "./sandbox.ts";
import { connectToEgress } from "./sandbox-egress.ts";
import type { MakeDisks } from "./sandbox-suite.ts";

const KEY = "key-that-the-proxy-adds";
const WAYS = [
  { way: "with proxy variables", prefix: "" },
  { way: "without them", prefix: "unset {http,https}_proxy {HTTP,HTTPS}_PROXY" },
];

/** Each prints "reached", given `$HOST`. Its origin has two names, and only `NAME.test` is allowed. */
const CLIENTS = [
  ["curl", "site", "curl -fsS https://$HOST"],
  ["urllib", "site", `python -c "import urllib.request as r; print(r.urlopen('https://$HOST').read().decode())"`],
  [
    "requests",
    "site",
    `python -c "import requests; r = requests.get('https://$HOST'); r.raise_for_status(); print(r.text)"`,
  ],
  [
    "fetch",
    "site",
    `node -e "fetch('https://$HOST').then(async (r) => console.log(r.ok ? await r.text() : assert.fail(String(r.status))))"`,
  ],
  ["pip", "packages", "pip install -vv --no-cache-dir -t . -i https://$HOST/simple tiny >&2; python -m tiny"],
  ["npm", "packages", `npm install --cache cache --no-audit --registry https://$HOST/npm tiny >&2; node -r tiny -e ""`],
  ["git", "git", "git clone -q https://$HOST/repo.git; cat repo/file"],
];

const FRAME_OF_HI = Buffer.of(0x81, 2, ...Buffer.from("hi"));
const WEBSOCKET = `node --experimental-websocket -e "
  const socket = new WebSocket('wss://$HOST');
  socket.onopen = () => socket.send('hi');
  socket.onmessage = ({ data }) => process.stdout.write(data, () => process.exit())"`;
/** The second line is sent only after the echo of the first has come back. */
const STREAMED = `node -e "
  const request = https.request('https://$HOST/echo', { method: 'POST' }, (response) => {
    response.once('data', () => request.end('second')).pipe(process.stdout);
  });
  request.write('first\\n')"`;

async function startSite() {
  const site = await startOrigin(["site.test", "other-site.test", "tunnelled.test"], (request, response) =>
    request.url === "/echo" ? request.pipe(response) : response.end("reached"),
  );
  site.server.on("upgrade", ({ headers }, socket) => {
    const hash = createHash("sha1").update(`${headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`);
    const lines = ["Upgrade: websocket", "Connection: Upgrade", `Sec-WebSocket-Accept: ${hash.digest("base64")}`];
    socket.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("\r\n")}\r\n\r\n`);
    socket.on("error", () => {}).once("data", () => socket.write(FRAME_OF_HI));
  });
  return site;
}

/** Real programs in a sandbox of any driver, behind the real proxy. */
export function describeClients(name: string, makeDisks: MakeDisks) {
  let sandbox: Sandbox;
  let origins: Record<string, Origin>;
  const cleanUps: (() => unknown)[] = [];

  beforeAll(async () => {
    const packages = await startPackageIndex(["packages.test", "other-packages.test"]);
    packages.addWheel("tiny", { "tiny.py": "print('reached')" });
    packages.addNpmPackage("tiny", { "index.js": "console.log('reached')" });
    const git = await startGitServer(["git.test", "other-git.test"]);
    git.repository("repo").commit({ file: "reached" });
    origins = { site: await startSite(), packages, git };
    const { disks, dispose } = await makeDisks();
    cleanUps.push(dispose, ...Object.values(origins).map((origin) => origin.close));
    await disks.create("a");
    const lease = await started(disks, "a");
    const keyed = Object.keys(origins).map((origin) => ({ domain: `${origin}.test`, transform: { "x-key": KEY } }));
    const hosts = Object.values(origins).flatMap((origin) => origin.hosts);
    cleanUps.unshift(await connectToEgress(lease, hosts, { allowlist: [...keyed, { domain: "tunnelled.test" }] }));
    sandbox = lease.sandbox;
  });
  afterAll(async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  });

  describe.each(WAYS)(`${name}: $way`, ({ prefix }) => {
    const run = (host: string, script: string) =>
      bash(sandbox, `set -e; cd $(mktemp -d); HOST=${host}\n${prefix}\n${script}`);

    test.each(CLIENTS)("%s reaches an allowed host with the header added, and no other", async (_, origin, script) => {
      const { requests } = origins[origin];
      requests.length = 0;
      const refused = await run(`other-${origin}.test`, script);
      expect(refused.stderr).toContain("403");
      expect(refused.exitCode).not.toBe(0);
      expect(requests).toEqual([]);
      const { stdout, stderr } = await run(`${origin}.test`, script);
      expect(stdout.trim(), stderr).toBe("reached");
      expect(new Set(requests.map(({ headers }) => headers["x-key"]))).toEqual(new Set([KEY]));
    });

    test("a host that needs no header is tunnelled, and shows its own certificate", async () => {
      const script = "curl -fsSo /dev/null -w '%{certs}' https://$HOST | sed -n /BEGIN/,/END/p | head -5";
      const own = (origins.site.server as unknown as { cert: string }).cert.split("\n").slice(0, 5).join("\n");
      expect((await run("tunnelled.test", script)).stdout.trim()).toBe(own);
      expect((await run("site.test", script)).stdout.trim()).not.toBe(own);
    });

    test("a server of the agent's own is reached directly", async () => {
      const script = `python -m http.server -b 127.0.0.1 80 &>/dev/null & trap "kill $!; wait" EXIT
        echo own >file; curl -fs --retry 30 --retry-all-errors --retry-delay 1 http://$HOST/file`;
      expect((await run("localhost", script)).stdout).toBe("own\n");
    });
  });

  // Node ignores the proxy variables either way.
  test.each(["site.test", "tunnelled.test"])(`${name}: a WebSocket and streamed bodies pass to %s`, async (host) => {
    expect((await bash(sandbox, `HOST=${host}; ${WEBSOCKET}`)).stdout).toBe("hi");
    expect((await bash(sandbox, `HOST=${host}; ${STREAMED}`)).stdout).toBe("first\nsecond");
  });
}
