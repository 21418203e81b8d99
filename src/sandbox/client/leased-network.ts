import { CERTIFICATE_FILES, GATEWAY_ADDRESS, LISTENERS } from "../../guest/messages.ts";
import { messageOf } from "../../protocol/errors.ts";
import { SandboxError, type SandboxNetwork } from "../sandbox.ts";
import type { GuestConnection } from "./guest-connection.ts";
import { GuestNetwork } from "./guest-network.ts";

const PROXY_URL = `http://${GATEWAY_ADDRESS}:${LISTENERS[0].port}`;
const setAll = (names: string[], value: string): Record<string, string> =>
  Object.fromEntries(names.map((name) => [name, value]));

const VARIABLES = {
  ...setAll(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], PROXY_URL),
  ...setAll(["NO_PROXY", "no_proxy"], "localhost,127.0.0.1,::1,0.0.0.0,sandbox"),
  // OpenSSL, and so Python's urllib, reads the first, as do uv and Go. Each of these replaces a program's roots.
  ...setAll(
    ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"],
    CERTIFICATE_FILES.all,
  ),
  // Node and npm add this to their own roots, and parse all of it at every start.
  NODE_EXTRA_CA_CERTS: CERTIFICATE_FILES.own,
  APT_CONFIG: CERTIFICATE_FILES.apt,
  SYSTEM_WGETRC: CERTIFICATE_FILES.wget,
};

/** The network of one lease, which each guest of that lease is attached to in turn. */
export class LeasedNetwork {
  private readonly attached = new WeakMap<GuestConnection, Promise<void>>();

  constructor(
    private readonly network: SandboxNetwork,
    private readonly released: AbortSignal,
  ) {}

  get variables(): Record<string, string> {
    return { ...VARIABLES, ...this.network.variables };
  }

  attach(guest: GuestConnection): Promise<void> {
    const attached = this.attached.get(guest) ?? this.connect(guest);
    this.attached.set(guest, attached);
    return attached;
  }

  private async connect(guest: GuestConnection): Promise<void> {
    const certificates = await this.network.certificates().catch((error: unknown) => {
      this.attached.delete(guest);
      throw new SandboxError("EIO", `The sandbox's network could not be set up: ${messageOf(error)}`);
    });
    if (this.released.aborted) return;
    await new GuestNetwork(
      guest,
      { certificates, endpoints: this.network.endpoints ?? [] },
      (socket, listener) => this.network.accept(socket, listener),
      this.released,
    ).ready();
  }
}
