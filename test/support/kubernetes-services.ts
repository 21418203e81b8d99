import { startKubernetes } from "./kubernetes.ts";
import { startPostgres } from "./postgres.ts";
import { startS3 } from "./s3.ts";

/** All that a cluster of Berth needs. If one of them fails to start, the others are stopped. */
export async function startServices(moreImages: string[] = []) {
  const starts = [startKubernetes(moreImages), startS3(), startPostgres()];
  const started = (await Promise.allSettled(starts)).map(({ value }) => value);
  const [kubernetes, s3, postgres] = started;
  const stop = () => Promise.all([kubernetes?.stop(), s3?.stop(), postgres?.close()]);
  if (started.includes(undefined)) await stop();
  await Promise.all(starts);
  return { kubernetes, s3, postgres, stop };
}
