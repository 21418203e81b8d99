import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { startOrigin } from "./origin.ts";
import { tarOf } from "./tar-archive.ts";

type Files = Record<string, string>;

const VERSION = "1.0.0";
const ZIP = `import io, json, sys, zipfile
archive = io.BytesIO()
with zipfile.ZipFile(archive, "w") as wheel:
    for path, text in json.load(sys.stdin).items(): wheel.writestr(path, text)
sys.stdout.buffer.write(archive.getvalue())`;

export const zipOf = (files: Files) => execFileSync("python3", ["-c", ZIP], { input: JSON.stringify(files) });

/** A pip index at `/simple` and an npm registry at `/npm`, over TLS on loopback. Every package has version 1.0.0. */
export async function startPackageIndex(names = ["packages.test"]) {
  const pages = new Map<string, { type: string; body: string | Buffer }>();
  const origin = await startOrigin(names, (request, response) => {
    const page = pages.get(request.url ?? "");
    response.writeHead(page ? 200 : 404, { "content-type": page?.type ?? "text/plain" }).end(page?.body);
  });
  const home = `https://${names[0]}`;
  const addFile = (name: string, body: Buffer) => {
    pages.set(`/files/${name}`, { type: "application/octet-stream", body });
    return `${home}/files/${name}`;
  };
  return {
    ...origin,
    pipIndex: `${home}/simple`,
    npmRegistry: `${home}/npm`,

    addWheel(name: string, files: Files) {
      const info = `${name}-${VERSION}.dist-info`;
      const wheel = zipOf({
        ...files,
        [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: ${VERSION}\n`,
        [`${info}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        [`${info}/RECORD`]: "",
      });
      const file = `${name}-${VERSION}-py3-none-any.whl`;
      const url = addFile(file, wheel);
      pages.set(`/simple/${name}/`, { type: "text/html", body: `<!DOCTYPE html><a href="${url}">${file}</a>` });
    },

    addNpmPackage(name: string, files: Files) {
      const manifest = { name, version: VERSION };
      const all = Object.entries({ "package.json": JSON.stringify(manifest), ...files });
      const archive = gzipSync(tarOf(all.map(([path, content]) => ({ path: `package/${path}`, content }))));
      const integrity = `sha512-${createHash("sha512").update(archive).digest("base64")}`;
      const versions = { [VERSION]: { ...manifest, dist: { tarball: addFile(`${name}.tgz`, archive), integrity } } };
      const body = JSON.stringify({ name, "dist-tags": { latest: VERSION }, versions });
      pages.set(`/npm/${name}`, { type: "application/json", body });
    },
  };
}
