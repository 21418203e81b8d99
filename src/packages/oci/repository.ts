import { BerthError } from "../../protocol/errors.ts";
import { sha256 } from "../../protocol/sha256.ts";
import { readBytes } from "./http.ts";
import { DIGEST, formatReference, type Reference } from "./reference.ts";
import { type RegistryAccess, RegistrySession } from "./registry-session.ts";

export const MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json";
/** A registry may call a tag unknown if its type is not accepted, and `publish` would then replace an image. */
const ACCEPTED = [
  MANIFEST_TYPE,
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.docker.distribution.manifest.v2+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
].join(", ");
export const MAX_MANIFEST_BYTES = 4 * 1024 * 1024;

export function digestOf(bytes: Uint8Array): string {
  return `sha256:${sha256(bytes)}`;
}

/** One repository, by the OCI distribution specification. All that it returns by digest has been checked against it. */
export class Repository {
  /** `oci://HOST/NAME`. */
  readonly id: string;
  private readonly session: RegistrySession;
  private readonly path: string;

  constructor(
    private readonly reference: Reference,
    actions: "pull" | "pull,push",
    access?: RegistryAccess,
  ) {
    const { host, name } = reference;
    this.id = formatReference({ host, name });
    this.session = new RegistrySession(host, `repository:${name}:${actions}`, access);
    this.path = `/v2/${name}`;
  }

  label(ref: string): string {
    return formatReference({ ...this.reference, ref });
  }

  tags(): Promise<string[]> {
    return this.session.list(`${this.path}/tags/list`, "tags", this.id);
  }

  async manifest(ref: string): Promise<Buffer> {
    const { response } = await this.session.request(`${this.path}/manifests/${ref}`, { headers: { accept: ACCEPTED } });
    if (!response.ok) throw await this.session.failure(response, this.label(ref));
    const bytes = await readBytes(response, MAX_MANIFEST_BYTES, this.session.host);
    if (!bytes) {
      throw new BerthError("payload_too_large", `The manifest of ${this.label(ref)} is over 4 MiB. Check the name.`);
    }
    const expected = DIGEST.test(ref) ? ref : (response.headers.get("docker-content-digest") ?? "");
    if (DIGEST.test(expected) && digestOf(bytes) !== expected) throw this.tampered("manifest", expected);
    return bytes;
  }

  async blob({ digest, size }: { digest: string; size: number }): Promise<Buffer> {
    const { response } = await this.session.request(`${this.path}/blobs/${digest}`);
    if (!response.ok) throw await this.session.failure(response, `The blob ${digest} of ${this.id}`);
    const bytes = await readBytes(response, size, this.session.host);
    if (bytes?.length !== size || digestOf(bytes) !== digest) throw this.tampered("blob", digest);
    return bytes;
  }

  async putBlob(bytes: Uint8Array): Promise<void> {
    const digest = digestOf(bytes);
    if ((await this.session.request(`${this.path}/blobs/${digest}`, { method: "HEAD" })).response.ok) return;
    const { response, at } = await this.session.request(`${this.path}/blobs/uploads/`, { method: "POST" });
    const location = response.ok && response.headers.get("location");
    const upload = location && URL.parse(location, at.href);
    if (!upload) throw await this.session.failure(response, this.id);
    await response.body?.cancel();
    // The query is the registry's own, and may be signed, so it is not encoded anew.
    upload.search += `${upload.search ? "&" : ""}digest=${digest}`;
    await this.put(upload, "application/octet-stream", bytes);
  }

  putManifest(tag: string, bytes: Uint8Array): Promise<void> {
    return this.put(`${this.path}/manifests/${tag}`, MANIFEST_TYPE, bytes);
  }

  private async put(url: string | URL, type: string, body: Uint8Array): Promise<void> {
    const { response } = await this.session.request(url, { method: "PUT", headers: { "content-type": type }, body });
    if (!response.ok) throw await this.session.failure(response, this.id);
    await response.body?.cancel();
  }

  private tampered(part: string, digest: string): BerthError {
    return new BerthError(
      "failed_precondition",
      `A ${part} of ${this.id} does not match its digest ${digest}: it was damaged or tampered with, and was not used. ` +
        "Tell whoever runs the registry.",
    );
  }
}
