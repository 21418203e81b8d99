import { Header, type HeaderData, Pax } from "tar";

export type Member = HeaderData & { content?: string | Buffer };

/** A tar with exactly these members, including ones that no honest tool would write. */
export function tarOf(members: Member[]): Buffer {
  const blocks = members.flatMap(({ content = "", ...fields }) => {
    const body = Buffer.from(content);
    const block = Buffer.alloc(512);
    const header = new Header({ type: "File", mode: 0o644, mtime: new Date(0), size: body.length, ...fields });
    const extension = header.encode(block) ? [new Pax({ path: fields.path, linkpath: fields.linkpath }).encode()] : [];
    return [...extension, block, body, Buffer.alloc(-body.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}
