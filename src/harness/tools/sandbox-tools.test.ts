import { describe, expect, it } from "vitest";
import * as z from "zod";
import { liveSandbox } from "../../../test/support/live-sandbox.ts";
import { BUILT_IN_TOOLS } from "./built-in.ts";
import { codeExecution } from "./code-execution.ts";
import { useSkill } from "./use-skill.ts";

const FILE_TOOLS = BUILT_IN_TOOLS.filter(({ isFileTool }) => isFileTool);
const live = liveSandbox();
const tool =
  (name: string) =>
  (path: string, rest = {}) =>
    live.call(
      FILE_TOOLS.find((candidate) => candidate.name === name),
      { path, ...rest },
    );
const [read, write, edit, list, remove] = ["read_file", "write_file", "edit_file", "list_files", "delete_file"].map(
  tool,
);
const failed = (part: string) => ({ is_error: true, text: expect.stringContaining(part) });

describe("the schemas", () => {
  it("use only what every provider accepts", () => {
    const schemas = [codeExecution, ...FILE_TOOLS, useSkill].map((each) =>
      z.toJSONSchema(each.parameters, { io: "input" }),
    );
    expect(schemas.map((schema) => schema.required.join())).toEqual([
      "code",
      "path",
      "path,content",
      "path,old_text,new_text",
      "path",
      "path",
      "name",
    ]);
    for (const property of schemas.flatMap((schema) => Object.values(schema.properties))) {
      expect(["string", "number", "boolean"]).toContain(property.type);
      expect(["type", "description", "enum", "minimum", "maximum"]).toEqual(
        expect.arrayContaining(Object.keys(property)),
      );
    }
  });

  it("accept null and unknown keys", async () => {
    const args = { code: "echo ok", language: null, timeout_seconds: null, explanation: "why" };
    expect((await live.call(codeExecution, args)).text).toBe("ok\n");
  });
});

describe("read_file", () => {
  it("reads lines, and explains a range that is not there", async () => {
    await write("notes/a.txt", { content: "\ufeffone\ntwo\nthree" });
    expect((await read("/notes/a.txt")).text).toBe("one\ntwo\nthree");
    expect((await read("notes/a.txt", { start_line: 2, end_line: 2 })).text).toBe("two\n");
    expect((await read("notes/a.txt", { start_line: 0, end_line: -1, byte_offset: 0 })).text).toBe("one\ntwo\nthree");
    expect(await read("notes/a.txt", { start_line: 4 })).toMatchObject(failed("ends at line 3"));
    expect(await read("notes/a.txt", { byte_offset: 99 })).toMatchObject(failed("past the end"));
    expect(await read("notes/a.txt", { start_line: 3, end_line: 1 })).toMatchObject(failed("end_line"));
  });

  it.each([
    ["many lines", "a line of text\n".repeat(30_000)],
    ["one huge line", `x${"😀é".repeat(60_000)}`],
    ["both", `short\n${"é".repeat(70_000)}\n${"more\n".repeat(30_000)}`],
  ])("leads through all of a file with %s", async (_name, content) => {
    await write("/long", { content });
    let whole = "";
    for (let next = {}; next; ) {
      const { text } = await read("/long", next);
      expect(Buffer.byteLength(text)).toBeLessThan(48_200);
      const cut = /\n\[Cut here: .* with (\w+)=(\d+).*\]$/.exec(text);
      whole += text.slice(0, cut?.index);
      next = cut && { [cut[1]]: Number(cut[2]) };
    }
    expect(whole === content).toBe(true);
  });

  it("explains what it cannot read", async () => {
    await live.output("touch /empty; printf 'a\\0b' >/binary; mkfifo /fifo");
    expect(await read("/empty")).toMatchObject({ is_error: false, text: "(empty file)" });
    expect(await read("/binary")).toMatchObject(failed("code_execution"));
    expect(await read("/missing")).toMatchObject(failed("does not exist"));
    expect(await read("/tmp")).toMatchObject(failed("is a folder"));
    await expect(read("/fifo")).rejects.toThrow("not a regular file");
  });

  // Three by two pixels, saved by Pillow.
  const IMAGES = [
    [
      "image/png",
      "iVBORw0KGgoAAAANSUhEUgAAAAMAAAACCAIAAAASFvFNAAAAEElEQVR4nGP8zwAFTDAGAwATKQED8NgHhAAAAABJRU5ErkJggg==",
    ],
    [
      "image/jpeg",
      "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIsIxwcKDcpLDAxNDQ0Hyc5PTgyPC4zNDL/wAALCAACAAMBAREA/8QAFAABAAAAAAAAAAAAAAAAAAAABv/EABQQAQAAAAAAAAAAAAAAAAAAAAD/2gAIAQEAAD8AFv/Z",
    ],
    ["image/gif", "R0lGODdhAwACAIEAAP8AAAAAAAAAAAAAACwAAAAAAwACAAAIBgABCBwYEAA7"],
    ["image/webp", "UklGRjwAAABXRUJQVlA4IDAAAADQAQCdASoDAAIAAUAmJaACdLoB+AADsAD+8ut//NgVzXPv9//S4P0uD9Lg/9KQAAA="],
    ["image/webp", "UklGRhwAAABXRUJQVlA4TA8AAAAvAkAAAAcQ/Y/+ByKi/wEA"],
    [
      "image/webp",
      "UklGRl4AAABXRUJQVlA4WAoAAAAQAAAAAgAAAQAAQUxQSAcAAAAAgICAgICAAFZQOCAwAAAA0AEAnQEqAwACAAFAJiWgAnS6AfgAA7AA/vLrf/zYFc1z7/f/0uD9Lg/S4P/SkAAA",
    ],
  ];

  it.each(IMAGES)("shows %s whatever its name, unless it is cut short", async (mime_type, data) => {
    const bytes = Buffer.from(data, "base64");
    await live.sandbox.write("/picture.txt", bytes);
    expect((await read("/picture.txt")).content).toEqual([{ type: "image", mime_type, data }]);
    for (const length of [12, 25, bytes.length - 3]) {
      await live.sandbox.write("/cut", bytes.subarray(0, length));
      expect(await read("/cut")).toMatchObject(failed("damaged"));
    }
  });

  it("never shows a file that only has an image's name, or one that providers refuse", async () => {
    await write("/page.png", { content: "<html>Not found</html>" });
    expect((await read("/page.png")).content).toEqual([{ type: "text", text: "<html>Not found</html>" }]);
    const png = Buffer.from(IMAGES[0][1], "base64");
    await live.sandbox.write("/heavy.png", Buffer.concat([png, Buffer.alloc(4_000_000)]));
    png.writeUInt32BE(8001, 16);
    await live.sandbox.write("/wide.png", png);
    for (const path of ["/heavy.png", "/wide.png"]) expect(await read(path)).toMatchObject(failed("smaller copy"));
  });
});

describe("edit_file", () => {
  it("changes only the match: a BOM, CRLF and bytes that are not UTF-8 survive", async () => {
    await live.sandbox.write("/e", Buffer.from("\xef\xbb\xbfcaf\xe9\r\none\r\ntwo\r\n", "latin1"));
    expect((await edit("/e", { old_text: "one\ntwo", new_text: "$&\n$1" })).text).toBe("Edited /e at line 2.");
    const expected = Buffer.from("\xef\xbb\xbfcaf\xe9\r\n$&\r\n$1\r\n", "latin1");
    expect(await live.output("base64 /e")).toBe(`${expected.toString("base64")}\n`);
  });

  it("explains no match and several, and changes nothing", async () => {
    const content = "x = 1\n\treturn x\nx = 1\naaa\n";
    await write("/e", { content });
    const attempt = (old_text: string) => edit("/e", { old_text, new_text: "y" });
    expect(await attempt("    return x")).toMatchObject(failed('line 2: "\\treturn x"'));
    expect(await attempt("absent")).toMatchObject(failed("read_file"));
    expect(await attempt("x = 1")).toMatchObject(failed("lines 1, 3"));
    expect(await attempt("aa")).toMatchObject(failed("more than once"));
    expect(await attempt("")).toMatchObject(failed("empty"));
    expect((await read("/e")).text).toBe(content);
    expect((await edit("/e", { old_text: "x = 1", new_text: "", replace_all: true })).text).toContain("2 places");
    expect((await read("/e")).text).toBe("\n\treturn x\n\naaa\n");
  });

  it("refuses a file that is, or would become, too large", async () => {
    await live.output("truncate -s 17M /huge; seq 100000 >/lines");
    expect(await edit("/huge", { old_text: "a", new_text: "b" })).toMatchObject(failed("code_execution"));
    const growth = { old_text: "\n", new_text: "x".repeat(9999), replace_all: true };
    expect(await edit("/lines", growth)).toMatchObject(failed("code_execution"));
  });
});

describe("list_files and delete_file", () => {
  it("list one level or all, one entry a line", async () => {
    await live.output("mkdir -p /t/sub /t/void; echo hi >/t/sub/f; touch /t/$'a\\nb'; ln -s sub /t/link");
    expect((await list("t")).text).toBe('"/t/a\\nb" (0 bytes)\n/t/link (link)\n/t/sub/\n/t/void/');
    expect((await list("t", { recursive: true })).text).toContain("/t/sub/\n/t/sub/f (3 bytes)");
    expect((await list("/t/sub/f")).text).toBe("/t/sub/f (3 bytes)");
    expect((await list("/t/void")).text).toBe("/t/void is empty.");
    expect((await list("/", { recursive: true })).text).toMatch(/^\/workspace[\s\S]*Only \d+ entries/m);
  });

  it("delete a full folder only when asked to", async () => {
    await write("/d/f", { content: "" });
    expect(await remove("/d")).toMatchObject(failed("recursive"));
    expect(await remove("", { recursive: true })).toMatchObject(failed("does not exist"));
    expect((await remove("/d", { recursive: true })).is_error).toBe(false);
    expect(await list("/d")).toMatchObject(failed("does not exist"));
  });
});
