import * as z from "zod";
import { BerthError } from "../../protocol/errors.ts";
import { checkPackageSize } from "../check-files.ts";
import type { PackageFile } from "../source.ts";
import { jsonOf } from "./http.ts";
import { MAX_ARCHIVE_BYTES, readArchive } from "./read-archive.ts";
import { DIGEST } from "./reference.ts";
import { digestOf, MANIFEST_TYPE, type Repository } from "./repository.ts";
import { writeArchive } from "./write-archive.ts";

export type Kind = "agent" | "skill";

const KINDS: Kind[] = ["agent", "skill"];
const LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar";
const VERSION_KEY = "org.opencontainers.image.version";
const configType = (kind: Kind): string => `application/vnd.berth.${kind}.config.v1+json`;

const DescriptorSchema = z.object({
  mediaType: z.string(),
  digest: z.string().regex(DIGEST),
  size: z.number().int().nonnegative(),
});
const ManifestSchema = z.object({
  config: DescriptorSchema,
  layers: z.tuple([DescriptorSchema]),
  annotations: z.record(z.string(), z.string()).optional(),
});

export interface Package {
  kind: Kind;
  name: string;
  version: string;
  description?: string;
  license?: string;
  /** An agent's digest, as its runs record it. */
  agentDigest?: string;
  files: PackageFile[];
}

/** A manifest that has been fetched. `digest` is its own, and so pins all the rest. */
export interface Artifact {
  kind: Kind;
  digest: string;
  version?: string;
  layer: z.infer<typeof DescriptorSchema>;
}

/** For a manifest that holds something else, such as a container image. */
export class ForeignArtifact extends BerthError {}

/** The same package gives the same bytes: nothing here depends on the time, the machine or the registry. */
export function buildArtifact(own: Package): { manifest: Buffer; config: Buffer; layer: Buffer } {
  const { kind, name, version } = own;
  // Older registries and tools tell artifacts apart by the type of their config, even an empty one.
  const config = Buffer.from("{}");
  const layer = writeArchive(own.files);
  const describe = (mediaType: string, bytes: Buffer) => ({ mediaType, digest: digestOf(bytes), size: bytes.length });
  const fileName = `${name}-${version}.tar`.replace(/[^\w.+-]/g, "_");
  const manifest = {
    schemaVersion: 2,
    mediaType: MANIFEST_TYPE,
    artifactType: `application/vnd.berth.${kind}.v1`,
    config: describe(configType(kind), config),
    layers: [{ ...describe(LAYER_TYPE, layer), annotations: { "org.opencontainers.image.title": fileName } }],
    annotations: {
      "berth.agent.digest": own.agentDigest,
      "org.opencontainers.image.description": own.description,
      "org.opencontainers.image.licenses": own.license,
      "org.opencontainers.image.title": name,
      [VERSION_KEY]: version,
    },
  };
  return { manifest: Buffer.from(JSON.stringify(manifest)), config, layer };
}

export async function fetchArtifact(repository: Repository, ref: string): Promise<Artifact> {
  const bytes = await repository.manifest(ref);
  const manifest = ManifestSchema.safeParse(jsonOf(bytes)).data;
  const kind = KINDS.find((each) => manifest?.config.mediaType === configType(each));
  if (!manifest || !kind) {
    const message = `${repository.label(ref)} holds something other than an agent or a skill. Check the name.`;
    throw new ForeignArtifact("invalid_request", message);
  }
  return { kind, digest: digestOf(bytes), version: manifest.annotations?.[VERSION_KEY], layer: manifest.layers[0] };
}

export async function fetchFiles(repository: Repository, { kind, digest, layer }: Artifact): Promise<PackageFile[]> {
  if (layer.size > MAX_ARCHIVE_BYTES) checkPackageSize(0, layer.size);
  const files = readArchive(await repository.blob(layer));
  const problem = layoutProblem(kind, files);
  if (!problem) return files;
  const fix = "Its author must publish it with `berth publish`.";
  throw new BerthError("invalid_request", `${repository.label(digest)} was refused: ${problem}. ${fix}`);
}

export function layoutProblem(kind: Kind, files: PackageFile[]): string | undefined {
  const has = (pattern: RegExp): boolean => files.some(({ path }) => pattern.test(path));
  if (kind === "skill" && !has(/^skill\.md$/i)) return "it has no SKILL.md";
  if (kind === "agent" && !has(/^agents\.md$/i)) return "it has no AGENTS.md";
  // Berth reads provider keys and addresses from a .env, and would run .agents/ in place of what was reviewed.
  if (has(/^\.env/i)) return "it has a .env file";
  if (has(/^\.agents(\/|$)/i)) return "it has a second agent in .agents/";
  return undefined;
}
