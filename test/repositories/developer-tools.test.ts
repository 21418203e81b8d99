import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { devSandbox } from "../support/dev-sandbox.ts";
import { startOrigin } from "../support/origin.ts";
import { zipOf } from "../support/package-index.ts";

async function serve(name: string, pages: Record<string, string | Buffer>) {
  const origin = await startOrigin([name], ({ url = "" }, response) =>
    response.writeHead(url in pages ? 200 : 404, { "content-type": "text/plain" }).end(pages[url]),
  );
  onTestFinished(origin.close);
  return origin;
}

test("the host's Go installs a program from the default module proxy", async () => {
  const [module, manifest] = ["example.test/tiny", "module example.test/tiny\n"];
  const source = 'package main\nfunc main() { println("installed") }\n';
  const { hosts } = await serve("proxy.golang.org", {
    [`/${module}/@v/list`]: "v1.0.0\n",
    [`/${module}/@v/v1.0.0.info`]: '{"Version":"v1.0.0"}',
    [`/${module}/@v/v1.0.0.mod`]: manifest,
    [`/${module}/@v/v1.0.0.zip`]: zipOf({ [`${module}@v1.0.0/go.mod`]: manifest, [`${module}@v1.0.0/m.go`]: source }),
  });
  const { run } = await devSandbox(hosts);
  // Only Google can sign for the checksum database.
  expect(await run(`GOSUMDB=off go install ${module}@latest; tiny 2>&1`)).toBe("installed");
});

const JAVA = `echo 'class Get { public static void main(String[] a) throws Exception {
  new java.net.URL(a[0]).openStream().transferTo(System.out); } }' >Get.java; java Get.java`;

test.for([
  ["wget", "wget -O-"],
  ["java", JAVA],
  ["chromium", "chromium --headless --dump-dom"],
])("%s trusts the proxy, which adds its header", async ([, command]) => {
  const { hosts, requests } = await serve("site.test", { "/": "reached" });
  const { run } = await devSandbox(hosts);
  expect(await run(`${command} https://site.test/`)).toContain("reached");
  expect(requests[0].headers["x-key"]).toBe("proxy-key");
});

// dpkg cannot make its backup link to a file of the host's, such as `hostname`.
const PACKAGES = `mkdir -p /tmp/debs; cd /tmp/debs
  build() { printf 'Package: %s\\nVersion: 99\\nArchitecture: %s\\nMaintainer: t\\nDescription: t\\n%b' "$1" "$(dpkg --print-architecture)" "$2" >$1/DEBIAN/control
    dpkg-deb -b $1 $1.deb >&2; dpkg-deb -f $1.deb; printf 'Filename: %s\\nSize: %s\\nSHA256: %s\\n\\n' $1.deb $(stat -c %s $1.deb) $(sha256sum <$1.deb | cut -c-64); }
  mkdir -p {tiny,hostname}/DEBIAN tiny/usr/bin hostname$(dirname $(dpkg -L hostname | grep bin/hostname$))
  echo 'echo installed' | install /dev/stdin tiny/usr/bin/tiny
  echo 'echo upgraded' | install /dev/stdin hostname$(dpkg -L hostname | grep bin/hostname$)
  install /dev/stdin tiny/DEBIAN/postinst <<<'#!/bin/sh -e
    . /usr/share/debconf/confmodule; groupadd -r tiny; useradd -r -g tiny tiny; chown tiny:adm /usr/bin/tiny'
  echo 'activate-noawait ldconfig' >tiny/DEBIAN/triggers
  { build tiny 'Depends: libc6, hostname (>= 99)\\n'; build hostname; } >Packages`;

test("apt installs a package, and upgrades one of the host's for it", async () => {
  const pages = {};
  const { run, sandbox } = await devSandbox((await serve("apt.test", pages)).hosts);
  expect(await run("apt-get update --print-uris")).toMatch(/^('http:\/\/(deb\.debian\.org|\w+\.ubuntu\.com)\/.*\n?)+$/);
  await run(PACKAGES);
  for (const name of ["Packages", "tiny.deb", "hostname.deb"]) {
    pages[`/${name}`] = await buffer(await sandbox.read(`/tmp/debs/${name}`));
  }
  await run("echo 'deb [trusted=yes] https://apt.test /' >/etc/apt/sources.list");
  const printed = await run("(apt-get update && apt-get install -y tiny) 2>&1");
  expect(printed).not.toMatch(/^(W|E): |warning/m);
  expect(printed).toContain("Processing triggers for libc-bin");
  expect(await run("tiny; hostname")).toBe("installed\nupgraded");
});
