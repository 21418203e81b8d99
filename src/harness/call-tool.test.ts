import { expect, test } from "vitest";
import { textOf } from "../protocol/conversation.ts";
import { callTool } from "./call-tool.ts";
import { deleteFile } from "./tools/delete-file.ts";

test("what a hook learns of the sandbox reaches the model, also when it denies", async () => {
  const guard = {
    async before(_, { emit }) {
      await emit({ type: "notice", code: "sandbox", message: "The sandbox was restarted." });
      return "No.";
    },
  };
  const call = { type: "tool_call", id: "a", name: "delete_file", arguments: { path: "/a" } };
  const context = { signal: new AbortController().signal, emit: async () => {} };
  const { content } = await callTool(call, { tools: [deleteFile], functions: [], guard }, context);
  expect(textOf(content)).toBe("Blocked by hook: No.\nThe sandbox was restarted.");
});
