import { expect, test } from "vitest";
import { drain, IMAGE, user } from "../../test/support/mock-provider-wire.ts";
import { scriptedModel } from "./scripted.ts";

const ask = (model, messages = [user("Hello")], signal = new AbortController().signal) =>
  drain(model.stream({ system: "", tools: [], messages }, signal));

test("streams its turns in order, with unique call ids, then says that it has run out", async () => {
  const calls = [{ name: "list_files", arguments: {} }];
  const model = scriptedModel([
    { text: " Two words\n", calls },
    { calls, usage: { input: 7 } },
  ]);
  const [first, second] = [await ask(model), await ask(model)];
  expect(first.chunks.map(({ text }) => text)).toEqual([" ", "Two ", "words\n"]);
  expect(second.parts[0].id).not.toBe(first.parts[1].id);
  expect(second.usage).toEqual({ input: 7, cached: 0, output: 3, thought: 0 });
  await expect(ask(model)).rejects.toThrow("no turn 3");
});

test("keeps each request as it was", async () => {
  const model = scriptedModel(() => "Hi");
  const messages = [user("Hello")];
  await ask(model, messages);
  messages.push(user("Later"));
  expect(model.requests[0].messages).toHaveLength(1);
});

test("an abort ends a turn that never comes", async () => {
  const controller = new AbortController();
  const reply = ask(
    scriptedModel(() => new Promise(() => {})),
    undefined,
    controller.signal,
  );
  controller.abort("stopped");
  await expect(reply).rejects.toBe("stopped");
});

test("an image costs the same whatever its size", async () => {
  const model = scriptedModel(() => "Hi");
  const large = await ask(model, [user({ ...IMAGE, data: "A".repeat(1_000_000) })]);
  expect(large.usage).toEqual((await ask(model, [user(IMAGE)])).usage);
});
