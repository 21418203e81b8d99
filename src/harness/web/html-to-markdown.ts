import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { Semaphore } from "../../concurrency/semaphore.ts";
import { hasCode } from "../../protocol/errors.ts";
import { workerUrl } from "../worker-url.ts";

export interface HtmlPage {
  html: string;
  url: string;
  /** Keeps menus and sidebars as well as the main content. */
  whole: boolean;
}

export const LIMITS = { seconds: 20, heapMegabytes: 384 };
const MAX_WORKERS = 2;

const workers = new Semaphore(MAX_WORKERS);

/** A page can take any time and memory to convert, so each gets a thread with limits, and only a few run at once. */
export async function htmlToMarkdown(page: HtmlPage, signal: AbortSignal, limits = LIMITS): Promise<string> {
  await workers.acquire(signal);
  return convert(page, signal, limits).finally(() => workers.release());
}

async function convert(page: HtmlPage, signal: AbortSignal, limits: typeof LIMITS): Promise<string> {
  const worker = new Worker(workerUrl("page-worker"), {
    workerData: page,
    resourceLimits: { maxOldGenerationSizeMb: limits.heapMegabytes },
    env: {},
    execArgv: [],
    // The converter prints pieces of pages that it dislikes, which must not reach the terminal.
    stdout: true,
    stderr: true,
  });
  // An error that comes after the wait has ended would otherwise end the process.
  worker.on("error", () => {});
  const deadline = AbortSignal.timeout(limits.seconds * 1000);
  try {
    const [markdown] = await once(worker, "message", { signal: AbortSignal.any([signal, deadline]) });
    return markdown;
  } catch (error) {
    signal.throwIfAborted();
    const outOfMemory = hasCode(error, "ERR_WORKER_OUT_OF_MEMORY");
    const need = deadline.aborted ? `${limits.seconds} seconds` : outOfMemory && `${limits.heapMegabytes} MB of memory`;
    const cause = need ? `Converting this page takes over ${need}.` : `This page could not be converted (${error}).`;
    throw new Error(`${cause} Download it with code_execution and extract what you need.`);
  } finally {
    await worker.terminate();
  }
}
