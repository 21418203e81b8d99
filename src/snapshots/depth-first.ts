/** In the order of paths, `a.b` lies between the folder `a` and `a/x`. This puts each folder right before its contents. */
export async function* depthFirst<Item extends [path: string, ...unknown[]]>(
  items: AsyncIterable<Item>,
  isFolder: (item: Item) => boolean,
): AsyncGenerator<Item> {
  const waiting: Item[] = [];
  for await (const item of items) {
    for (let last = waiting.at(-1); last && `${last[0]}/` <= item[0]; last = waiting.at(-1)) {
      waiting.pop();
      yield last;
    }
    if (isFolder(item)) waiting.push(item);
    else yield item;
  }
  yield* waiting.reverse();
}
