/** Berth's additions to tar archives travel in the pax field `comment`, which other programs ignore. */

/** On a link in an upload: it is made as it is, even if it leads outside the upload. */
export const VERBATIM_LINK = "berth:verbatim";

/** A link with its true target, a FIFO with none, or something that could not be sent, with the reason. */
export type Omitted = [name: string, target?: string, failure?: string];

const OMITTED = "berth:omitted ";

/** On a folder in a download: what is not safe to extract as it is. */
export function omittedComment(omitted: Omitted[]): string {
  return OMITTED + JSON.stringify(omitted);
}

/** The comment may come from a sandbox. Throws if it is damaged. */
export function omittedIn(comment = ""): Omitted[] {
  if (!comment.startsWith(OMITTED)) return [];
  const listed: unknown[][] = JSON.parse(comment.slice(OMITTED.length));
  const text = (value: unknown): string | undefined => (value ? String(value) : undefined);
  return listed.map(([name, target, failure]) => [String(name), text(target), text(failure)]);
}
