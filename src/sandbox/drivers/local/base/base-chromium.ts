import { CERTIFICATE_FILES } from "../../../../guest/messages.ts";
import type { ImageTree } from "./image-tree.ts";

const POLICY_FOLDERS = ["etc/chromium", "etc/opt/chrome", "etc/opt/chrome_for_testing"];
// Chromium's own sandbox needs namespaces and a user other than root, and /dev/shm is small.
const FLAGS = 'export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox --disable-dev-shm-usage"\n';

/** Done even if the base has no browser, since one may be installed later. Debian's launcher reads /etc/chromium.d. */
export function configureChromium(root: ImageTree): void {
  root.putFile("etc/chromium.d/berth", FLAGS);
  for (const folder of POLICY_FOLDERS)
    root.putLink(`${folder}/policies/managed/berth.json`, CERTIFICATE_FILES.chromium);
}
