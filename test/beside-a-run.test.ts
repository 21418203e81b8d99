import { expect, onTestFinished, test } from "vitest";
import { modelVariables, spawnBerth } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { fileTree } from "./support/file-tree.ts";
import { mockCompatibleServer } from "./support/mock-provider.ts";
import { obeyChat } from "./support/obedient-model.ts";
import { frames, startServer } from "./support/server.ts";
import { query } from "./support/stored.ts";

const UNTIL_GO = "until [ -e /go ]; do sleep 0.05; done; cat /go";
const ECHO_SERVER = `node -e "http.createServer((request, response) => request.pipe(response)).listen(8123, '::1')"`;

test("a shell opens beside a run, outlives it with a network, and keeps no later run waiting", async () => {
  const server = await startServer();
  onTestFinished(server.close);
  const network = { allowlist: [{ domain: "allowed.test" }] };
  const { id: environment } = await server.call("/environments", { body: { network } });
  const route = `/berth/v1/environments/${environment}/shells`;
  const first = await server.run(`$ ${UNTIL_GO}`, { environment, background: true });
  await server.until(first.id, ({ type }) => type === "tool_started");
  const events = frames(await server.send(route, { body: {} }));
  const { id } = (await events.next()).value;
  const type = async (line) => {
    await server.call(`${route}/${id}/input`, { body: { data: btoa(`${line}\n`) } });
    const { data, code } = (await events.next()).value;
    return code ?? atob(data);
  };
  expect(await type("echo beside >/new; mv /new /go; echo done")).toBe("done\n");
  expect((await server.ended(first.id)).steps.at(-1).content[0].text).toBe("beside");
  expect((await server.run("$ echo second | tee /second", { environment })).answer).toBe("second");
  const curl = "curl -so /dev/null -w '%{http_code}' --retry 20 --retry-all-errors --retry-delay 1 http://other.test";
  expect(await type(`echo $(cat /second) $(${curl} | tail -c 3)`)).toBe("second 403\n");
  expect(await type("exit 4")).toBe(4);
  expect((await server.call(route, { body: { port: 80, command: ["true"] } })).http).toBe(400);
  expect((await server.call(`/environments/${environment}`, { method: "DELETE" })).http).toBe(200);
});

test("berth envs forward and shell reach the sandbox of a berth run in another terminal", async () => {
  const [data, model] = [dataFolder(), await mockCompatibleServer(obeyChat)];
  onTestFinished(() => Promise.all([data.remove(), model.close()]));
  const env = { BERTH_DATA_DIR: data.path, ...modelVariables(model) };
  const cwd = fileTree({ "AGENTS.md": "Obey." });
  const run = spawnBerth(["run", `$ ${UNTIL_GO.replace("/go", "/serve")} 2>/dev/null; ${ECHO_SERVER} & ${UNTIL_GO}`], {
    cwd,
    env,
  });
  await expect.poll(() => model.requests.length).toBe(1);
  const [{ id }] = query(data.path, "select id from environments");
  const forward = spawnBerth(["envs", "forward", id, "8123", "--local-port", "0"], { env });
  onTestFinished(() => [run, forward].forEach(({ child }) => void child.kill()));
  const [url] = await forward.printed(/http:\S+/);
  await expect(fetch(url)).rejects.toThrow();

  const shell = spawnBerth(
    ["envs", "shell", id, "--", "sh", "-c", "touch /serve; read x; echo $x >/new; mv /new /go; cat"],
    { env },
  );
  const body = "0123456789".repeat(30_000);
  const echo = async () => (await (await fetch(url, { method: "POST", body })).text()) === body;
  await expect.poll(echo, { interval: 200 }).toBe(true);
  shell.child.stdin.write("beside\n");
  expect(await run.ended).toMatchObject({ code: 0, stdout: "beside\n" });
  expect(await shell.ended).toMatchObject({ code: 2, stderr: expect.stringContaining("ran its sandbox has exited") });
  forward.child.kill("SIGINT");
  expect(await forward.ended).toMatchObject({ code: 0, stderr: expect.stringContaining("listens on port 8123") });
});
