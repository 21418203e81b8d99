type Labels = Record<string, string | number>;

/** From a health check to a long command. */
const BUCKETS = [0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300, 1800];

/** Metrics in Prometheus's text format. Callers keep the values of their labels few. */
export class Registry {
  private readonly families: (() => string[])[] = [];

  counter(name: string, help: string): (labels: Labels, amount?: number) => void {
    const series = new Map<string, number>();
    this.add(name, help, "counter", () => [...series].map(([labels, value]) => sample(name, labels, value)));
    return (labels, amount = 1) => {
      const key = labelText(labels);
      series.set(key, (series.get(key) ?? 0) + amount);
    };
  }

  gauge(name: string, help: string, read: () => number): void {
    this.add(name, help, "gauge", () => [sample(name, "", read())]);
  }

  histogram(name: string, help: string): (labels: Labels, seconds: number) => void {
    const series = new Map<string, { labels: Labels; sum: number; count: number; within: number[] }>();
    this.add(name, help, "histogram", () =>
      [...series].flatMap(([key, { labels, sum, count, within }]) => [
        ...[...BUCKETS, "+Inf"].map((le, at) =>
          sample(`${name}_bucket`, labelText({ ...labels, le }), within[at] ?? count),
        ),
        sample(`${name}_sum`, key, sum),
        sample(`${name}_count`, key, count),
      ]),
    );
    return (labels, seconds) => {
      const key = labelText(labels);
      const { sum = 0, count = 0, within = [] } = series.get(key) ?? {};
      const buckets = BUCKETS.map((le, at) => (within[at] ?? 0) + Number(seconds <= le));
      series.set(key, { labels, sum: sum + seconds, count: count + 1, within: buckets });
    };
  }

  text(): string {
    return `${this.families.flatMap((lines) => lines()).join("\n")}\n`;
  }

  private add(name: string, help: string, type: string, samples: () => string[]): void {
    this.families.push(() => [`# HELP ${name} ${help}`, `# TYPE ${name} ${type}`, ...samples()]);
  }
}

function sample(name: string, labels: string, value: number): string {
  return `${name}${labels && `{${labels}}`} ${value}`;
}

function labelText(labels: Labels): string {
  return Object.entries(labels)
    .map(([name, value]) => `${name}="${String(value).replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`)
    .join(",");
}
