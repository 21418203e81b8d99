import { spawn } from "node:child_process";
import { once } from "node:events";
import { stripVTControlCharacters } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { shellWord } from "../src/cli/process.ts";
import { packagePath } from "../src/settings/package-path.ts";
import { berth, modelVariables, spawnBerth } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { fileTree } from "./support/file-tree.ts";
import { chatDelta, mockCompatibleServer, mockServer, writeEvents } from "./support/mock-provider.ts";
import { obeyChat } from "./support/obedient-model.ts";

let data;
let mock;
let env;
beforeAll(async () => {
  data = dataFolder();
  mock = await mockCompatibleServer(obeyChat);
  env = { BERTH_DATA_DIR: data.path, ...modelVariables(mock) };
});
afterAll(() => Promise.all([data.remove(), mock.close()]));

const CTRL_C = "\x03";
const CTRL_D = "\x04";
const agentFolder = (files = {}) => fileTree({ "AGENTS.md": "Be brief.", ...files });
const said = (model = mock) =>
  model.requests.at(-1).messages.flatMap(({ role, content }) => (role === "user" ? content : []));

async function modelOf(script) {
  const model = await mockCompatibleServer(script);
  onTestFinished(model.close);
  return model;
}

/** `berth chat` in a pseudo-terminal, at its first prompt. Each `shows` looks only past what the last one found. */
async function terminal(model = mock, ...args) {
  const command = [process.execPath, packagePath("bin/berth.js"), "chat", agentFolder(), ...args].map(shellWord);
  const child = spawn("script", ["-qec", `exec ${command.join(" ")}`, "/dev/null"], {
    cwd: "/",
    env: { PATH: process.env.PATH, TERM: "xterm", ...env, ...modelVariables(model) },
  });
  const ended = once(child, "close").then(([code]) => code);
  onTestFinished(() => child.kill() && ended);
  let raw = "";
  let seen = 0;
  child.stdout.setEncoding("utf8").on("data", (text) => (raw += text));
  const shows = async (...texts) => {
    for (const text of texts) {
      const rest = () => stripVTControlCharacters(raw).slice(seen);
      await vi.waitFor(() => expect(rest()).toContain(text), 25_000);
      seen += rest().indexOf(text) + text.length;
    }
  };
  await shows("you> ");
  return { shows, ended, raw: () => raw, type: (keys) => child.stdin.write(keys) };
}

describe("in a terminal", () => {
  test("Ctrl-C ends the turn and its command, and the chat goes on in the same sandbox", async () => {
    const chat = await terminal();
    chat.type("$ echo $((6*7)) > /kept; echo made-$?\r");
    await chat.shows("made-0", "you> ");
    chat.type("$ sleep 987\r");
    await chat.shows("> bash sleep 987");
    chat.type(CTRL_C);
    await chat.shows("cancelled", "you> ");
    chat.type("$ echo $(cat /kept) sleeping=$(pgrep -cx sleep)\r");
    await chat.shows("42 sleeping=0", "you> ");
    chat.type(CTRL_D);
    expect(await chat.ended).toBe(0);
  });

  test("Ctrl-C at the prompt drops the draft, then says how to leave", async () => {
    const chat = await terminal();
    chat.type(`draft${CTRL_C}${CTRL_C}`);
    await chat.shows("To leave, press Ctrl-D", "you> ");
    chat.type("hello\r");
    await chat.shows("You said: hello", "you> ");
    chat.type("/exit\r");
    expect(await chat.ended).toBe(0);
    expect(said()).toEqual(["hello"]);
    expect(chat.raw().lastIndexOf("[?2004l")).toBeGreaterThan(chat.raw().lastIndexOf("[?2004h"));
  });

  test("pasted lines are one message, whether or not the terminal marks them", async () => {
    const chat = await terminal();
    chat.type("\x1b[200~one\r");
    await chat.shows("...> ");
    chat.type("\r\ttwo\r/exit\x1b[201~");
    await chat.shows("/exit");
    chat.type(" now\r");
    await chat.shows("You said", "you> ");
    chat.type("three\rfour\r");
    await chat.shows("You said", "you> ");
    expect(said()).toEqual(["one\n\n\ttwo\n/exit now", "three\nfour"]);
  });

  test("the answer shows before it is whole, and an escape sequence split across deltas does not", async () => {
    let stream;
    const model = await mockServer((response) => {
      stream = response;
      writeEvents(stream, [chatDelta({ role: "assistant", content: "early\x1b" })]);
    });
    onTestFinished(model.close);
    const chat = await terminal(model);
    chat.type("hi\r");
    await chat.shows("early");
    writeEvents(stream, [chatDelta({ content: "]0;title\x07 late" }), chatDelta({}, "stop"), "[DONE]"]);
    stream.end();
    await chat.shows("late", "you> ");
    expect(chat.raw()).toContain("early late\r\n");
  });

  test("a paused run goes on at Enter", async () => {
    const chat = await terminal(await modelOf(untilToldToContinue));
    chat.type("work\r");
    await chat.shows("Berth told the model", "paused:", "Press Enter to go on", "you> ");
    chat.type("\r");
    await chat.shows("All done.", "you> ");
  });
});

function untilToldToContinue({ messages }) {
  return messages.at(-1).content === "continue"
    ? "All done."
    : { calls: [{ name: "list_files", arguments: { path: "/workspace" } }] };
}

describe("from a pipe", () => {
  test("each line is a turn; --file and --continue work", async () => {
    const cwd = agentFolder();
    const file = `${fileTree({ note: "given" })}/note`;
    const stdin = "\uFEFFhello\r\n\r\n$ mv /workspace/note /moved && echo done";
    const first = await berth(["chat", "--file", file], { env, cwd, stdin });
    expect(first).toMatchObject({ code: 0, stdout: "You said: hello\ndone\n" });
    const second = await berth(["chat", "--continue"], { env, cwd, stdin: "$ cat /moved\n/exit\nnot sent\n" });
    expect(second).toMatchObject({ code: 0, stdout: "given\n" });
    expect(said()).toHaveLength(3);
    expect(first.stderr + second.stderr).not.toContain("\x1b");
  });

  test("a turn that does not complete ends the chat with its code", async () => {
    const model = await modelOf(untilToldToContinue);
    const options = { env: { ...env, ...modelVariables(model) }, stdin: "work\ncontinue\n" };
    expect(await berth(["chat", agentFolder()], options)).toMatchObject({ code: 3, stdout: "" });
  });

  test("a signal ends a chat that waits for its next line", async () => {
    const { child, printed, ended } = spawnBerth(["chat", agentFolder()], { env });
    child.stdin.write("hello\n");
    await printed(/You said: hello\n/);
    child.kill("SIGTERM");
    expect((await ended).code).toBe(130);
  });
});
