import type { Disks } from "../../disks/disks.ts";
import type { Network } from "../../protocol/environment.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { EgressDecision } from "../../protocol/events.ts";
import { sha256 } from "../../protocol/sha256.ts";
import { type Sandbox, SandboxError, type SandboxNetwork } from "../../sandbox/sandbox.ts";
import type { Blueprint } from "../../store/agent-store.ts";
import type { StoredConfig } from "../../store/environment-store.ts";
import type { Networks, OpenNetwork } from "../access/networks.ts";
import { keepFiles } from "../agents/bundles.ts";
import { agentFilesIn } from "../agents/sandbox-agent-files.ts";
import { mendScripts } from "../environments/mend-scripts.ts";
import { isCovered, secretPaths, sourceNetwork } from "./access.ts";
import { remoteSources } from "./check.ts";
import type { Layer, LayerCache, Scratch } from "./layer-cache.ts";
import { FetchFailure, PartFailure, type RemoteSource, type Workshop } from "./remote-source.ts";
import { quoted, refuse, targetPath } from "./target.ts";

const LOCATE = 'path=$(realpath -m -- "$1") && printf %s "$path" && [ ! -e "$path/.git" ]';

interface Wanted {
  project: string;
  remote: RemoteSource;
  network: Network;
  /** Where on its host the source may send the secret, besides to itself. */
  paths: string[];
  target: string;
}

/** Turns the sources that are not inline into frozen layers. */
export class RemoteLayers {
  constructor(
    private readonly cache: LayerCache,
    private readonly disks: Disks,
    private readonly networks: Networks,
  ) {}

  /** Calls `work` with a layer for each remote source as it is now, bottom first. Fork the disks to keep them. */
  async use<T>(
    project: string,
    config: StoredConfig,
    base: Blueprint | undefined,
    work: (layers: Layer[]) => Promise<T>,
  ): Promise<T> {
    const remotes = remoteSources(config.sources);
    if (remotes.length === 0) return work([]);
    await this.disks.check();
    const closers: (() => void)[] = [];
    return this.cache.withScratch(project, async (scratch) => {
      const baseDisk = base?.disk && (await scratch.create([base.disk]));
      const downloads: (() => Promise<Layer>)[] = [];
      const layers: Layer[] = [];
      try {
        // Nothing is downloaded until every source has answered.
        for (const remote of remotes) {
          // A call that narrows the agent's network does not lock the agent's own sources out.
          const inherited = base?.config.sources?.includes(remote.source) ? [base.config.network] : [];
          const network = sourceNetwork(remote.url, [config.network, ...inherited]);
          const paths = secretPaths(remote.url, [config.network, ...inherited]);
          const target = baseDisk ? await this.locate(remote, baseDisk) : targetPath(remote.source);
          downloads.push(await this.lookUp({ project, remote, network, paths, target }, scratch, closers));
        }
        for (const download of downloads) layers.push(await download());
      } finally {
        for (const close of closers) close();
      }
      return work(layers);
    });
  }

  /** Returns the function that gets the layer, from the cache if it can. */
  private async lookUp(
    { project, remote, network, paths, target }: Wanted,
    scratch: Scratch,
    closers: (() => void)[],
  ): Promise<() => Promise<Layer>> {
    // Git does not show why a tunnel was refused.
    let refusal = "";
    const onDecision = ({ allowed, host, reason }: EgressDecision): void => {
      if (!allowed) refusal = `Berth blocked ${host}: ${reason}`;
    };
    const open = this.networks.open(project, { network }, onDecision);
    const anonymous = this.networks.open(project, { network: sourceNetwork(remote.url, []) }, onDecision);
    closers.push(open.close, anonymous.close);
    const explain = (error: unknown): never => {
      if (!isSourceFault(error)) throw error;
      const { source = "", target } = remote.source;
      const failure = error instanceof PartFailure ? error : undefined;
      const own = failure?.reason ?? error.message;
      const cause = (own.includes(refusal) ? own : refusal).replace(/\.$/, "");
      const reason = failure ? `${failure.part}: ${cause}. ${failure.fix}` : cause;
      const message = `The source ${quoted(source)} for ${quoted(target)} could not be fetched: ${reason}.`;
      throw new BerthError("invalid_request", message, { cause: error });
    };

    const disk = await scratch.create();
    const through = ({ fetch, sandbox }: OpenNetwork): Pick<Workshop, "fetch" | "online"> => ({
      fetch,
      online: (work) => this.inSandbox(disk, work, sandbox),
    });
    const revision = await remote
      .lookUp({
        ...through(open),
        anonymousFetch: anonymous.fetch,
        offline: (work) => this.inSandbox(disk, work),
        reach: (url) => through(url.hostname === remote.url.hostname && isCovered(url, paths) ? open : anonymous),
      })
      .catch(explain);
    const content = sha256(JSON.stringify([remote.source.type, revision.id, target]));
    const build = async (): Promise<Layer & { bytes: number }> => {
      const bytes = await revision.download(target);
      const agentFiles = await this.inSandbox(disk, async (sandbox) => {
        const files = await keepFiles(await agentFilesIn(sandbox));
        await mendScripts(sandbox, files);
        return files;
      });
      return { disk, bytes, agentFiles };
    };
    return () =>
      this.cache.obtain({ project, content, access: JSON.stringify([network, paths]) }, scratch, build).catch(explain);
  }

  /** A layer's folder would hide a link of the same name in the base, such as /workspace, so links are followed first. */
  private async locate({ source }: RemoteSource, baseDisk: string): Promise<string> {
    const argv = ["sh", "-c", LOCATE, "sh", targetPath(source)];
    const { exitCode, stdout } = await this.inSandbox(baseDisk, (sandbox) =>
      sandbox.exec({ argv, timeoutMs: 60_000, maxOutputBytes: 8192 }),
    );
    if (!stdout) refuse(source, "that path cannot be followed in the agent's base environment. Use another target");
    if (exitCode !== 0 && source.type === "repository") {
      refuse(source, "the agent's base environment has a repository there already. Use another target");
    }
    return targetPath({ ...source, target: stdout });
  }

  private inSandbox<T>(disk: string, work: (sandbox: Sandbox) => Promise<T>, network?: SandboxNetwork): Promise<T> {
    return this.disks.withLease(disk, async (lease) => {
      await lease.start();
      if (network) lease.connect(network);
      const result = await work(lease.sandbox);
      await lease.checkpoint({ endsTurn: true });
      return result;
    });
  }
}

function isSourceFault(error: unknown): error is Error {
  if (error instanceof BerthError) return error.code === "invalid_request";
  return error instanceof FetchFailure || error instanceof SandboxError;
}
