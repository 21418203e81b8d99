import { BerthError } from "../../../protocol/errors.ts";
import type { FrozenContents, Guest, Limits } from "../../driver.ts";
import type { GuestClient } from "../../guest-client.ts";
import { ContainerGuest } from "./container-guest.ts";
import type { Container } from "./launcher.ts";
import type { LayerStore } from "./layer-store.ts";
import type { Layer, Manifest } from "./manifest.ts";

/** What the disks of one driver share. */
export interface Platform {
  store: LayerStore;
  limits: Limits;
  boot(): Promise<Container>;
}

/** Hands layers to the guest as they are. The host never looks inside one. */
export async function applyLayers(
  store: LayerStore,
  client: GuestClient,
  layers: Layer[],
  view: { folder?: string; after?: number } = {},
): Promise<void> {
  for (const layer of layers) {
    const content = await store.read(layer);
    if (!content) {
      const message = `Part of the environment's files, the layer ${layer.id}, is missing from the storage. Put it back, or start a new environment.`;
      throw new BerthError("not_found", message);
    }
    await client.layers.apply({ ...view, inheritedAs: layer.isInherited ? layer.generation : undefined }, content);
  }
}

/** A disk as it was at one save, or what it gained after a generation. */
export class ContainerContents implements FrozenContents {
  constructor(
    private readonly platform: Platform,
    readonly manifest: Manifest,
    private readonly after: number,
    readonly release: () => Promise<void>,
  ) {}

  async view(folder: string): Promise<Guest> {
    const { store, limits, boot } = this.platform;
    const load = async (client: GuestClient): Promise<string[]> => {
      await client.layers.prepareView(folder);
      await applyLayers(store, client, this.manifest.layers, { folder, after: this.after });
      return [];
    };
    return new ContainerGuest(await boot(), limits, { load });
  }
}
