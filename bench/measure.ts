export interface Figure {
  measure: string;
  result: string;
  aim: string;
}

export function percentile(samples: readonly number[], fraction: number): number {
  const sorted = [...samples].sort((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * fraction))] ?? Number.NaN;
}

export function summary(milliseconds: readonly number[]): string {
  const [median, p95] = [0.5, 0.95].map((fraction) => percentile(milliseconds, fraction).toFixed(1));
  return `${median} ms (p95 ${p95}, n=${milliseconds.length})`;
}
