import { expect, test } from "vitest";
import { explainFailure, type HostFacts } from "./requirements.ts";

function explain(printed: string, facts: Partial<HostFacts> = {}, sysctls: Record<string, string> = {}) {
  const host = { bubblewrap: "/usr/bin/bwrap", bubblewrapVersion: "0.11.0", kernel: "6.8.0-31-generic" };
  return explainFailure(printed, {
    ...host,
    isRoot: false,
    mountsBelowUsr: [],
    sysctl: (name) => sysctls[name] ?? "",
    ...facts,
  });
}

const LOOPBACK = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted\n";
const BAD_MOUNT = "mount: /a: wrong fs type, bad option, bad superblock on overlay\n";

test("Ubuntu's complaint about loopback is traced to AppArmor, with a profile as the fix", () => {
  const error = explain(LOOPBACK, {}, { "kernel.apparmor_restrict_unprivileged_userns": "1" });
  expect(error.code).toBe("failed_precondition");
  expect(error.message).toContain("AppArmor restricts user namespaces");
  expect(error.message).toContain("profile berth-bwrap /usr/bin/bwrap flags=(unconfined) { userns, }");
});

test("the same complaint without that restriction is not blamed on AppArmor", () => {
  expect(explain(LOOPBACK).message).toMatch(/the host refused a step.*\nIn a container/);
});

test.each(["user.max_user_namespaces", "kernel.unprivileged_userns_clone"])("names %s when it is 0", (name) => {
  expect(explain("bwrap: Creating new namespace failed", {}, { [name]: "0" }).message).toContain(`sysctl -w ${name}=`);
});

test("versions are compared as numbers", () => {
  expect(explain("", { bubblewrapVersion: "0.6.1" }).message).toContain("0.8 or newer");
  expect(explain("", { kernel: "5.4.0-90" }).message).toContain("5.11 or newer");
  expect(explain("", { bubblewrapVersion: "0.8.0", kernel: "5.15.0" }).message).not.toContain("or newer");
});

test("a refused overlay points at the data folder, or at a mount below /usr", () => {
  expect(explain(BAD_MOUNT).message).toContain("BERTH_DATA_DIR");
  expect(explain(BAD_MOUNT, { mountsBelowUsr: ["/usr/lib/wsl"] }).message).toContain("/usr/lib/wsl");
});
