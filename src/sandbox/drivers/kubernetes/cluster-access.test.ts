import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileTree } from "../../../../test/support/file-tree.ts";
import { findCluster } from "./cluster-access.ts";

const kubeconfig = (user, cluster = "certificate-authority: ca.pem") => `current-context: work
contexts:
- { name: other, context: { cluster: none, user: none } }
- { name: work, context: { cluster: c, user: u, namespace: agents } }
clusters:
- name: c
  cluster:
    server: https://cluster.test:6443/
    ${cluster}
users:
- name: u
  user: ${user}
`;
const fromFile = (config, more = {}) =>
  findCluster({ KUBECONFIG: join(fileTree({ config, "ca.pem": "CA", ...more }), "config") });

test("in a Pod, a rotated token is picked up", async () => {
  const account = fileTree({ token: "first\n", namespace: "berth", "ca.crt": "CA" });
  const access = await findCluster({ KUBERNETES_SERVICE_HOST: "fd00::1", KUBERNETES_SERVICE_PORT: "443" }, account);
  expect(access).toMatchObject({ server: "https://[fd00::1]:443", namespace: "berth", tls: { ca: "CA" } });
  expect(await access.credentials()).toEqual({ token: "first" });
  writeFileSync(join(account, "token"), "second");
  expect(await access.credentials()).toEqual({ token: "second" });
});

test("a kubeconfig's paths are relative to it, and a BOM or CRLF changes nothing", async () => {
  const config = kubeconfig(`{ client-certificate-data: ${btoa("CERT")}, client-key: key.pem, tokenFile: token }`);
  for (const saved of [config, `\ufeff${config.replaceAll("\n", "\r\n")}`]) {
    const access = await fromFile(saved, { "key.pem": "KEY", token: "T\n" });
    const tls = { ca: "CA", rejectUnauthorized: true };
    expect(access).toMatchObject({ server: "https://cluster.test:6443", namespace: "agents", tls });
    expect(await access.credentials()).toEqual({ cert: "CERT", key: "KEY", token: "T" });
  }
});

test.each([
  ["2999-01-01T00:00:00Z", 1],
  ["2000-01-01T00:00:00Z", 2],
])("a credential plugin whose token ends at %s is run %i time(s)", async (expirationTimestamp, runs) => {
  const log = join(fileTree({ log: "" }), "log");
  const answer = JSON.stringify({ status: { token: "T", expirationTimestamp } });
  const exec = { apiVersion: "v1", command: "/bin/sh", args: ["-c", `echo >>${log}; echo '${answer}'`] };
  const { credentials } = await fromFile(kubeconfig(JSON.stringify({ exec })));
  await Promise.all([credentials(), credentials()]);
  expect(await credentials()).toEqual({ token: "T" });
  expect(readFileSync(log, "utf8")).toHaveLength(runs);
});

test.each([
  ["/bin/sh", "echo please log in >&2; exit 1", "please log in"],
  ["/bin/sh", "exit 3", "3"],
  ["/nowhere/plugin", "", "ENOENT"],
])("a credential plugin that fails is explained without its arguments (%#)", async (command, script, cause) => {
  const exec = { apiVersion: "v1", command, args: ["-c", script, "--client-secret=hush"] };
  const { credentials } = await fromFile(kubeconfig(JSON.stringify({ exec })));
  const { message } = await credentials().catch((error) => error);
  expect(message).toContain(cause);
  expect(message).not.toContain("hush");
});

test.each([
  [kubeconfig("{}").replace("current-context: work", "current-context: gone"), 'no context named "gone"'],
  [kubeconfig("{}").replace("https", "http"), "server"],
  [kubeconfig("{}", "certificate-authority: lost.pem"), "lost.pem"],
  [kubeconfig("{ token: hush ]"), "line"],
])("a broken kubeconfig gets its cause and the fix, and is not quoted (%#)", async (config, cause) => {
  const { code, message } = await fromFile(config).catch((error) => error);
  expect([code, message]).toEqual(["failed_precondition", expect.stringContaining(cause)]);
  expect(message).toContain("Set KUBECONFIG");
  expect(message).not.toContain("hush");
});
