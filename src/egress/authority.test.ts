import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createAuthority, issueCertificate } from "./authority.ts";

const LONG_NAME = `${"a".repeat(60)}.${"b".repeat(60)}.test`;

test("certificates pass OpenSSL's strict checks, which Python 3.13 turns on", async () => {
  const folder = mkdtempSync(join(tmpdir(), "berth-authority-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const authority = await createAuthority();
  const leaf = await issueCertificate(authority, [LONG_NAME, "2001:db8::1"]);
  writeFileSync(join(folder, "root.pem"), authority.certificate);
  const strict = ["verify", "-x509_strict", "-purpose", "sslserver", "-CAfile", "root.pem"];
  const verify = (...flags) =>
    execFileSync("openssl", [...strict, ...flags], { cwd: folder, input: leaf.certificate, stdio: "pipe" }).toString();

  expect(verify("-verify_hostname", LONG_NAME)).toContain("OK");
  expect(verify("-verify_ip", "2001:db8::1")).toContain("OK");
  expect(() => verify("-verify_hostname", "other.test")).toThrow(/mismatch/);
});
