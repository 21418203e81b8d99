import { expect, test } from "vitest";
import { agent, base, list, MIB, nested, PAST_ONLY, run, section, serverForFile, text } from "./capped.ts";

const { limit, limits, lowered } = section("Requests");
const server = serverForFile();
const send = (request) => server.answerTo(request);
const credential = (more) => ["/credentials", { type: "bearer_token", token: "made-up", ...more }];

limits(send, [
  // As a stream, so that no stated length gives it away.
  ["JSON body", (n) => ["/agents", new Blob(["{}".padEnd(n)]).stream()], /^413 .*over 32 MB/],
  ["JSON nesting", (n) => ["/agents", nested(n)], /^400 .*more than 64 levels/],
  ["JSON values", (n) => ["/agents", { tools: list(n - 2, () => ({})) }], /^413 .*over 100000 values/],
  ["Request line and headers", (n) => ["/agents", undefined, { headers: { pad: text(n) } }], /^431/, PAST_ONLY],
  ["Id of an agent or template", (n) => agent({ id: text(n) }), /^400 .*up to 128/],
  ["A label's key or value", (n) => run({ labels: { a: text(n) } }), /^400 .*up to 63/],
  ["A function's name", (n) => agent({ tools: [{ type: "function", name: text(n) }] }), /^400 .*up to 64/],
  ["`env`, as JSON", (n) => base({ env: { A: text(n - '{"A":""}'.length) } }), /^400 .*at most 100 kB/],
  ["Search in the list of runs", (n) => [`/berth/v1/interactions?search=${text(n)}`], /^400 .*search.*<=200/],
  ["Days of usage", (n) => [`/berth/v1/usage?days=${n}`], /^400 .*days.*<=3660/],
  ["A credential's id", (n) => credential({ id: text(n) }), /^400 .*up to 63/],
  ["A bearer token", (n) => credential({ token: text(n) }), /^400 .*token.*<=16384/],
  [
    "Any other secret",
    (n) => {
      const use = { injection_location: "header", trusted_domains: ["origin.test"] };
      return ["/credentials", { type: "environment_variable", value: text(n), ...use }];
    },
    /^400 .*value.*<=65536/,
  ],
  ["A sign-in to the console", (n) => ["/berth/v1/console/session", "{}".padEnd(n)], /^413 .*over 16 KiB/],
]);

limit("`page_size`", async (most) => {
  const { environment_id } = await server.run(`$ mkdir /many; cd /many; touch $(seq ${most + 1})`);
  const page = await server.call(`/environments/${environment_id}/files/many?page_size=${most + 1}`);
  expect(page.files).toHaveLength(most);
  expect(page.next_page_token).toBeDefined();
});

limit("Versions of an agent", async (most) => {
  const [path, body] = agent();
  await send([path, body]);
  for (let count = 0; count < most; count++) {
    await send([`/agents/${body.id}`, { description: `${count}` }, { method: "PATCH" }]);
  }
  const { versions } = await server.call(`/berth/v1/agents/${body.id}/versions`);
  expect(versions.map(({ version }) => version)).toEqual(list(most, (at) => most + 1 - at));
});

lowered("Saved agents in a project", 2, async ({ answerTo }, most) => {
  for (let count = 0; count < most; count++) expect(await answerTo(agent())).toMatch(/^200/);
  expect(await answerTo(agent())).toMatch(/^400 .*BERTH_MAX_AGENTS/);
});

test.each([
  ["ten million objects", () => ["/interactions", `{"input": [${"{},".repeat(10 * MIB)}{}]}`], /^413 .*values/],
  ["fifteen million levels", () => ["/interactions", nested(15 * MIB)], /^400 .*levels/],
  ["a mistake in every source", () => base({ sources: list(99_000, () => ({})) }), /^400 .*sources\[0\]/],
  ["an image of blanks", () => run({ input: { type: "image", data: `${" ".repeat(4 * MIB)}!` } }), /^400 .*base64/],
])("a body of legal size with %s is refused", async (_, make, refusal) => {
  expect(await send(make())).toMatch(refusal);
});
