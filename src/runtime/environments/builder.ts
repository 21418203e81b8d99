import { type EnvironmentConfig, type Source, variablesOf } from "../../protocol/environment.ts";
import type { Blueprint } from "../../store/agent-store.ts";
import type { EnvironmentRecord, StoredConfig } from "../../store/environment-store.ts";
import type { Networks } from "../access/networks.ts";
import { type Bundles, reopen } from "../agents/bundles.ts";
import { checkSources } from "../sources/check.ts";
import { inlineFiles } from "../sources/inline.ts";
import type { Layer } from "../sources/layer-cache.ts";
import type { RemoteLayers } from "../sources/remote-layers.ts";
import { type LooseDisks, newId } from "./loose-disks.ts";

/** Turns a configuration into a bundle and a disk. */
export class Builder {
  constructor(
    private readonly bundles: Bundles,
    private readonly disks: LooseDisks,
    private readonly networks: Networks,
    private readonly remote: RemoteLayers,
  ) {}

  /** Holds nothing of the remote sources, so that each run gets their newest state. They are fetched to prove them. */
  async blueprint(project: string, asked: EnvironmentConfig): Promise<Blueprint> {
    const config = await this.merged(project, asked);
    return this.remote.use(project, config, undefined, async (layers) => {
      if (layers.length > 0) await this.saveBundle(project, layers, config.sources);
      return { config, bundleDigest: await this.saveBundle(project, [], config.sources) };
    });
  }

  /** Makes its disk. The caller stores it, or discards it. */
  async build(project: string, asked: EnvironmentConfig, base?: Blueprint): Promise<EnvironmentRecord> {
    const config = await this.merged(project, asked, base);
    return this.remote.use(project, config, base, async (layers) => {
      // The base's bundle has its inline files already, but they must also win over the layers.
      const sources = layers.length > 0 ? config.sources : asked.sources;
      const now = Date.now();
      const environment = {
        project,
        id: newId(),
        createdAt: now,
        updatedAt: now,
        usedAt: now,
        config,
        bundleDigest: await this.saveBundle(project, layers, sources, base?.bundleDigest),
        seeded: !config.sources?.length,
        installed: {},
      };
      await this.disks.create(
        environment,
        [base, ...layers].flatMap((each) => each?.disk ?? []),
      );
      return environment;
    });
  }

  /** Checks what a request asks for, and lays it over the agent's base. */
  private async merged(project: string, asked: EnvironmentConfig, base?: Blueprint): Promise<StoredConfig> {
    const { sources = [], network, env } = asked;
    await this.networks.check(project, asked);
    checkSources(sources);
    return {
      sources: [...(base?.config.sources ?? []), ...sources],
      network: network ?? base?.config.network,
      env: env ? { ...variablesOf(base?.config.env), ...variablesOf(env) } : base?.config.env,
    };
  }

  /** In the order of the disk: the earlier bundle, the layers, then the inline sources. */
  private saveBundle(project: string, layers: Layer[], sources?: Source[], earlier?: string): Promise<string> {
    const inline = inlineFiles(sources).map(({ path, content }) => ({
      path,
      size: content.length,
      read: async () => content,
    }));
    const remote = layers.flatMap(({ agentFiles }) => agentFiles.map(reopen));
    return this.bundles.save(project, [...remote, ...inline], { earlier });
  }
}
