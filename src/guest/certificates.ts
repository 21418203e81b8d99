import { rootCertificates } from "node:tls";
import { CERTIFICATE_FILES } from "./messages.ts";
import { restoreFile } from "./restore-file.ts";

export function installCertificates(own: string): void {
  try {
    restoreFile(CERTIFICATE_FILES.own, Buffer.from(own), 0o644);
    restoreFile(CERTIFICATE_FILES.all, Buffer.from([...rootCertificates, own].join("\n")), 0o644);
  } catch {
    // The agent has filled /run. Commands must still run, or it could never make room.
  }
}
