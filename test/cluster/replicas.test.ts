import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { afterAll, beforeAll, inject, test } from "vitest";
import { checkpointClient } from "../support/checkpoint-suite.ts";
import { startReplicas } from "../support/kubernetes-replicas.ts";
import { startServices } from "../support/kubernetes-services.ts";
import { collect, frames } from "../support/server.ts";

let services;
beforeAll(async () => {
  services = await startServices(inject("cluster"));
});
afterAll(() => services?.stop());

const LONG = { timeout: 180_000, interval: 250 };
const step = (name, script) => `$ curl -fsS http://report.test/${name}; ${script}`;
const results = ({ steps }) => steps.filter(({ type }) => type === "code_execution_result").map(({ result }) => result);

async function setUp(onTestFinished) {
  const cluster = await startReplicas(services);
  onTestFinished(cluster.stop);
  return cluster;
}

// These spend most of their time waiting out a silence, so they run side by side.

test.concurrent("a run streams from the other replica, which continues it; deleting the Pod loses no file", async ({
  expect,
  onTestFinished,
}) => {
  const { replicas, byOwnership, reports, pods, namespace } = await setUp(onTestFinished);
  const input = "$ echo one >/workspace/note\n$ sleep 2; install /bin/echo /usr/local/bin/tool; echo installed";
  const { id, environment_id: environment } = await replicas[0].run(input, { background: true });
  await replicas[0].until(id, ({ type }) => type === "tool_started");
  const [owner, other] = await byOwnership(id);
  const streamed = await collect(frames(await other.send(`/interactions/${id}?stream=true`)));
  expect(streamed.at(-1).interaction.status).toBe("completed");
  expect(streamed).toEqual(await collect(frames(await owner.send(`/interactions/${id}?stream=true`))));

  const next = await other.run("$ tool two >>/workspace/note", { environment, previous_interaction_id: id });
  expect(next.status).toBe("completed");
  await expect.poll(pods, LONG).toHaveLength(1);
  await services.kubernetes.kubectl("delete", "pods", "--all", "-n", namespace);
  for (const replica of [other, owner]) {
    expect((await replica.run("$ tool $(cat /workspace/note)", { environment })).answer).toMatch(/^one two$/m);
  }

  expect((await fetch(`${owner.url}/readyz`)).status).toBe(200);
  const last = owner.run(step("last", "sleep 6; echo drained"), { environment });
  await expect.poll(() => reports, LONG).toContain("last");
  const stopped = owner.stop();
  await expect.poll(async () => (await fetch(`${owner.url}/readyz`)).status).toBe(503);
  expect([(await last).answer, (await stopped).code]).toEqual(["drained", 0]);
  await expect.poll(pods).toEqual([]);
});

test.concurrent("after kill -9 of its owner, the other finishes a run and repeats no command", async ({
  expect,
  onTestFinished,
}) => {
  const { replicas, byOwnership, reports, pods, mock } = await setUp(onTestFinished);
  const input = [step("first", "echo kept >/note"), step("second", "sleep 600"), step("third", "cat /note")];
  const { id } = await replicas[0].run(input.join("\n"), { background: true });
  await expect.poll(() => reports, LONG).toContain("second");
  const [[owner, other], [orphan]] = [await byOwnership(id), await pods()];
  await owner.stop("SIGKILL");

  const run = await other.ended(id);
  expect(run.status).toBe("completed");
  expect(results(run).slice(1)).toEqual([expect.stringContaining("interrupted during this call"), "kept\n"]);
  expect(JSON.stringify(mock.requests.at(-1).messages)).toContain("background processes are gone");
  expect(reports).toEqual(["first", "second", "third"]);
  await expect.poll(pods, LONG).toSatisfy((names) => names.length === 1 && names[0] !== orphan);
});

test.concurrent("a frozen owner that wakes writes no event and no file", async ({ expect, onTestFinished }) => {
  const { replicas, byOwnership, reports, pods } = await setUp(onTestFinished);
  const input = [
    step("first", "echo first >/note"),
    step("second", "sleep 10; echo stale >/note"),
    step("third", "echo third >>/note"),
  ];
  const { id, environment_id: environment } = await replicas[0].run(input.join("\n"), { background: true });
  await expect.poll(() => reports, LONG).toContain("second");
  const [owner, other] = await byOwnership(id);
  owner.child.kill("SIGSTOP");
  const [stale] = await pods();
  expect((await other.ended(id)).status).toBe("completed");
  const events = await other.events(id);
  // Its Pod is still there, with a finished command and a changed file to report.
  expect(await pods()).toContain(stale);

  owner.child.kill("SIGCONT");
  await expect.poll(pods, LONG).not.toContain(stale);
  expect((await owner.run("$ cat /note", { environment })).answer).toBe("first\nthird");
  expect(await owner.events(id)).toEqual(events);
  expect(reports).toEqual(["first", "second", "third"]);
});

test.concurrent("an upload's chunks, a run, its undo and a download may each reach either replica", async ({
  expect,
  onTestFinished,
}) => {
  const [one, other] = (await setUp(onTestFinished)).replicas.map(checkpointClient);
  const { id: environment } = await one.call("/environments", { body: {} });
  const file = `/environments/${environment}/files/workspace/large`;
  const content = randomBytes(3_000_000);
  const { headers } = await one.send(`/upload/v1beta${file}?uploadType=resumable`, { method: "PUT" });
  for (const [index, { url }] of [other, one, other].entries()) {
    const [start, end] = [index * 1_000_000, (index + 1) * 1_000_000];
    const range = { "content-range": `bytes ${start}-${end - 1}/${content.length}` };
    const chunk = { method: "PUT", headers: range, body: content.subarray(start, end) };
    expect((await fetch(headers.get("location").replace(one.url, url), chunk)).status).toBe(index < 2 ? 308 : 200);
  }
  const { id } = await other.run("$ rm /workspace/large", { environment });
  expect(await one.checkpoints(id)).toEqual([{ step: 1, changes: [{ path: "/workspace/large", change: "deleted" }] }]);
  expect(await one.undo(id)).toMatchObject({ http: 200 });
  expect(content.equals(await buffer((await other.send(`${file}?alt=media`)).body))).toBe(true);
});

test.concurrent("a trigger fires once", async ({ expect, onTestFinished }) => {
  const { replicas, reports } = await setUp(onTestFinished);
  const schedule = `${new Date(Date.now() + 70_000).getUTCMinutes()} * * * *`;
  const body = { schedule, time_zone: "UTC", interaction: { agent: "berth", input: step("fired", "true") } };
  const { id } = await replicas[0].call("/triggers", { body });
  const statuses = async () =>
    (await replicas[1].call(`/triggers/${id}/executions`)).trigger_executions.map(({ status }) => status);
  await expect.poll(statuses, LONG).toContain("completed");
  await pause(5000);
  expect([await statuses(), reports]).toEqual([["completed"], ["fired"]]);
});

test("crashes of Postgres lose no event and no file, and repeat no command", async ({ expect, onTestFinished }) => {
  const { replicas, byOwnership, reports } = await setUp(onTestFinished);
  const lines = Array.from({ length: 30 }, (_, line) => `${line}`);
  const input = lines.map((line) => step(line, `echo ${line} | tee -a /lines; sleep 0.1`)).join("\n");
  const { id, environment_id: environment } = await replicas[0].run(input, { background: true });
  const streamed = collect(frames(await replicas[1].send(`/interactions/${id}?stream=true`)));
  for (const line of ["3", "12"]) {
    await expect.poll(() => reports, LONG).toContain(line);
    await services.postgres.restart();
  }
  expect((await streamed).at(-1).interaction.status).toBe("completed");
  expect(results(await replicas[0].ended(id))).toEqual(lines.map((line) => `${line}\n`));
  expect(reports).toEqual(lines);
  const [, other] = await byOwnership(id);
  expect((await other.run("$ cat /lines", { environment })).answer).toBe(lines.join("\n"));
});
