import { existsSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { hasHostGo } from "../../src/sandbox/drivers/local/base/base-runtimes.ts";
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

test.runIf(hasHostGo())("the host's Go installs a program from the default module proxy", async () => {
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
])("%s trusts the proxy, which adds its header", async ([program, command], { skip }) => {
  skip(!existsSync(`/usr/bin/${program}`));
  const { hosts, requests } = await serve("site.test", { "/": "reached" });
  const { run } = await devSandbox(hosts);
  expect(await run(`${command} https://site.test/`)).toContain("reached");
  expect(requests[0].headers["x-key"]).toBe("proxy-key");
});
