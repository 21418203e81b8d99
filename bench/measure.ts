export interface Figure {
  measure: string;
  result: string;
  aim?: string;
}

export function percentile(samples: readonly number[], fraction: number): number {
  const sorted = [...samples].sort((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * fraction))] ?? Number.NaN;
}

export function summary(milliseconds: readonly number[]): string {
  const [median, p95] = [0.5, 0.95].map((fraction) => percentile(milliseconds, fraction).toFixed(1));
  return `${median} ms (p95 ${p95}, n=${milliseconds.length})`;
}

/** Of the medians. */
export function ratio(samples: readonly number[], others: readonly number[]): string {
  return `${(percentile(samples, 0.5) / percentile(others, 0.5)).toFixed(2)} times`;
}

export async function timeEach(count: number, work: () => unknown): Promise<number[]> {
  const times: number[] = [];
  while (times.length < count) {
    const startedAt = performance.now();
    await work();
    times.push(performance.now() - startedAt);
  }
  return times;
}

/** Without SHLVL, a bash whose input is a socket takes itself for a remote shell and reads the user's ~/.bashrc. */
export const PLAIN_SHELL = { env: { PATH: process.env.PATH, SHLVL: "1" } };
