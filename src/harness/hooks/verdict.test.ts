import { expect, test } from "vitest";
import { parseVerdict } from "./verdict.ts";

test.each(["", "all good\n", "{}", '{"decision": "allow"}', '{"ok": true}', "[1]", 'saw {x}\n{"decision":"allow"}'])(
  "%j allows",
  (answer) => expect(parseVerdict(answer)).toEqual({ decision: "allow" }),
);

test.each([
  '{"decision": "deny", "reason": "no"}',
  '\ufeff{"decision": "DENY", "reason": "no"}\r\n',
  'checking\n{\n  "decision": "deny",\n  "reason": "no"\n}\ndone',
  '{"decision": "allow"}\n{"decision": "deny", "reason": "no"}',
])("%j denies", (answer) => expect(parseVerdict(answer)).toEqual({ decision: "deny", reason: "no" }));

test.each([
  '{"decision": "deny"',
  "{'decision': 'deny'}",
  "{decision: deny}",
  '{"decision": "block"}',
  '{"decision": false}',
  '{"Decision": "block"}',
  '{"decision": "deny", "reason": "said "rm""}',
])("%j is a failure", (answer) => expect(() => parseVerdict(answer)).toThrow("is not JSON with"));
