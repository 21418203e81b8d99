import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { gunzipSync } from "node:zlib";
import { tarOf } from "./tar-archive.ts";

const run = promisify(execFile);
const CACHE = join(tmpdir(), "berth-test-images");
const PACKAGES = "python3,python3-pip,python3-requests,python3-bs4,curl,git,ca-certificates,procps,iproute2";
const ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch;
const OCI = "application/vnd.oci.image";

const BOOTSTRAP = `set -eu; umask 022
root=$1 draft=$1.draft node=$2 npm=$3
[ -d "$root" ] && exit
rm -rf "$draft"
set -- $(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' \\
  "Release: $(. /etc/os-release; echo "$VERSION_CODENAME")" | head -1)
eval "$(apt-config shell http_proxy Acquire::http::Proxy https_proxy Acquire::https::Proxy)"
export http_proxy https_proxy
# Its mounts end with the namespace, however it stops.
unshare --mount debootstrap --variant=minbase --include=${PACKAGES} "$2" "$draft" "$1" >&2
cd "$draft"
# These name the mirror or this machine.
rm -rf var/lib/apt/lists/* var/cache/apt/*.bin var/cache/apt/archives/*.deb var/log/*.log dev/*
: >etc/apt/sources.list; : >etc/resolv.conf; : >etc/hostname
mkdir -p usr/local/lib/node_modules
cp "$node" usr/local/bin/node
cp -rL "$npm" usr/local/lib/node_modules/npm
rm -f usr/local/lib/node_modules/npm/npmrc
for name in npm npx; do ln -s ../lib/node_modules/npm/bin/$name-cli.js usr/local/bin/$name; done
ln -s /usr/bin/python3 usr/local/bin/python
mv "$draft" "$root"`;

/** A Debian root filesystem with Python, Node and the usual tools. Needs root and debootstrap. Shared: do not change it. */
export async function testRootfs(): Promise<string> {
  const root = join(CACHE, `rootfs-${sha256(BOOTSTRAP + process.version).slice(0, 12)}`);
  const npm = join(dirname(process.execPath), "../lib/node_modules/npm");
  fs.mkdirSync(CACHE, { recursive: true });
  await run("flock", [`${root}.lock`, "sh", "-c", BOOTSTRAP, "sh", root, process.execPath, npm]);
  return root;
}

/** The test system with a second layer, which has a program's files in /opt. It can also hold a Pod's namespaces open. */
export async function sandboxArchive(name: string) {
  const folders = ["opt", "opt/tool"].map((path) => ({ path, type: "Directory", mode: 0o755 }));
  const layers = [tarOf([...folders, { path: "opt/tool/settings", content: "default\n" }])];
  return imageArchive(await testRootfs(), name, { layers, config: { Cmd: ["sleep", "infinity"] } });
}

export interface ImageOptions {
  /** Tars, plain or gzipped, to stack on the root filesystem. Bottom first. */
  layers?: Buffer[];
  /** What a container starts with, such as `{ Env, Cmd }`. */
  config?: Record<string, unknown>;
}

/**
 * Writes an archive for `docker load` and `ctr images import`, and gives its path, which the caller deletes.
 * `name` is a full one, such as localhost/sandbox:1. Without a `rootfs` the image has only `layers`.
 */
export async function imageArchive(rootfs: string | undefined, name: string, options: ImageOptions = {}) {
  fs.mkdirSync(CACHE, { recursive: true });
  const layout = fs.mkdtempSync(join(CACHE, "image-"));
  fs.mkdirSync(join(layout, "blobs/sha256"), { recursive: true });
  const pathOf = ({ digest }) => `blobs/${digest.replace(":", "/")}`;
  const addBlob = (mediaType, content) => {
    const blob = { mediaType, digest: `sha256:${sha256(content)}`, size: Buffer.byteLength(content) };
    fs.writeFileSync(join(layout, pathOf(blob)), content);
    return blob;
  };

  const layers = rootfs ? [await addFolder(layout, rootfs)] : [];
  const diffIds = layers.map(({ digest }) => digest);
  for (const layer of options.layers ?? []) {
    const gzipped = layer[0] === 0x1f && layer[1] === 0x8b;
    layers.push(addBlob(`${OCI}.layer.v1.tar${gzipped ? "+gzip" : ""}`, layer));
    diffIds.push(`sha256:${sha256(gzipped ? gunzipSync(layer) : layer)}`);
  }
  const config = addBlob(
    `${OCI}.config.v1+json`,
    JSON.stringify({
      os: "linux",
      architecture: ARCHITECTURE,
      config: { Env: ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"], ...options.config },
      rootfs: { type: "layers", diff_ids: diffIds },
    }),
  );
  const mediaType = `${OCI}.manifest.v1+json`;
  const manifest = addBlob(mediaType, JSON.stringify({ schemaVersion: 2, mediaType, config, layers }));
  const files = {
    "oci-layout": { imageLayoutVersion: "1.0.0" },
    "index.json": { schemaVersion: 2, manifests: [{ ...manifest, annotations: { "io.containerd.image.name": name } }] },
    "manifest.json": [{ Config: pathOf(config), RepoTags: [name], Layers: layers.map(pathOf) }],
  };
  for (const [file, content] of Object.entries(files)) fs.writeFileSync(join(layout, file), JSON.stringify(content));
  await run("tar", ["-cf", `${layout}.tar`, "-C", layout, "blobs", ...Object.keys(files)]);
  fs.rmSync(layout, { recursive: true });
  return `${layout}.tar`;
}

async function addFolder(layout: string, folder: string) {
  const draft = join(layout, "layer");
  await run("tar", ["--numeric-owner", "-cf", draft, "-C", folder, "."]);
  const hash = createHash("sha256");
  await pipeline(fs.createReadStream(draft), hash);
  const [hex, { size }] = [hash.digest("hex"), fs.statSync(draft)];
  fs.renameSync(draft, join(layout, "blobs/sha256", hex));
  return { mediaType: `${OCI}.layer.v1.tar`, digest: `sha256:${hex}`, size };
}

function sha256(content: string | Buffer): string {
  return createHash("sha256").update(content).digest("hex");
}
