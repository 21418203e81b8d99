import { expect, onTestFinished, test, vi } from "vitest";
import { progressPrinter } from "./progress.ts";
import { plain } from "./terminal.ts";

test("each blocked host is named once, even when several share a reason", () => {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  const show = progressPrinter();
  for (const host of ["a.test", "b.test", "a.test"]) {
    show({ type: "egress", host, port: 443, allowed: false, reason: "it is not in the allowlist" });
  }
  expect(write.mock.calls.map(([line]) => plain(String(line)))).toEqual([
    "  blocked: a.test (it is not in the allowlist)\n",
    "  blocked: b.test (it is not in the allowlist)\n",
  ]);
});
