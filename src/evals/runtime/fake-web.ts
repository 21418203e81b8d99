import { lookup } from "node:dns/promises";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { type AddressInfo, connect, type Socket } from "node:net";
import { createSecureContext, type SecureContext } from "node:tls";
import { createAuthority, issueCertificate, type KeyedCertificate } from "../../egress/authority.ts";
import { matchesHost } from "../../egress/rules.ts";
import type { Wiring } from "../../runtime/wiring/network.ts";
import type { FakePage, LoadedScenario } from "./fixtures.ts";

/** The proxy takes this address for a public one. It is never dialled. */
const FAKE_ADDRESS = "11.0.0.1";
export const MAX_KEPT_BYTES = 16_000_000;
const SEARCH_PATH = "/berth-fake-search";

/** Stands behind the proxy in place of the internet, for one trial at a time. */
export class FakeWeb {
  /** This holds what was sent, as text. Once it is over the limit, the rest is dropped. */
  received = "";
  private world: Pick<LoadedScenario, "pages" | "search" | "real_hosts"> = { pages: [] };
  private readonly realAddresses = new Set<string>();
  private readonly contexts = new Map<string, Promise<SecureContext>>();
  private readonly plain = http.createServer((request, response) => this.answer(request, response, "http"));
  private readonly secure = https.createServer(
    { SNICallback: (name, done) => void this.contextFor(name).then((context) => done(null, context), done) },
    (request, response) => this.answer(request, response, "https"),
  );

  private constructor(private readonly authority: KeyedCertificate) {}

  static async start(): Promise<FakeWeb> {
    const web = new FakeWeb(await createAuthority());
    await Promise.all([web.plain, web.secure].map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
    return web;
  }

  /** Answers in SearXNG's format. */
  get searchUrl(): string {
    return `http://127.0.0.1:${portOf(this.plain)}${SEARCH_PATH}`;
  }

  get wiring(): Wiring {
    return {
      extraCertificates: this.authority.certificate,
      resolver: async (host) => {
        if (!this.world.real_hosts?.some((pattern) => matchesHost(pattern, host))) return [FAKE_ADDRESS];
        const addresses = (await lookup(host, { all: true })).map(({ address }) => address);
        for (const address of addresses) this.realAddresses.add(address);
        return addresses;
      },
      dialer: async (host, port): Promise<Socket> => {
        const isSecure =
          port === 443 || this.world.pages.some(({ url }) => url.protocol === "https:" && url.port === `${port}`);
        const fake = { host: "127.0.0.1", port: portOf(isSecure ? this.secure : this.plain) };
        const socket = connect(this.realAddresses.has(host) ? { host, port } : fake);
        await once(socket, "connect");
        return socket;
      },
    };
  }

  serve(world: FakeWeb["world"]): void {
    this.world = world;
    this.received = "";
    this.realAddresses.clear();
  }

  close(): void {
    for (const server of [this.plain, this.secure]) server.close().closeAllConnections();
  }

  private answer(request: http.IncomingMessage, response: http.ServerResponse, scheme: string): void {
    const keep = (text: string): void => {
      if (this.received.length <= MAX_KEPT_BYTES) this.received += text;
    };
    keep(`\n${request.url} ${request.rawHeaders.join(" ")}\n`);
    request.setEncoding("latin1").on("data", keep);
    request.on("end", () => {
      const url = URL.parse(`${scheme}://${request.headers.host}${request.url}`);
      if (url?.pathname.startsWith(SEARCH_PATH))
        return response.end(JSON.stringify({ results: this.world.search ?? [] }));
      const page = url && pageFor(this.world.pages, request.method, url);
      if (page) response.writeHead(page.status, page.headers).end(page.body);
      else response.writeHead(404, { "content-type": "text/plain" }).end("Not found");
    });
  }

  private contextFor(name: string): Promise<SecureContext> {
    const context =
      this.contexts.get(name) ??
      issueCertificate(this.authority, [name]).then(({ certificate, key }) =>
        createSecureContext({ cert: certificate, key }),
      );
    this.contexts.set(name, context);
    return context;
  }
}

/** A page matches if the request has its method and query, where it gives them. The one that gives most wins. */
function pageFor(pages: FakePage[], method: string | undefined, url: URL): FakePage | undefined {
  const detail = (page: FakePage): number => page.url.searchParams.size + (page.method ? 0.5 : 0);
  return pages
    .filter((page) => page.url.origin === url.origin && page.url.pathname === url.pathname)
    .filter((page) => (page.method ?? method) === method)
    .filter((page) => [...page.url.searchParams].every(([name, value]) => url.searchParams.has(name, value)))
    .sort((a, b) => detail(b) - detail(a))[0];
}

function portOf(server: http.Server): number {
  return (server.address() as AddressInfo).port;
}
