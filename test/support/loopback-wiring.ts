import { once } from "node:events";
import { connect } from "node:net";
import { testAuthority } from "./origin.ts";

/** Resolves no name but localhost and dials only loopback, so that even a broken guard sends nothing. */
export async function loopbackWiring() {
  return {
    extraCertificates: (await testAuthority()).certificate,
    async resolver(host) {
      if (host === "localhost") return ["127.0.0.1"];
      throw Object.assign(new Error(`${host} does not resolve in tests`), { code: "ENOTFOUND" });
    },
    async dialer(address, port) {
      if (address !== "127.0.0.1") throw new Error(`Tests do not dial ${address}.`);
      const socket = connect({ host: address, port, allowHalfOpen: true });
      await once(socket, "connect");
      return socket;
    },
  };
}
