import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";

/** Listens at one address and connects to another. It prints its port, and ends with its input. */
const RELAY = `const net = require("node:net");
const [from, to] = JSON.parse(process.argv[1]);
const server = net.createServer({ noDelay: true }, (near) => {
  const far = net.connect({ ...to, noDelay: true });
  for (const [one, other] of [[near, far], [far, near]]) one.on("error", () => other.destroy()).pipe(other);
}).listen(from, () => console.log(server.address().port));
process.stdin.on("end", process.exit).resume();`;

/** Carries TCP between this machine's loopback and the private network of a process, over Unix sockets. */
export class Relays {
  private readonly children = [];
  private readonly enter: string[];

  constructor(
    pid: number,
    private readonly folder: string,
  ) {
    this.enter = ["nsenter", "--target", `${pid}`, "--net"];
  }

  /** A port on loopback that leads to an address inside. */
  async into(host: string, port: number) {
    const between = this.socket();
    await this.start(this.enter, between, { host, port });
    return this.start([], { host: "127.0.0.1", port: 0 }, between);
  }

  /** A port at an address inside that leads to one on loopback. */
  async outOf(host: string, port: number) {
    const between = this.socket();
    await this.start([], between, { host: "127.0.0.1", port });
    return this.start(this.enter, { host, port: 0 }, between);
  }

  stop() {
    for (const child of this.children) child.stdin.end();
  }

  private socket() {
    return { path: join(this.folder, `${randomBytes(4).toString("hex")}.sock`) };
  }

  private async start(wrapper, from, to) {
    const [program, ...args] = [...wrapper, process.execPath, "-e", RELAY, JSON.stringify([from, to])];
    const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"], env: { PATH: process.env.PATH } });
    this.children.push(child);
    return Number((await once(child.stdout, "data"))[0]);
  }
}
