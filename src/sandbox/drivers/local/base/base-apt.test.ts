import { expect, test } from "vitest";
import { publicSources } from "./base-apt.ts";

test.each([
  ["ID=debian\nVERSION_CODENAME=bookworm", "x64", "deb.debian.org/debian-security bookworm-security main\n"],
  ['ID=linuxmint\nVERSION_CODENAME=faye\nDEBIAN_CODENAME="bookworm"', "x64", "deb.debian.org/debian bookworm main\n"],
  ["ID=pop\nUBUNTU_CODENAME=noble", "x64", "archive.ubuntu.com/ubuntu noble-updates main"],
  ["ID=ubuntu\nUBUNTU_CODENAME=noble", "arm64", "ports.ubuntu.com/ubuntu-ports noble main"],
])("%j on %s has %j", (osRelease, architecture, source) => {
  expect(publicSources(osRelease, architecture)).toContain(source);
});

test("an unknown distribution gets no archive, since another's packages could break it", () => {
  expect(publicSources("ID=kali\nID_LIKE=debian\nVERSION_CODENAME=kali-rolling")).toBe("");
});
