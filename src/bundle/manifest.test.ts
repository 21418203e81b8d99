// biome-ignore-all lint/suspicious/noTemplateCurlyInString: agent.yaml has placeholders of the same form
import { expect, test } from "vitest";
import { parseManifest } from "./manifest.ts";

const parse = (text: string, variables = {}) => parseManifest("agent.yaml", text, variables);

test("reads every key, and merges the three places for an environment", () => {
  const text = `id: triage
base_agent: antigravity-preview-05-2026
description: Sorts refunds.
instructions: |
  Be fair.
tools:
  - type: code_execution
  - type: function
    name: refund
    parameters: {type: object, additionalProperties: false, properties: {orderId: {minimum: 1}}}
base_environment:
  sources: [{type: gcs, source: "gs://b/data", target: /data}]
  env: {A: base, B: base}
environment:
  type: remote
  env: {B: 1.0}
  network:
    allowlist:
      - domain: "*.example.com"
        transform:
          X-Api-Key: Bearer \${TOKEN}
sources:
  - {type: github, source: "https://git.example/a/b", target: /repo}
examples:
  - {title: One, prompt: "Use \${ANYTHING}"}
`;
  const parameters = { type: "object", additionalProperties: false, properties: { orderId: { minimum: 1 } } };
  expect(parse(text, { TOKEN: "t" })).toEqual({
    findings: [],
    manifest: {
      id: "triage",
      description: "Sorts refunds.",
      instructions: "Be fair.\n",
      tools: [{ type: "code_execution" }, { type: "function", name: "refund", parameters }],
      environment: {
        env: { A: "base", B: "1.0" },
        network: { allowlist: [{ domain: "*.example.com", transform: { "X-Api-Key": "Bearer t" } }] },
        sources: [
          { type: "gcs", source: "gs://b/data", target: "/data" },
          { type: "repository", source: "https://git.example/a/b", target: "/repo" },
        ],
      },
    },
  });
});

test.each([
  ["", {}],
  ["environment: remote", {}],
  ["environment: env_1", { environment: { environment_id: "env_1" } }],
  ["Tools: [Code-Execution, urlContext]", { tools: [{ type: "code_execution" }, { type: "url_context" }] }],
  ["description: Use when: asked", { description: "Use when: asked" }],
  ["baseEnvironment: {network: {allowlist: []}}", { environment: { network: { allowlist: [] } } }],
  ["environment:\n\tnetwork:\n\t\tallowlist:", { environment: { network: { allowlist: [] } } }],
  [
    "environment: {network: {allowlist: [a.example]}}",
    { environment: { network: { allowlist: [{ domain: "a.example" }] } } },
  ],
  ["environment: {network: Off}", { environment: { network: "disabled" } }],
  ["base_environment: &b {network: disabled}\nenvironment: {<<: *b}", { environment: { network: "disabled" } }],
])("accepts %j", (text, manifest) => {
  const parsed = parse(text);
  expect(parsed.findings.filter(({ severity }) => severity === "error")).toEqual([]);
  expect(parsed.manifest).toEqual(manifest);
});

test("a variable's content stays one value, and is not filled in again", () => {
  const value = "x\nenvironment: other ${B} $&";
  const text = "# ${UNSET}\ninstructions: ${A} $${HOME}";
  expect(parse(text, { A: value })).toEqual({ manifest: { instructions: `${value} \${HOME}` }, findings: [] });
});

test.each([
  ["id: a\nnetwork: disabled", 2, 'Unknown key "network" at the top'],
  ["environment:\n  netwrok: disabled", 2, 'Unknown key "netwrok" in environment'],
  ["environment:\n  network:\n    allow: []", 3, 'Unknown key "allow"'],
  ["environment:\n  network:\n    allowlist:\n      - domain: a\n        header: b", 5, 'Unknown key "header"'],
  ["environment:\n  network:", 2, "write `disabled`"],
  ["environment:\n  network:\n    allowlist:\n      - *.example.com", 4, "Quote it"],
  ["id: a\ninstructions: ${constructor}", 2, "constructor is not set"],
  ["tools:\n  - code_execution\n  - shell", 3, "code_execution"],
  ["id: a\nID: b", 2, "twice"],
  ["id: a\ntools: [a\nsources: []", 3, "not valid YAML"],
  ["id: a\n---\nid: b", 2, "Remove this `---` line"],
  ["```yaml\nid: a\n```", 1, "code fence"],
  ["- a", 1, "key: value"],
  ["examples: &a [*a, *a]", 1, "too large"],
])("refuses %j at line %i", (text, line, words) => {
  const { manifest, findings } = parse(text);
  expect(manifest).toEqual({});
  expect(findings).toContainEqual({
    severity: "error",
    file: "agent.yaml",
    line,
    message: expect.stringContaining(words),
  });
});

test("no message repeats a variable's value", () => {
  const { findings } = parse("tools: ['${KEY}']\nenvironment: {network: '${KEY}', type: '${KEY}'}", { KEY: "secret" });
  expect(findings).toHaveLength(3);
  expect(JSON.stringify(findings)).not.toContain("secret");
});
