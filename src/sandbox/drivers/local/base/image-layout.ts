import * as fs from "node:fs";
import * as z from "zod";
import { sha256 } from "../../../../protocol/sha256.ts";
import type { ImageTree } from "./image-tree.ts";

const PLATFORM = `linux/${process.arch === "x64" ? "amd64" : process.arch}`;
const MAX_DOCUMENT_BYTES = 4 * 1024 * 1024;
const MAX_DOCUMENTS = 1000;

const digest = z.string().regex(/^sha256:[0-9a-f]{64}$/);
const Platform = z.object({ os: z.string(), architecture: z.string(), variant: z.string().optional() });
const Descriptor = z.object({ digest, platform: Platform.optional() });
const Index = z.object({ manifests: z.array(Descriptor).nullable() });
const Manifest = z.object({ config: Descriptor, layers: z.array(Descriptor) });
const DockerManifest = z.array(z.object({ Config: z.string(), Layers: z.array(z.string()) }));
const Config = Platform.extend({
  config: z.object({ Env: z.array(z.string()).nullish() }).nullish(),
  rootfs: z.object({ diff_ids: z.array(digest) }),
});

export interface LayoutImage {
  /** Bottom first. The digest is that of the tar once it is decompressed. */
  layers: { file: string; digest: string }[];
  variables: Record<string, string>;
}

/** Whether these files are an OCI layout or what `docker save` writes, and not a root filesystem. */
export function isLayout(files: ImageTree): boolean {
  const has = (name: string): boolean => fs.existsSync(files.resolve(name));
  return !has("bin") && (has("index.json") || has("manifest.json"));
}

/** The one image in a layout that is for this machine. */
export function readLayout(files: ImageTree): LayoutImage {
  return new Layout(files).image();
}

class Layout {
  /** The layers of each image, by the path of its configuration. */
  private readonly images = new Map<string, string[]>();
  private readonly otherPlatforms = new Set<string>();
  private documents = 0;

  constructor(private readonly files: ImageTree) {}

  image(): LayoutImage {
    const listed = fs.existsSync(this.files.resolve("index.json")) && this.read("index.json", Index).manifests;
    if (listed) this.collect(listed);
    else for (const { Config, Layers } of this.read("manifest.json", DockerManifest)) this.images.set(Config, Layers);

    const all = [...this.images].map(([path, layers]) => ({ layers, ...this.read(path, Config) }));
    const [image, another] = all.filter((candidate) => this.fits(candidate));
    if (!image)
      throw new Error(`it is for ${[...this.otherPlatforms].join(", ") || "nothing"}, and not for ${PLATFORM}`);
    if (another) throw new Error("it holds several images, where one is needed");
    const digests = image.rootfs.diff_ids;
    if (digests.length !== image.layers.length) throw new Error("it does not have one digest for each layer");
    const pairs = (image.config?.Env ?? []).map((text) => /^([^=]+)=(.*)$/s.exec(text)?.slice(1));
    return {
      layers: image.layers.map((path, index) => ({ file: this.find(path), digest: digests[index] ?? "" })),
      variables: Object.fromEntries(pairs.filter((pair) => pair !== undefined)),
    };
  }

  /** An index lists other platforms even if they were not saved, so those are never opened. */
  private collect(descriptors: z.infer<typeof Descriptor>[]): void {
    for (const descriptor of descriptors.filter(({ platform }) => !platform || this.fits(platform))) {
      const found = this.read(blobPath(descriptor), z.union([Manifest, Index]));
      if ("manifests" in found) this.collect(found.manifests ?? []);
      else this.images.set(blobPath(found.config), found.layers.map(blobPath));
    }
  }

  private fits({ os, architecture, variant = "" }: z.infer<typeof Platform>): boolean {
    // Every processor of an architecture runs its first variant.
    const platform = [os, architecture, ...(["", "v1", "v8"].includes(variant) ? [] : [variant])].join("/");
    if (platform !== PLATFORM && os !== "unknown") this.otherPlatforms.add(JSON.stringify(platform));
    return platform === PLATFORM;
  }

  /** A document that is named after its digest is checked against it. */
  private read<T>(path: string, schema: z.ZodType<T>): T {
    const file = this.find(path);
    if (++this.documents > MAX_DOCUMENTS || fs.statSync(file).size > MAX_DOCUMENT_BYTES) {
      throw new Error(`it has over ${MAX_DOCUMENTS} manifests, or one of over 4 MiB`);
    }
    const bytes = fs.readFileSync(file);
    const expected = /[0-9a-f]{64}/.exec(path)?.[0];
    if (expected && expected !== sha256(bytes)) {
      throw new Error(`its file ${JSON.stringify(path)} does not match its digest`);
    }
    try {
      return schema.parse(JSON.parse(new TextDecoder().decode(bytes)));
    } catch (cause) {
      throw new Error(`its file ${JSON.stringify(path)} does not describe a container image`, { cause });
    }
  }

  private find(path: string): string {
    const file = this.files.resolve(path);
    if (fs.statSync(file, { throwIfNoEntry: false })?.isFile()) return file;
    throw new Error(`it lacks the file ${JSON.stringify(path)}`);
  }
}

function blobPath({ digest }: { digest: string }): string {
  return `blobs/${digest.replace(":", "/")}`;
}
