const compactNumber = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const wholeNumber = new Intl.NumberFormat("en");
const relative = new Intl.RelativeTimeFormat("en");
const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

export const compact = (count: number): string => compactNumber.format(count);
export const whole = (count: number): string => wholeNumber.format(count);

export function plural(count: number, noun: string): string {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function bytes(size: number | string): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, Number(size))) / 3));
  return `${Number((Number(size) / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(milliseconds: number): string {
  if (milliseconds < 1000) return `${Math.max(0, Math.round(milliseconds))} ms`;
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 60) return `${(milliseconds / 1000).toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  const text = minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return text.replace(/ 0 \w+$/, "");
}

export function fromNow(time: string): string {
  const distance = Date.parse(time) - Date.now();
  const unit = UNITS.find(([, size]) => Math.abs(distance) >= size);
  if (unit) return relative.format(Math.round(distance / unit[1]), unit[0]);
  return distance > 5000 ? "within a minute" : "just now";
}

const PARTS = { weekday: "short", day: "numeric", month: "short", year: "numeric" } as const;

export function dateTime(time: string, timeZone?: string): string {
  return new Date(time).toLocaleString("en-GB", { ...PARTS, hour: "2-digit", minute: "2-digit", timeZone });
}

export function shortId(id: string): string {
  return id.replace(/^sha256:/, "").slice(0, 12);
}

/** Spells out the characters that would hide or reorder a command or a name. Emoji and many scripts need joiners. */
export function revealed(text: string): string {
  return text.replace(
    /(?![\t\n\r]|\p{Join_Control})[\p{Cc}\p{Cf}]/gu,
    (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`,
  );
}
