import { spawn } from "node:child_process";
import { once } from "node:events";
import { packagePath } from "../../src/settings/package-path.ts";
import { API_KEY, client } from "./server.ts";

/** Starts the built command with only the given variables, so that no real provider key can reach it. */
export function spawnBerth(args, { env = {}, bin = packagePath("bin/berth.js"), wrapper = [], ...options } = {}) {
  const [program, ...rest] = [...wrapper, process.execPath, bin, ...args];
  const child = spawn(program, rest, { cwd: "/", env: { PATH: process.env.PATH, ...env }, ...options });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  const ended = once(child, "close").then(([code]) => ({ code, ...output }));
  /** Resolves with the match once the output has one. */
  const printed = (pattern) =>
    new Promise((resolve, reject) => {
      const look = () => {
        const match = pattern.exec(output.stdout + output.stderr);
        if (match) resolve(match);
      };
      look();
      child.stdout.on("data", look);
      child.stderr.on("data", look);
      ended.then(() => reject(new Error(`berth ended without printing ${pattern}:\n${output.stdout}${output.stderr}`)));
    });
  return { child, output, ended, printed };
}

export function berth(args, { stdin = "", ...options } = {}) {
  const { child, ended } = spawnBerth(args, options);
  child.stdin.on("error", () => {}).end(stdin);
  return ended;
}

/** `berth serve` as a process of its own. */
export async function serve({ env, ...options }) {
  const server = spawnBerth(["serve", "--port", "0"], { env: { BERTH_API_KEY: API_KEY, ...env }, ...options });
  const [, url] = await server.printed(/listening on (\S+)\n/);
  const stop = (signal = "SIGTERM") => {
    server.child.kill(signal);
    return server.ended;
  };
  return { ...server, ...client(url), stop };
}

export const modelVariables = (mock) => ({ BERTH_MODEL: "compatible/mock", BERTH_COMPATIBLE_URL: mock.url });
