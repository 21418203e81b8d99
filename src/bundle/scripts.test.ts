import { expect, test } from "vitest";
import { asUnixText } from "./scripts.ts";

test.each([
  ["in a Windows code page", "#!/bin/sh\r\n# caf\xe9\r\n", "#!/bin/sh\n# caf\xe9\n"],
  ["that holds a carriage return", "#!/bin/sh\r\ntr -d '\r'\r\n", "#!/bin/sh\ntr -d '\r'\n"],
  ["that is binary", "\x89PNG\r\n\x1a\n", undefined],
])("a file with CRLF %s loses nothing but its line ends", (_, saved, expected) => {
  expect(asUnixText(Buffer.from(saved, "latin1"))?.toString("latin1")).toBe(expected);
});

test.each([
  ["after the first line", "#!/bin/sh\nif a; then\r\n  b\r\nfi\r\n", "#!/bin/sh\nif a; then\n  b\nfi\n"],
  ["in one line, after a shift", "a=$((1<<b))\nc\r\nd\n", "a=$((1<<b))\nc\nd\n"],
  ["that ends a here-document", "cat <<E\na\r\nE\r\n", "cat <<E\na\nE\n"],
  ["inside and after a here-document", "cat <<-'E'\na\r\n\tE\nb\r\n", "cat <<-'E'\na\r\n\tE\nb\n"],
  ["in a script's binary part", "#!/bin/sh\nexit\n\0\r\n", undefined],
])("a script with LF, and CRLF %s, keeps only what it means", (_, saved, expected) => {
  expect(asUnixText(Buffer.from(saved))?.toString()).toBe(expected);
});
