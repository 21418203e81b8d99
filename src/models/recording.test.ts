import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { drain, said, user } from "../../test/support/mock-provider-wire.ts";
import { recordTo, replayFrom } from "./recording.ts";
import { scriptedModel } from "./scripted.ts";

async function fileWith(content) {
  const folder = await mkdtemp(join(tmpdir(), "berth-recording-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  const file = join(folder, "run.json");
  if (content !== undefined) await writeFile(file, content);
  return file;
}
const json = (turns) => JSON.stringify({ version: 1, model: "scripted", turns }, null, 2);
const replay = async (...texts) => replayFrom(await fileWith(json(texts.map((text) => ({ text })))));

/** Adds an exchange to `messages`. */
async function talk(model, messages = []) {
  messages.push(user("Hello"));
  const reply = await drain(model.stream({ system: "", tools: [], messages }, new AbortController().signal));
  messages.push(said(...reply.parts));
  return reply;
}
const hear = async (model, messages) => (await talk(model, messages)).parts[0].text;

test("the file is whole after each turn, and replays what was said", async () => {
  const usage = { input: 9, cached: 1, output: 2, thought: 3 };
  const calls = [
    { name: "read_file", arguments: { path: "a" } },
    { name: "read_file", arguments: "{broken" },
  ];
  const turns = [
    { thought: "Hmm", calls, usage },
    { text: "Cut", usage, truncated: true },
  ];
  const file = await fileWith();
  const recorder = recordTo(file, scriptedModel(turns));
  for (const count of [1, 2]) {
    await talk(recorder);
    expect(JSON.parse(await readFile(file, "utf8"))).toEqual(JSON.parse(json(turns.slice(0, count))));
  }
  expect(await readdir(dirname(file))).toEqual(["run.json"]);

  const [model, messages] = [await replayFrom(file), []];
  expect(model.name).toBe("replay/scripted");
  expect(await talk(model, messages)).toMatchObject({
    usage,
    parts: [{ text: "Hmm" }, calls[0], { malformed: "{broken" }],
  });
  expect(await talk(model, messages)).toMatchObject({ truncated: true, parts: [{ text: "Cut" }] });
});

test("each conversation has its own place, even past an empty turn, and another recording starts afresh", async () => {
  const [model, messages] = [await replay("One", "", "Three"), []];
  expect([await hear(model, messages), await hear(model, []), await hear(model, messages)]).toEqual(["One", "One", ""]);
  expect(await hear(await replay("Other"), messages)).toBe("Other");
  expect(await hear(await replay("One", "", "Three"), messages)).toBe("Three");
  await expect(talk(model, messages)).rejects.toThrow("ends after turn 3");
});

test("a byte order mark and CRLF change nothing", async () => {
  const file = await fileWith(`\ufeff${json([{ text: "Hi" }]).replaceAll("\n", "\r\n")}`);
  expect(await hear(await replayFrom(file))).toBe("Hi");
});

test.for([
  [undefined, "no such file"],
  ["{", "JSON"],
  [json([]), "at least one turn"],
  [json([{ txt: "Hi" }]), 'turns[0]: Unrecognized key: "txt"'],
  [json([{ calls: [{ name: "read_file" }] }]), "turns[0].calls[0].arguments"],
  ['{"version": 2}', "version 1"],
])("a bad file is named, with its fault (%#)", async ([content, fault]) => {
  const file = await fileWith(content);
  const error = await replayFrom(file).catch((thrown) => thrown);
  expect(error).toMatchObject({ name: "BerthError", message: expect.stringContaining(fault) });
  expect(error.message).toContain(file);
});

test("a recording that cannot be written fails the turn", async () => {
  const file = join(await fileWith("a file"), "run.json");
  await expect(talk(recordTo(file, scriptedModel(["Hi"])))).rejects.toThrow("Cannot write the recording");
});
