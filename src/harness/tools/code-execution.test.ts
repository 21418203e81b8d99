import { expect, it } from "vitest";
import { liveSandbox } from "../../../test/support/live-sandbox.ts";
import { codeExecution } from "./code-execution.ts";

const live = liveSandbox();
const run = (code: string, rest = {}) => live.call(codeExecution, { code, ...rest });
const python = (code: string, rest = {}) => run(code, { language: "python", ...rest });

it("answers a clean success with plain stdout", async () => {
  expect(await run("echo hi")).toMatchObject({ text: "hi\n", is_error: false });
  expect(await python("print('é', 6 * 7)")).toMatchObject({ text: "é 42\n", is_error: false });
  expect(await run("")).toMatchObject({ text: "(no output)", is_error: false });
});

it("shows both streams when there is a warning or a failure", async () => {
  expect(await run("echo a; echo b >&2")).toMatchObject({ text: "[STDOUT]\na\n\n[STDERR]\nb\n", is_error: false });
  expect(await run("echo a; echo b >&2; exit 3")).toMatchObject({
    text: expect.stringMatching(/^\[STDOUT\]\na\n\n\[STDERR\]\nb\n\nExit code 3\. /),
    is_error: true,
  });
});

it("says what to try next", async () => {
  expect((await run('print("hi")')).text).toContain('set language to "python"');
  expect((await python("ls -la /tmp | wc -l > 'x' 2")).text).toContain('set language to "bash"');
  expect((await run("no-such-program")).text).toContain("was not found");
});

it("keeps what was printed before a timeout", async () => {
  const result = await python("import time\nprint('so far')\ntime.sleep(99)", { timeout_seconds: 3 });
  expect(result).toMatchObject({ text: expect.stringMatching(/so far[\s\S]*Timed out after 3 s/), is_error: true });
});

it("says when it was cancelled", async () => {
  const result = await live.call(codeExecution, { code: "sleep 99" }, AbortSignal.timeout(100));
  expect(result).toMatchObject({ text: expect.stringContaining("cancelled"), is_error: true });
});

it("runs code far longer than an argument may be", async () => {
  const filler = "é".repeat(1_000_000);
  expect((await run(`wc -c <<'END'\n${filler}\nEND`)).text).toBe("2000001\n");
  expect((await python(`print(len("${filler}"))`)).text).toBe("1000000\n");
});

it("runs code with control characters and NUL", async () => {
  expect((await run("printf %s '\x01\x1b\r' | wc -c #\0")).text).toMatch(/^(\[STDOUT\]\n)?3\n/);
});

it("does not let a program eat the script, or find it among the processes", async () => {
  expect((await run("cat\nread line\necho after")).text).toBe("after\n");
  expect((await run("grep -c unusual-word /proc/$$/cmdline; true")).text).toBe("0\n");
  expect((await python("import sys\nprint(repr(sys.stdin.read()))")).text).toBe("''\n");
});

it("keeps a server running for later calls", async () => {
  await run("mkdir /site; cd /site; echo served >index.html; python3 -m http.server -b 127.0.0.1 8123 &");
  const fetch = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8123').read().decode(), end='')";
  await expect.poll(async () => (await python(fetch)).text).toBe("served\n");
  expect((await python(fetch)).text).toBe("served\n");
});

it("says what to do when a folder of a lower layer cannot be renamed", async () => {
  expect((await python("import os; os.rename('/var/lib', '/var/moved')")).text).toMatch(/cross-device.*Use `mv`/s);
});
