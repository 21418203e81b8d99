import { messageOf } from "../protocol/errors.ts";
import { connect } from "./client/connect.ts";
import { GuestClient } from "./client/guest-client.ts";
import type { Guest } from "./driver.ts";

/** One line of `berth doctor`. */
export interface Diagnosis {
  name: string;
  status: "ok" | "warn" | "fail";
  detail: string;
  fix?: string;
}

const BASICS = {
  python: "python --version",
  pip: "pip --version",
  requests: "python -c 'import requests'",
  bs4: "python -c 'import bs4'",
  node: "node --version",
  npm: "npm --version",
  git: "git --version",
  curl: "curl --version",
};

/** The error has the cause on its first line, and the fix below. */
export function failedStart(error: unknown): Diagnosis {
  const [detail = "", ...fix] = messageOf(error).split("\n");
  return { name: "sandbox", status: "fail", detail, ...(fix.length > 0 && { fix: fix.join("\n") }) };
}

/** Tries the programs that agents expect, and then stops the guest. */
export async function missingBasics(guest: Guest): Promise<string[]> {
  const client = GuestClient.of(await connect(guest));
  try {
    const trials = Object.entries(BASICS).map(([name, trial]) => `${trial} >/dev/null 2>&1 || echo ${name}`);
    const argv = ["bash", "-c", trials.join("\n")];
    const { stdout, stderr, exitCode } = await client.exec({ argv, timeoutMs: 60_000, maxOutputBytes: 4096 });
    if (exitCode !== 0) throw new Error(`A command in the sandbox ended with status ${exitCode}. ${stderr}`);
    return stdout.match(/\S+/g) ?? [];
  } finally {
    await guest.stop();
  }
}

export function describeBasics(missing: string[], fix: string): Diagnosis {
  if (missing.length === 0) return { name: "basics", status: "ok", detail: Object.keys(BASICS).join(", ") };
  return { name: "basics", status: "warn", detail: `missing in the sandbox: ${missing.join(", ")}`, fix };
}
