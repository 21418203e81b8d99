/**
 * A snapshot is a B-tree from paths to entries, whose pages never change. An update copies only the pages on the way to
 * what it changes, and a comparison passes over the pages that two trees share. A tree's id is that of its top page.
 */

import { addTotals, type Entry, isSame, type Totals, totalsOf } from "./entry.ts";

/** The tree with no entries: the base image as it is. */
export const EMPTY = "";
const PAGE_ITEMS = 32;
/** A large file's list of chunks counts as many items, so that its neighbours change without copying it. */
const CHUNKS_PER_ITEM = 4;

interface Subtree extends Totals {
  id: string;
}

/** In the order of their paths. A subtree's path is its first entry's. */
export type Page = { height: 0; items: [string, Entry][] } | { height: number; items: [string, Subtree][] };
type Item = Page["items"][number];

export type LoadPage = (id: string) => Promise<Page>;
/** Keeps a new page, and gives its id. */
export type AddPage = (page: Page) => string;
/** With no entry, the path is as in the base image. */
export type Edit = [path: string, entry: Entry | undefined];
export type Difference = [path: string, from: Entry | undefined, to: Entry | undefined];

export const EMPTY_PAGE: Page = { height: 0, items: [] };

export function totalsOfPage({ items }: Page): Totals {
  const none = { files: 0, bytes: 0, room: 0 };
  return (items as Item[]).reduce((sum, [, value]) => addTotals(sum, "id" in value ? value : totalsOf(value)), none);
}

/** The stored objects that a page needs. */
export function linksOf({ items }: Page): string[] {
  const ids = items.flatMap(([, value]) => ("id" in value ? value.id : (value.chunks?.map((chunk) => chunk[2]) ?? [])));
  return [...new Set(ids)].filter(Boolean);
}

export async function find(load: LoadPage, tree: string, path: string): Promise<Entry | undefined> {
  const [key, value] = (await load(tree)).items.findLast(([key]) => key <= path) ?? [];
  if (value && "id" in value) return find(load, value.id, path);
  return key === path ? value : undefined;
}

/** In the order of their paths, so each folder comes before its contents. */
export async function* entries(load: LoadPage, tree: string, from = ""): AsyncGenerator<[string, Entry]> {
  const cursor = new Cursor(load, tree);
  for (let next = cursor.next; next; next = cursor.next) {
    const [path, value] = next.item;
    const isBefore = "id" in value ? cursor.following !== undefined && cursor.following <= from : path < from;
    if ("id" in value && !isBefore) await cursor.enter();
    else {
      cursor.skip();
      if (!("id" in value) && !isBefore) yield [path, value];
    }
  }
}

export async function* differences(load: LoadPage, from: string, to: string): AsyncGenerator<Difference> {
  const cursors = [new Cursor(load, from), new Cursor(load, to)] as const;
  for (let [a, b] = [cursors[0].next, cursors[1].next]; a || b; [a, b] = [cursors[0].next, cursors[1].next]) {
    // Only the side that has the earlier path moves, or both if they are level.
    if (a && b && a.item[0] !== b.item[0]) [a, b] = a.item[0] < b.item[0] ? [a, undefined] : [undefined, b];
    const [old, now] = [a?.item[1], b?.item[1]];
    const isShared = old && now && "id" in old && "id" in now && old.id === now.id;
    if (!isShared && ((old && "id" in old) || (now && "id" in now))) {
      await cursors[(a?.height ?? 0) >= (b?.height ?? 0) ? 0 : 1].enter();
      continue;
    }
    if (a) cursors[0].skip();
    if (b) cursors[1].skip();
    if (isShared || (old && now && isSame(old as Entry, now as Entry))) continue;
    yield [(a ?? b)?.item[0] ?? "", old as Entry | undefined, now as Entry | undefined];
  }
}

/** `edits` are in the order of their paths, with none twice. */
export async function update(load: LoadPage, add: AddPage, tree: string, edits: Edit[]): Promise<string> {
  if (edits.length === 0) return tree;
  let { height } = await load(tree);
  let tops = await rewrite(load, add, tree, edits);
  while (tops.length > 1) tops = paginate(add, ++height, tops);
  return tops[0]?.[1].id ?? EMPTY;
}

/** The pages that take one page's place. There may be none, or several. */
async function rewrite(load: LoadPage, add: AddPage, id: string, edits: Edit[]): Promise<[string, Subtree][]> {
  const { height, items } = await load(id);
  if (height === 0) {
    const merged = [...new Map([...(items as Edit[]), ...edits])].filter(([, entry]) => entry) as Item[];
    return paginate(add, 0, merged.sort(byPath));
  }
  const children: Item[] = [];
  let done = 0;
  for (const [index, item] of (items as [string, Subtree][]).entries()) {
    const [start, end] = [done, items[index + 1]?.[0]];
    while (done < edits.length && (end === undefined || (edits[done]?.[0] ?? "") < end)) done++;
    children.push(...(done > start ? await rewrite(load, add, item[1].id, edits.slice(start, done)) : [item]));
  }
  return paginate(add, height, children);
}

/** Fills the pages evenly, so that each has room to grow. */
function paginate(add: AddPage, height: number, items: Item[]): [string, Subtree][] {
  const weightOf = ([, value]: Item): number =>
    Math.min(1 + Math.floor(("id" in value ? 0 : (value.chunks?.length ?? 0)) / CHUNKS_PER_ITEM), PAGE_ITEMS);
  const total = items.reduce((sum, item) => sum + weightOf(item), 0);
  const full = Math.ceil(total / Math.ceil(total / PAGE_ITEMS));
  const groups: Item[][] = [];
  let weight = Number.POSITIVE_INFINITY;
  for (const item of items) {
    weight += weightOf(item);
    if (weight <= full) groups.at(-1)?.push(item);
    else {
      groups.push([item]);
      weight = weightOf(item);
    }
  }
  return groups.map((group) => {
    const page = { height, items: group } as Page;
    return [group[0]?.[0] ?? "", { id: add(page), ...totalsOfPage(page) }];
  });
}

export function byPath([a]: [string, ...unknown[]], [b]: [string, ...unknown[]]): number {
  return a < b ? -1 : 1;
}

/** Goes through a tree in order. At each subtree, the caller chooses whether to enter it. */
class Cursor {
  /** The next item is last. An entry has height 0. */
  private readonly ahead: { item: Item; height: number }[];

  constructor(
    private readonly load: LoadPage,
    id: string,
  ) {
    this.ahead = [{ item: ["", { id, files: 0, bytes: 0, room: 0 }], height: Number.POSITIVE_INFINITY }];
  }

  get next(): { item: Item; height: number } | undefined {
    return this.ahead.at(-1);
  }

  /** The path of the item after the next. */
  get following(): string | undefined {
    return this.ahead.at(-2)?.item[0];
  }

  skip(): void {
    this.ahead.pop();
  }

  async enter(): Promise<void> {
    const subtree = this.ahead.pop()?.item[1];
    const { height, items } = await this.load(subtree && "id" in subtree ? subtree.id : EMPTY);
    for (const item of items.toReversed()) this.ahead.push({ item, height });
  }
}
