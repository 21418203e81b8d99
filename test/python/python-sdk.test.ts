import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { scriptedModel } from "../../src/models/scripted.ts";
import { textOf } from "../../src/protocol/conversation.ts";
import { startGitServer } from "../support/git-server.ts";
import { obey } from "../support/obedient-model.ts";
import { startOrigin } from "../support/origin.ts";
import { API_KEY, startServer } from "../support/server.ts";

/** The obedient model, which also answers "prompt?" with its system prompt. */
function script({ system, messages }) {
  const said = messages.filter(({ role }) => role === "user").map(({ content }) => textOf(content));
  const results = messages.slice(messages.findLastIndex(({ role }) => role !== "tool") + 1);
  const outputs = results.map(({ result }) => textOf(result.content));
  return said.at(-1) === "prompt?" ? { text: system } : obey(said, outputs);
}

/** A repository, an API that wants a token, and a webhook receiver whose posts can be read from an inbox. */
async function startHosts() {
  const git = await startGitServer();
  const repository = git.repository("sales");
  repository.commit({ "sales.csv": "pears,5\napples,3\n" });
  const api = await startOrigin(["api.test"], ({ headers }, response) =>
    response.end(headers.authorization === "Bearer the-right-token" ? "welcome" : "refused"),
  );
  const posts = [];
  const receiver = await startOrigin(["hooks.test"], async (request, response) => {
    posts.push({ url: request.url, headers: request.headers, body: await text(request) });
    response.end();
  });
  const read = ({ url }, response) => response.end(JSON.stringify(posts.filter((post) => post.url === url)));
  const inbox = await startOrigin([], read, { tls: false });
  const all = [git, api, receiver, inbox];
  onTestFinished(async () => void (await Promise.all(all.map((host) => host.close()))));
  return {
    egressHosts: all.flatMap(({ hosts }) => hosts).join(","),
    variables: { REPOSITORY_URL: repository.url, INBOX_URL: `http://127.0.0.1:${inbox.port}` },
  };
}

test("Google's Python SDK passes the pytest suite beside this file, against a scripted model", async () => {
  execFileSync("python3", ["-m", "venv", ".venv"], { stdio: "inherit" });
  execFileSync(".venv/bin/pip", ["install", "--quiet", "--upgrade", "-r", "test/python/requirements.txt"], {
    stdio: "inherit",
  });
  const { egressHosts, variables } = await startHosts();
  const server = await startServer({ egressHosts });
  onTestFinished(() => server.close());
  server.use(scriptedModel(script));

  const { PATH, PYTEST_ADDOPTS = "" } = process.env;
  const env = { PATH, PYTEST_ADDOPTS, GOOGLE_GEMINI_BASE_URL: server.url, GEMINI_API_KEY: API_KEY, ...variables };
  const pytest = spawn(".venv/bin/python", ["-B", "-m", "pytest", "-p", "no:cacheprovider", "test/python"], {
    env,
    stdio: "inherit",
  });
  expect(await once(pytest, "close")).toEqual([0, null]);
});
