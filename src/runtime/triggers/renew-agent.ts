import { type EnvironmentConfig, variablesOf } from "../../protocol/environment.ts";
import { BerthError } from "../../protocol/errors.ts";
import { sha256 } from "../../protocol/sha256.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Blueprint } from "../../store/agent-store.ts";
import type { EnvironmentRecord } from "../../store/environment-store.ts";
import type { Supplied } from "../../store/trigger-store.ts";
import { type KeptFile, reopen } from "../agents/bundles.ts";
import type { OpenEnvironment } from "../environments/open-environment.ts";
import { placeFiles } from "../environments/place-files.ts";
import type { RunParts } from "../runs/execute-run.ts";

const ARCHIVE = "/tmp/berth-agent.tar";
const PACK = `tar -cf ${ARCHIVE} -C / --format=pax --dereference --hard-dereference --no-recursion --null -T -`;
const REMOVE = `cd / && xargs -0 -r sh -c 'for file; do rm -f "$file"; rmdir -p "\${file%/*}"; done 2>/dev/null; true' sh`;

interface Renewal {
  environment: EnvironmentRecord;
  blueprint: Blueprint;
  /** What the trigger lays over the agent. */
  config: EnvironmentConfig;
  before: Supplied | undefined;
  signal: AbortSignal;
}

export function markOf(blueprint: Blueprint): string {
  return sha256(JSON.stringify(blueprint));
}

/** Of an environment that has just been made from this blueprint. */
export async function suppliedIn(parts: RunParts, fresh: EnvironmentRecord, blueprint: Blueprint): Promise<Supplied> {
  return {
    mark: markOf(blueprint),
    paths: (await agentFiles(parts, fresh)).map(({ path }) => path),
    variables: Object.keys(variablesOf(fresh.config.env)),
    hasNetwork: fresh.config.network !== undefined,
  };
}

/**
 * Swaps what an agent's earlier version put in an environment for what this one would, copied from a scratch
 * environment. Every other file stays. It can be done again if a crash cuts it short.
 */
export function renewAgent(parts: RunParts, renewal: Renewal): Promise<Supplied> {
  const { environments, bundles } = parts;
  const { environment, blueprint, config, before, signal } = renewal;
  const { project } = environment;
  return environments.throwaway(project, { base: blueprint, config }, async (fresh, scratch) => {
    const supplied = await suppliedIn(parts, fresh, blueprint);
    const current = new Set(supplied.paths);
    const removed = before?.paths.filter((path) => !current.has(path)) ?? [];
    await withPaths(scratch, PACK, supplied.paths, signal);

    const renew = async (open: OpenEnvironment): Promise<void> => {
      const { bundleDigest: earlier, config: old } = open.record;
      const files = (await agentFiles(parts, fresh)).map(reopen);
      const bundleDigest = await bundles.save(project, files, { earlier, removed });
      const network = fresh.config.network ?? (before?.hasNetwork ? undefined : old.network);
      const others = Object.entries(variablesOf(old.env)).filter(([name]) => !before?.variables.includes(name));
      const env = { ...Object.fromEntries(others), ...variablesOf(fresh.config.env) };
      await open.transaction(async (sandbox) => {
        await withPaths(sandbox, REMOVE, removed, signal);
        await sandbox.unpack("/", await scratch.read(ARCHIVE));
        await placeFiles(sandbox, []);
        return { bundleDigest, config: { ...old, network, env } };
      });
    };
    await environments.use(environment, renew, { signal });
    return supplied;
  });
}

function agentFiles({ store }: RunParts, { project, bundleDigest }: EnvironmentRecord): Promise<KeptFile[]> {
  return store.bundles.read(project, bundleDigest, "files");
}

async function withPaths(sandbox: Sandbox, script: string, paths: string[], signal: AbortSignal): Promise<void> {
  const stdin = paths.map((path) => `${path.slice(1)}\0`).join("");
  const command = { argv: ["sh", "-c", script], stdin, timeoutMs: 300_000, maxOutputBytes: 1000, isUnseen: true };
  const { exitCode, stderr } = await sandbox.exec(command, signal);
  if (exitCode === 0) return;
  throw new BerthError("failed_precondition", `The agent's new files could not be put in place: ${stderr.trim()}`);
}
