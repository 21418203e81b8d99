import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AwsClient } from "aws4fetch";
import { S3Client } from "../../src/snapshots/blobs/s3-client.ts";
import { Relays } from "./kubernetes-relays.ts";
import { startInPrivateNamespaces } from "./private-namespaces.ts";

const KEYS = { accessKey: "test-access", secretKey: "test-secret" };

/** SeaweedFS, which checks signatures. It opens many ports and sockets, so it gets namespaces of its own. */
export async function startS3() {
  const folder = fs.mkdtempSync(join(tmpdir(), "berth-s3-"));
  const identity = { name: "test", credentials: [KEYS], actions: ["Admin", "Read", "Write", "List"] };
  fs.writeFileSync(join(folder, "s3.json"), JSON.stringify({ identities: [identity] }));
  const script = `cd "$HOME"; cp "$(command -v weed)" /run; mkdir /run/home; mount --bind . /run/home; cd /run/home
    mount -t tmpfs tmpfs /tmp; touch started
    /run/weed server -dir . -ip 127.0.0.1 -s3 -s3.config s3.json -volume.max 200 -master.volumeSizeLimitMB 1024`;
  const server = startInPrivateNamespaces(script, folder, { HOME: folder });
  await server.until(() => fs.promises.access(join(folder, "started")));
  const relays = new Relays(server.pid, folder);
  const port = await relays.into("127.0.0.1", 8333);
  const options = { url: `http://127.0.0.1:${port}/layers`, region: "us-east-1", ...KEYS };
  const client = new S3Client(options);
  await server.until(() => client.send("PUT", ""));
  await server.until(() => client.send("PUT", "not-berths", { body: Buffer.alloc(9999) }));
  return {
    options,
    variables: { BERTH_S3_URL: options.url, BERTH_S3_ACCESS_KEY: KEYS.accessKey, BERTH_S3_SECRET_KEY: KEYS.secretKey },
    async stop() {
      relays.stop();
      await server.stop();
      await fs.promises.rm(folder, { recursive: true });
    },
  };
}

/** Another bucket of the same server, which must stay within one page of a listing. */
export async function newBucket({ options }) {
  const url = `${options.url}-${randomBytes(4).toString("hex")}`;
  const client = new S3Client({ ...options, url });
  await client.send("PUT", "");
  const signer = new AwsClient({ service: "s3", accessKeyId: KEYS.accessKey, secretAccessKey: KEYS.secretKey });
  async function keys() {
    const listing = await (await signer.fetch(`${url}?list-type=2`)).text();
    if (!listing.includes("<IsTruncated>false")) throw new Error(listing);
    return [...listing.matchAll(/<Key>(.*?)<\/Key>/g)].map(([, key]) => key);
  }
  return { url, client, keys };
}
