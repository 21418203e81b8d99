import { exec, execFile } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import { docker, dockerVariables, IMAGE, startDocker } from "../test/support/docker.ts";
import { PLAIN_SHELL } from "./measure.ts";

const COMMAND = ["bash", "-c", "echo ready"];

function requireReady(output: string): void {
  if (!output.includes("ready")) throw new Error(`A peer printed ${JSON.stringify(output)}.`);
}

/** Each function does one `echo`, and resolves when its output is in hand. */
export async function startPeers() {
  const stopDocker = await startDocker();
  const container = await docker("run", "--detach", "--network", "none", IMAGE, "sleep", "infinity");
  const socketPath = dockerVariables().DOCKER_HOST.replace("unix://", "");
  const post = async (path: string, body: object): Promise<string> => {
    const call = request({ socketPath, path, method: "POST", headers: { "content-type": "application/json" } });
    return text((await once(call.end(JSON.stringify(body)), "response"))[0]);
  };
  await SandboxManager.initialize({
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { denyRead: [], allowWrite: [], denyWrite: [] },
  });

  return {
    /** Returns the time of the output, since Berth's figure does not wait for the sandbox's end either. */
    async dockerRun(): Promise<number> {
      const startedAt = performance.now();
      const child = execFile("docker", ["run", "--rm", "--network", "none", IMAGE, ...COMMAND]);
      const ended = once(child, "close");
      requireReady(String((await Promise.race([once(child.stdout, "data"), ended]))[0]));
      const time = performance.now() - startedAt;
      await ended;
      return time;
    },
    async dockerExec(): Promise<void> {
      const { Id } = JSON.parse(await post(`/containers/${container}/exec`, { Cmd: COMMAND, AttachStdout: true }));
      requireReady(await post(`/exec/${Id}/start`, {}));
    },
    async sandboxRuntime(): Promise<void> {
      requireReady((await promisify(exec)(await SandboxManager.wrapWithSandbox("echo ready"), PLAIN_SHELL)).stdout);
      SandboxManager.cleanupAfterCommand();
    },
    async stop(): Promise<void> {
      await SandboxManager.reset();
      await docker("rm", "--force", container);
      await stopDocker();
    },
  };
}
