import { execFile, spawn } from "node:child_process";
import { createPrivateKey, randomUUID, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { request as httpRequest } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { SignJWT } from "jose";
import { createAuthority } from "../../src/egress/authority.ts";
import { digestOf, MANIFEST_TYPE, Repository } from "../../src/packages/oci/repository.ts";
import { startOrigin } from "./origin.ts";

export const LOGIN = { username: "author", password: "open:sesame" };
export const BASIC = Buffer.from(`${LOGIN.username}:${LOGIN.password}`).toString("base64");
export const IDENTITY_TOKEN = "identity-of-the-author";
/** `LOGIN`, hashed with bcrypt. */
const HTPASSWD = "$2b$04$mGCw5/OXem5a8uPSDMYViOr87uAMoQdJFT0lEBwkOceTTsuhgo6Aa";

export type Registry = Awaited<ReturnType<typeof startRegistry>>;

/**
 * A real docker-registry on loopback. With `name`, a TLS origin of that name stands in front of it and serves its
 * token service too, as hosted registries do.
 */
export async function startRegistry(auth: "none" | "htpasswd" | "token" = "none", name?: string) {
  const root = mkdtempSync(join(tmpdir(), "berth-registry-"));
  const signer = await createAuthority();
  let host = "";
  const front = await startOrigin(
    [name ?? "localhost"],
    (request, response) => {
      if (request.url.startsWith("/token")) return void issueToken(signer, request, response);
      const { method } = request;
      const headers = { ...request.headers, "x-forwarded-proto": "https" };
      const forward = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      request.pipe(httpRequest(`http://${host}${request.url}`, { method, headers }, forward));
    },
    { tls: Boolean(name) },
  );
  const realm = name ? `https://${name}/token` : `http://127.0.0.1:${front.port}/token`;
  const methods = {
    none: undefined,
    htpasswd: { htpasswd: { realm: "test", path: join(root, "htpasswd") } },
    token: { token: { realm, service: "registry", issuer: "test", rootcertbundle: join(root, "signer.pem") } },
  };
  const config = {
    version: "0.1",
    log: { level: "info", accesslog: { disabled: true } },
    storage: { filesystem: { rootdirectory: root } },
    http: { addr: "127.0.0.1:0", secret: "test" },
    auth: methods[auth],
  };
  writeFileSync(join(root, "htpasswd"), `${LOGIN.username}:${HTPASSWD}\n`);
  writeFileSync(join(root, "signer.pem"), signer.certificate);
  writeFileSync(join(root, "config.yml"), JSON.stringify(config));

  const child = spawn("docker-registry", ["serve", join(root, "config.yml")], {
    env: { PATH: process.env.PATH },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const stopped = new Promise((resolve) => child.on("close", resolve));
  const close = async () => {
    child.kill();
    await Promise.all([stopped, front.close()]);
    rmSync(root, { recursive: true });
  };
  host = await addressOf(child).catch((error) => close().then(() => Promise.reject(error)));

  return {
    host,
    front,
    close,
    /** Lets the tests' own client write, without the front. */
    access: {
      async fetch(url, init) {
        const name = /^\/v2\/(.+)\/(blobs|manifests)\//.exec(url.pathname)[1];
        const token = await signToken(signer, [{ type: "repository", name, actions: ["pull", "push"] }]);
        const authorization = auth === "token" ? `Bearer ${token}` : `Basic ${BASIC}`;
        return fetch(url, { ...init, headers: { ...init.headers, authorization } });
      },
    },
    ref: (path) => `oci://${host}/${path}`,
    /** Where the registry keeps a blob or a manifest. */
    fileOf: (digest) => join(root, "docker/registry/v2/blobs/sha256", digest.slice(7, 9), digest.slice(7), "data"),
    manifest: async (repository, tag) =>
      (await fetch(`http://${host}/v2/${repository}/manifests/${tag}`, { headers: { accept: MANIFEST_TYPE } })).json(),
  };
}

function addressOf(child): Promise<string> {
  let log = "";
  return new Promise((resolve, reject) => {
    child.stderr.on("data", (chunk) => {
      log = (log + chunk).slice(-10_000);
      const address = /listening on (127\.0\.0\.1:\d+)/.exec(log)?.[1];
      if (address) resolve(address);
    });
    once(child, "close").then(
      () => reject(new Error(`docker-registry ended:\n${log}`)),
      () => reject(new Error("docker-registry is missing. CONTRIBUTING.md says how to install it.")),
    );
  });
}

/** The author may do anything, and anyone may pull from `public/`. */
async function issueToken(signer, request, response) {
  const isPost = request.method === "POST";
  const fields = new URLSearchParams(isPost ? await text(request) : request.url.split("?")[1]);
  const offered = isPost ? fields.get("grant_type") + fields.get("refresh_token") : request.headers.authorization;
  if (offered && ![`Basic ${BASIC}`, `refresh_token${IDENTITY_TOKEN}`].includes(offered)) {
    return response.writeHead(401).end();
  }
  const access = fields.getAll("scope").map((scope) => {
    const [type, name, actions] = scope.split(":");
    return { type, name, actions: offered ? actions.split(",") : name.startsWith("public/") ? ["pull"] : [] };
  });
  const token = await signToken(signer, access, fields.get("service"));
  response.end(JSON.stringify(isPost ? { access_token: token } : { token }));
}

function signToken(signer, access, aud = "registry") {
  return new SignJWT({ access, iss: "test", aud, jti: randomUUID() })
    .setProtectedHeader({ alg: "ES256", x5c: [new X509Certificate(signer.certificate).raw.toString("base64")] })
    .setNotBefore("0s")
    .setExpirationTime("5m")
    .sign(createPrivateKey(signer.key));
}

export function oras(args, options = {}) {
  return promisify(execFile)(
    "oras",
    args[0] === "cp" ? [...args, "--from-plain-http", "--to-plain-http"] : [...args, "--plain-http"],
    options,
  ).catch((error) => {
    throw error.code === "ENOENT" ? new Error("oras is missing. CONTRIBUTING.md says how to install it.") : error;
  });
}

/** Stores any bytes as a package's archive, as `berth publish` never would. `size` is what the manifest claims. */
export async function pushArchive({ host, access }, name, layer, { kind = "agent", size = layer.length } = {}) {
  const repository = new Repository({ host, name }, "pull,push", access);
  const config = Buffer.from("{}");
  for (const blob of [config, layer]) await repository.putBlob(blob);
  const manifest = {
    schemaVersion: 2,
    mediaType: MANIFEST_TYPE,
    config: { mediaType: `application/vnd.berth.${kind}.config.v1+json`, digest: digestOf(config), size: 2 },
    layers: [{ mediaType: "application/vnd.oci.image.layer.v1.tar", digest: digestOf(layer), size }],
    annotations: { "org.opencontainers.image.version": "1.0.0" },
  };
  await repository.putManifest("1.0.0", Buffer.from(JSON.stringify(manifest)));
  return `oci://${host}/${name}:1.0.0`;
}
