import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

function project(name: string, include: string[], timeout = 120_000, more = {}) {
  return {
    test: {
      name,
      include,
      // Tests start real sandboxes and servers. These limits only end a hang; they assert nothing about speed.
      testTimeout: timeout,
      hookTimeout: timeout,
      expect: { requireAssertions: true, poll: { timeout: 30_000 } },
      // A worker loads the source once for all its files, so a test must undo whatever it changes in the process.
      isolate: false,
      // Tests often wait for a sandbox or a timer.
      maxWorkers: Math.ceil(availableParallelism() * 1.5),
      ...more,
    },
  };
}

export default defineConfig({
  test: {
    projects: [
      project("main", ["src/**/*.test.ts", "test/*.test.ts"]),
      project("stress", ["test/stress/*.test.ts", "test/limits/*.test.ts"]),
      project("repositories", ["test/repositories/*.test.ts"], 240_000),
      project("disks", ["test/disks/*.test.ts"], 240_000),
      project("console", ["console/**/*.test.ts", "test/console/*.test.ts"]),
      project("python", ["test/python/*.test.ts"], 900_000),
      project("registry", ["test/registry/*.test.ts"]),
      project("docker", ["test/docker/*.test.ts"], 240_000, { globalSetup: "test/docker/daemon.ts" }),
      project("cluster", ["test/cluster/*.test.ts"], 900_000, {
        globalSetup: "test/cluster/global-setup.ts",
        maxWorkers: 2,
      }),
      project("soak", ["test/soak/*.test.ts"], 900_000),
      project("package", ["test/package/*.test.ts"], 900_000),
    ],
  },
});
