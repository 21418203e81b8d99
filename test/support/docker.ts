import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { DockerDriver } from "../../src/sandbox/drivers/docker/docker-driver.ts";
import { sandboxArchive } from "./images.ts";
import { startInPrivateNamespaces } from "./private-namespaces.ts";
import { type TestDiskOptions, testDisks } from "./sandbox.ts";

export const IMAGE = "localhost/sandbox:1";
/** gVisor is slow to look at a file, so its tests start from this part of `IMAGE`. */
export const SMALL_IMAGE = "localhost/small:1";
const NOT_IN_SMALL_IMAGE = `/usr/{include,sbin,share/!(base-files),lib/{python3,git-core,apt,systemd,terminfo,*/{perl*,gconv,security}}}
  /usr/lib/python3.*/{asyncio,config-*,distutils,email,lib2to3,multiprocessing,test,unittest,xml*} /var/lib
  /usr/local/lib/node_modules/npm/{docs,man,node_modules/node-gyp/gyp} /etc/!(passwd|group|nsswitch*|ld.so*|host*|resolv*)`;

/** Newer releases of gVisor have the overlay by default. */
const RUNTIMES = {
  runsc: { path: "runsc", runtimeArgs: ["--network=none", "--overlay2=root:memory"] },
  "runsc-without-overlay": { path: "runsc", runtimeArgs: ["--network=none"] },
};

const DAEMON = `for program in dockerd runsc; do command -v $program || { echo "Install $program: see CONTRIBUTING.md."; exit 1; }; done
echo '${JSON.stringify({ runtimes: RUNTIMES })}' >$FOLDER/daemon.json
dockerd --config-file $FOLDER/daemon.json --data-root $FOLDER/data --host $DOCKER_HOST --group root \\
  --exec-opt native.cgroupdriver=cgroupfs --iptables=false --ip-forward=false --ip-masq=false --bridge=none`;

/** A daemon of its own that has `IMAGE`. From here on, this process and its children reach no other. */
export async function startDocker() {
  const folder = mkdtempSync(join(tmpdir(), "berth-docker-"));
  for (const name of Object.keys(process.env)) if (name.startsWith("DOCKER_")) delete process.env[name];
  Object.assign(process.env, { DOCKER_HOST: `unix://${folder}/docker.sock`, DOCKER_CONFIG: folder });
  // The client hands these to every container, unless it is told not to.
  const proxy = "http://user:proxy-password@proxy.test";
  writeFileSync(
    join(folder, "config.json"),
    JSON.stringify({ proxies: { default: { httpProxy: proxy, ftpProxy: proxy } } }),
  );
  const namespaces = startInPrivateNamespaces(DAEMON, folder, { FOLDER: folder, ...dockerVariables() });
  const stop = async () => {
    await namespaces.stop();
    rmSync(folder, { recursive: true });
  };
  try {
    await namespaces.until(() => docker("version"));
    await loadImage(await sandboxArchive(IMAGE));
    await imageWithout(NOT_IN_SMALL_IMAGE, IMAGE, SMALL_IMAGE);
  } catch (error) {
    await stop();
    throw error;
  }
  return stop;
}

export function dockerVariables() {
  const { DOCKER_HOST, DOCKER_CONFIG } = process.env;
  const isOurs = DOCKER_CONFIG?.includes("berth-docker-") && DOCKER_HOST === `unix://${DOCKER_CONFIG}/docker.sock`;
  if (!isOurs) throw new Error("These tests use only a daemon of their own. Run `npm run test:docker`.");
  return { DOCKER_HOST, DOCKER_CONFIG };
}

export function dockerChoice() {
  return { BERTH_SANDBOX: "docker", BERTH_SANDBOX_IMAGE: IMAGE, ...dockerVariables() };
}

export async function docker(...args: string[]) {
  const env = { PATH: process.env.PATH, ...dockerVariables() };
  return (await promisify(execFile)("docker", args, { env })).stdout.trim();
}

/** Makes an image that differs from `IMAGE` by one line of a Dockerfile, and returns its name. */
export async function imageEdition(edition: number, line = `ENV EDITION=${edition}`) {
  const [draft, name] = [`edition-${edition}`, `localhost/sandbox:${edition}`];
  await docker("create", "--name", draft, IMAGE, "true");
  await docker("commit", "--change", line, draft, name).finally(() => docker("rm", draft));
  return name;
}

/** Makes the image `name` by deleting what these patterns of bash match from another. */
export async function imageWithout(patterns: string, from: string, name: string) {
  const draft = name.replace(/\W/g, "-");
  const remove = ["bash", "-O", "extglob", "-c", `rm -rf ${patterns.replaceAll("\n", " ")}`];
  await docker("run", "--name", draft, "--network=none", from, ...remove);
  await docker("commit", draft, name).finally(() => docker("rm", draft));
}

export async function loadImage(archive: string) {
  await docker("load", "--input", archive).finally(() => rmSync(archive));
}

/** Like `testDisks`, in the daemon that `startDocker` started. */
export function dockerDisks({
  runtime,
  image = IMAGE,
  ...options
}: TestDiskOptions & { runtime?: string; image?: string } = {}) {
  dockerVariables();
  return testDisks(options, (own) => new DockerDriver({ ...own, image, runtime }));
}
