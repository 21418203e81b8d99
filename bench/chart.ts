import { percentile } from "./measure.ts";

const ROW = 26;
const LABELS = 230;
const BARS = 380;

/** Medians as bars. Each group has its own scale, and its first bar is Berth's. */
export function barChart(groups: Record<string, Record<string, number[]>>): string {
  const marks: string[] = [];
  let y = 0;
  for (const [title, bars] of Object.entries(groups)) {
    y += ROW + 6;
    marks.push(`<text x="16" y="${y}" font-weight="bold">${title}</text>`);
    const medians = Object.entries(bars).map(([label, samples]) => [label, percentile(samples, 0.5)] as const);
    const longest = Math.max(...medians.map(([, median]) => median));
    for (const [index, [label, median]] of medians.entries()) {
      y += ROW;
      const width = Math.round((median / longest) * BARS);
      marks.push(
        `<text x="16" y="${y}">${label}</text>`,
        `<rect x="${LABELS}" y="${y - 13}" width="${width}" height="17" rx="2" fill="${index === 0 ? "#0f766e" : "#a8b0b8"}"/>`,
        `<text x="${LABELS + width + 8}" y="${y}">${median.toFixed(median < 20 ? 1 : 0)} ms</text>`,
      );
    }
  }
  return `<svg xmlns="http://www.w3.org/2000/svg" width="700" height="${y + 20}" font-family="sans-serif" font-size="14" fill="#1f2328">
<title>Median times of Berth and its peers</title>
<rect width="100%" height="100%" fill="#fff"/>
${marks.join("\n")}
</svg>
`;
}
