export const MAX_LAYERS = 16;
const MAX_KEPT = 8;
export const SLACK_BYTES = 64 * 1024 * 1024;

/** How many of a disk's layers the next save leaves alone. It replaces the others. */
export function countKept(layers: { bytes: number }[], usedBytes: number): number {
  const sizes = layers.map(({ bytes }) => bytes);
  const from = (start: number): number => sizes.slice(start).reduce((sum, size) => sum + size, 0);
  // Most of what is stored has been replaced or deleted.
  if (from(0) > 2 * usedBytes + SLACK_BYTES) return 0;
  if (sizes.length < MAX_LAYERS) return sizes.length;
  // A large old layer stays until those above it have caught up.
  let kept = 0;
  while (kept < MAX_KEPT && (sizes[kept] ?? 0) > from(kept + 1)) kept++;
  return kept;
}
