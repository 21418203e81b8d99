import { readFileSync, statSync } from "node:fs";
import { rootCertificates } from "node:tls";
import { unlessThrown } from "../protocol/errors.ts";
import { javaKeyStore } from "./java-key-store.ts";
import { CERTIFICATE_FILES } from "./messages.ts";
import { restoreFile } from "./restore-file.ts";

const WGETRC = "/etc/wgetrc";

export function installCertificates(own: string): void {
  const all = [...rootCertificates, own].join("\n");
  const install = (path: string, content: string | Buffer): void => restoreFile(path, Buffer.from(content), 0o644);
  try {
    install(CERTIFICATE_FILES.own, own);
    install(CERTIFICATE_FILES.all, all);
    install(CERTIFICATE_FILES.java, javaKeyStore(base64Of(all).map((text) => Buffer.from(text, "base64"))));
    install(CERTIFICATE_FILES.chromium, JSON.stringify({ CACertificates: base64Of(own) }));
    install(CERTIFICATE_FILES.apt, `Acquire::https::CaInfo "${CERTIFICATE_FILES.all}";\n`);
    // wget reads this in place of the system's file.
    const wgetrc = unlessThrown(() => statSync(WGETRC).isFile() && readFileSync(WGETRC, "utf8")) || "";
    install(CERTIFICATE_FILES.wget, `${wgetrc}\nca_certificate = ${CERTIFICATE_FILES.all}\n`);
  } catch {
    // The agent has filled /run. Commands must still run, or it could never make room.
  }
}

function base64Of(pem: string): string[] {
  return [...pem.matchAll(/-BEGIN CERTIFICATE-+([^-]+)/g)].map(([, text = ""]) => text.replace(/\s/g, ""));
}
