import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/live/*.test.ts"],
    // A small model on a CPU takes minutes over a task. These limits only end a hang.
    testTimeout: 15 * 60_000,
    hookTimeout: 120_000,
    expect: { requireAssertions: true },
  },
});
