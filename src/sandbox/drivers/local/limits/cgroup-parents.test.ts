import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findCgroupParents } from "./cgroup-parents.ts";

/** Plain files stand in for the kernel's, so this shows the choice that is made, not that a kernel accepts it. */
function tree(files: Record<string, string>) {
  const top = mkdtempSync(join(tmpdir(), "berth-cgroups-"));
  onTestFinished(() => rmSync(top, { recursive: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(top, path)), { recursive: true });
    writeFileSync(join(top, path), content);
  }
  return { top, unified: `30 24 0:26 / ${top} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate` };
}

test("v1: finds its own cgroup where a container mounts only a subtree, and skips what is not mounted", () => {
  const { top } = tree({ "job/tasks": "" });
  const mount = `31 24 0:27 /docker/abc ${top} rw - cgroup cgroup rw,cpu,cpuacct`;
  expect(findCgroupParents("4:memory:/x\n3:cpu,cpuacct:/docker/abc/job\n2:cpuset:/", mount)).toEqual([
    { version: 1, folder: join(top, "job"), controllers: ["cpu"] },
  ]);
});

test("v2: uses the cgroup above when its own has other processes", () => {
  const { top, unified } = tree({
    "app/cgroup.procs": "",
    "app/cgroup.subtree_control": "memory pids",
    "app/shell/cgroup.controllers": "memory pids",
    "app/shell/cgroup.procs": `1\n${process.pid}`,
  });
  expect(findCgroupParents("0::/app/shell", unified)).toEqual([
    { version: 2, folder: join(top, "app"), controllers: ["memory", "pids"] },
  ]);
});

test("v2: steps out of a cgroup that it has to itself, and turns the controllers on", () => {
  const { top, unified } = tree({
    "unit/cgroup.controllers": "cpu io memory",
    "unit/cgroup.procs": `${process.pid}\n`,
  });
  findCgroupParents("0::/unit", unified);
  expect(readFileSync(join(top, "unit/berth/cgroup.procs"), "utf8")).toBe(String(process.pid));
  expect(readFileSync(join(top, "unit/cgroup.subtree_control"), "utf8")).toBe("+memory +cpu");
});

test("v2: finds nothing at the top of a container without controllers for children", () => {
  const { unified } = tree({ "cgroup.controllers": "memory", "cgroup.procs": "1\n2" });
  expect(findCgroupParents("0::/", unified)).toEqual([]);
});
