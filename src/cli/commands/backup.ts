import { oneLine } from "../../bundle/text.ts";
import { backUp } from "../../runtime/data/backup/back-up.ts";
import { MAX_PATH_BYTES } from "../../sandbox/drivers/local/stages/layer-tar.ts";
import type { Settings } from "../../settings/settings.ts";
import { EXIT } from "../exit-codes.ts";
import { stopSignal } from "../process.ts";
import { plain } from "../terminal.ts";

export async function backup(file: string, settings: Settings): Promise<number> {
  const { disks, bytes, holdsKey, lost, incomplete, ended } = await backUp(settings, file, {
    signal: stopSignal(),
    onBusy: (disk, run) =>
      console.error(
        run
          ? `Waiting for the run ${run} in environment ${disk} to end.`
          : `Waiting for a shell or upload in environment ${disk}. If it is a shell, leave it to let the backup go on.`,
      ),
  });
  for (const [disk, commands] of ended) {
    console.error(
      `Ended background processes in environment ${disk}, so that its files held still. Its next run is told:`,
    );
    for (const command of commands) console.error(`  ${plain(oneLine(command))}`);
  }
  for (const disk of lost) console.error(`Left out: ${disk}, whose files are missing from the data folder.`);
  for (const disk of incomplete) console.error(`Left out: the paths of over ${MAX_PATH_BYTES} bytes in ${disk}.`);
  console.log(`Backed up ${settings.dataDir} to ${file} (${(bytes / 1e6).toFixed(1)} MB, sandbox disks: ${disks}).`);
  console.log(
    holdsKey
      ? "It holds the encryption key, so whoever can read it can read every credential."
      : "The encryption key is not in it. Keep BERTH_ENCRYPTION_KEY: a restore needs it.",
  );
  return EXIT.done;
}
