import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { BerthError } from "../../../protocol/errors.ts";

const ANSWER_WITHIN_MS = 60_000;
const MAX_PRINTED = 2000;

export interface DockerChoice {
  image: string;
  /** Unset, the daemon's default. */
  runtime?: string;
}

const BUILD =
  "Build Berth's image from deploy/sandbox.Dockerfile, `docker pull` another, or change BERTH_SANDBOX_IMAGE.";

const FIXES: [RegExp, string][] = [
  [/spawn docker ENOENT/, "Install Docker, and put `docker` on PATH."],
  [/permission denied while trying to connect/i, "Give this user access to Docker, as through the `docker` group."],
  [
    /(cannot|failed to) connect to the docker|error during connect/i,
    "Start Docker, or choose another daemon with `docker context use`.",
  ],
  [/no such (image|object)|invalid reference format/i, BUILD],
  [/(unknown|invalid) runtime/i, "Add the runtime to Docker's daemon.json, or change BERTH_SANDBOX_RUNTIME."],
  [
    /"?(bash|node)"?: (not found|command not found|executable file not found)/,
    `The image needs bash, and Node 20 or newer, on its PATH. ${BUILD}`,
  ],
];

/** Goes through the user's own client, and so through its contexts, certificates and variables. */
export async function docker(...args: string[]): Promise<string> {
  try {
    return (await promisify(execFile)("docker", args, { timeout: ANSWER_WITHIN_MS })).stdout.trim();
  } catch (error) {
    const { killed, stderr, message } = error as Error & { killed?: boolean; stderr?: string };
    throw explainFailure(killed ? "Docker does not answer." : stderr || message);
  }
}

/** The cause on the first line, and the fix on the second. */
export function explainFailure(printed: string): BerthError {
  const cause = printed.slice(0, MAX_PRINTED).replace(/\s+/g, " ").trim() || "the container ended at once.";
  const fix = FIXES.find(([pattern]) => pattern.test(cause))?.[1] ?? "See whether `docker run` works with this image.";
  return new BerthError("failed_precondition", `No sandbox can start in Docker: ${cause}\n${fix}`);
}
