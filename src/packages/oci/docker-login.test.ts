import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileTree } from "../../../test/support/file-tree.ts";
import { dockerLogin } from "./docker-login.ts";

const auth = Buffer.from("me:a:b").toString("base64");
const ME = { username: "me", password: "a:b" };
const HELPER = `#!/bin/sh
read -r host
case $1/$host in
  get/r.test) echo '{"Username":"held","Secret":"s"}' ;;
  get/token.test) echo '{"Username":"<token>","Secret":"t"}' ;;
  get/broken.test) echo 'hunter2'; exit 1 ;;
  *) echo 'credentials not found in native keychain'; exit 1 ;;
esac`;

function loginFrom(config, host = "r.test") {
  const text = typeof config === "string" ? config : JSON.stringify(config);
  const folder = fileTree({ "config.json": text, "docker-credential-own": HELPER });
  chmodSync(join(folder, "docker-credential-own"), 0o755);
  return dockerLogin(host, { DOCKER_CONFIG: folder, PATH: folder });
}

test.each([
  [{ auths: { "r.test": { auth } } }, "r.test", ME],
  [{ auths: { "https://R.test/v1/": { auth } } }, "r.test", ME],
  [{ auths: { "r.test": { auth } } }, "r.test:5000", undefined],
  [{ auths: { "https://index.docker.io/v1/": { auth } } }, "docker.io", ME],
  [{ auths: { "r.test": { auth, identitytoken: "t" } } }, "r.test", { identityToken: "t" }],
  [`\uFEFF{"auths":\r\n{"r.test":{"auth":"${auth}"}}}`, "r.test", ME],
  [{ credsStore: "own", auths: { "r.test": {} } }, "r.test", { username: "held", password: "s" }],
  [{ credsStore: "absent", credHelpers: { "token.test": "own" } }, "token.test", { identityToken: "t" }],
  [{ credsStore: "own" }, "other.test", undefined],
  ["", "r.test", undefined],
])("reads %j for %s", async (config, host, login) => {
  expect(await loginFrom(config, host)).toEqual(login);
});

test("a broken file or helper is named, and not quoted", async () => {
  await expect(loginFrom('{"auths": hunter2')).rejects.toThrow(/^(?!.*hunter2).*config\.json is not JSON/);
  await expect(loginFrom({ credsStore: "own" }, "broken.test")).rejects.toThrow(/^(?!.*hunter2).*-own failed/);
  await expect(loginFrom({ credsStore: "absent" })).rejects.toThrow(/docker-credential-absent is not installed/);
});
