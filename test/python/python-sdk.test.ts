import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { API_KEY, startServer } from "../support/server.ts";

test("Google's Python SDK passes the pytest suite beside this file, against a scripted model", async () => {
  execFileSync("python3", ["-m", "venv", ".venv"], { stdio: "inherit" });
  execFileSync(".venv/bin/pip", ["install", "--quiet", "--upgrade", "-r", "test/python/requirements.txt"], {
    stdio: "inherit",
  });
  const server = await startServer();
  onTestFinished(() => server.close());

  const env = { PATH: process.env.PATH, GOOGLE_GEMINI_BASE_URL: server.url, GEMINI_API_KEY: API_KEY };
  const pytest = spawn(".venv/bin/python", ["-B", "-m", "pytest", "-p", "no:cacheprovider", "test/python"], {
    env,
    stdio: "inherit",
  });
  expect(await once(pytest, "close")).toEqual([0, null]);
});
