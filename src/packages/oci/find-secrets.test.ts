import { expect, test } from "vitest";
import { findSecrets } from "./find-secrets.ts";

/** Put together here, so that this file holds nothing that looks like a secret. */
const noise = (length) => "A1b2C3d4".repeat(10).slice(0, length);
const scan = (text, path = "notes.md", dotenv = {}) =>
  findSecrets([{ path, content: Buffer.from(text), executable: false }], dotenv);
const variable = (name) => `\${${name}}`;

test.each([
  `ghp_${noise(36)}`,
  `AKIA${noise(16).toUpperCase()}`,
  `AIza${noise(35)}`,
  `sk-ant-${noise(60)}`,
  `Bearer ${noise(30)}`,
  `postgres://app:${noise(12)}@db.test/a`,
  `-----BEGIN OPENSSH PRIVATE KEY-----\n${noise(64)}`,
])("finds the line of %s, however the file was saved", (secret) => {
  const text = `one\n\nkey = ${secret}\n`;
  const saved = [
    text,
    text.replaceAll("\n", "\r\n"),
    text.replaceAll("\n", "\r"),
    Buffer.from(`\uFEFF${text}`, "utf16le"),
  ];
  for (const each of saved) {
    expect(scan(each)).toMatchObject([{ file: "notes.md", line: 3 }]);
    expect(JSON.stringify(scan(each))).not.toMatch(/a1b2/i);
  }
});

test.each([
  `ghp_${"x".repeat(36)}`,
  "Authorization: Bearer $TOKEN",
  "Basic understanding-of-the-subject-matter",
  "postgres://user:password123@localhost/a",
  "It starts with -----BEGIN PRIVATE KEY----- and goes on.",
  `ghp_${noise(36)} # not-a-secret`,
])("lets %s through", (text) => {
  expect(scan(text)).toEqual([]);
});

test("knows the secrets of the author's .env, in any shape", () => {
  const findings = scan("a\ncorrect horse, eu-west-1", "a.md", { DB_PASSWORD: "correct horse", REGION: "eu-west-1" });
  expect(findings).toMatchObject([{ line: 2, message: expect.stringContaining("DB_PASSWORD") }]);
});

test("in agent.yaml, a header or a secret variable must come from a variable", () => {
  const yaml = `tools:
  - { type: mcp_server, name: m, url: "https://m.test", headers: { X-Key: one } }
environment:
  env: { API_TOKEN: { value: two }, MODE: fast, OTHER_TOKEN: { credential: stored } }
  network:
    allowlist:
      - domain: a.test
        Transform:
          - Authorization: three
          - { X-Key: "${variable("KEY")}", Accept: text/plain }`;
  expect(scan(yaml, "agent.yaml").map(({ line }) => line)).toEqual([2, 4, 9]);
  expect(JSON.stringify(scan(yaml, "agent.yaml"))).not.toMatch(/\b(one|two|three)\b/);
});
