import { defineConfig } from "vitest/config";

const project = (name: string, include: string[], timeout = 120_000) => ({
  test: {
    name,
    include,
    // Tests start real sandboxes and servers. These limits only end a hang; they assert nothing about speed.
    testTimeout: timeout,
    hookTimeout: timeout,
    expect: { requireAssertions: true, poll: { timeout: 30_000 } },
  },
});

export default defineConfig({
  test: {
    projects: [
      project("main", ["src/**/*.test.ts", "test/*.test.ts", "test/limits/*.test.ts"]),
      project("console", ["console/**/*.test.ts", "test/console/*.test.ts"]),
      project("python", ["test/python/*.test.ts"], 900_000),
      project("registry", ["test/registry/*.test.ts"]),
      { test: { ...project("docker", ["test/docker/*.test.ts"], 240_000).test, globalSetup: "test/docker/daemon.ts" } },
      project("cluster", ["test/cluster/*.test.ts"], 900_000),
      project("soak", ["test/soak/*.test.ts"], 900_000),
      project("package", ["test/package/*.test.ts"], 900_000),
    ],
  },
});
