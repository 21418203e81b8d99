import { expect, test } from "vitest";
import { installCommands } from "./host-packages.ts";

test("nothing missing, nothing to run", () => {
  expect(installCommands([], "apt-get", true)).toEqual([]);
});

test("apt updates its lists first", () => {
  const [update, install] = installCommands(["bwrap", "bs4"], "apt-get", true);
  expect(update).toEqual(["apt-get", "update"]);
  expect(install?.slice(-2)).toEqual(["bubblewrap", "python3-bs4"]);
});

test("an ordinary user needs sudo, and each package is named once, as the distribution calls it", () => {
  expect(installCommands(["flock", "setpriv", "pip"], "pacman", false)).toEqual([
    ["sudo", "pacman", "-S", "--needed", "--noconfirm", "util-linux", "python-pip"],
  ]);
});
