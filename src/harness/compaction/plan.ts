import { messageTokens, partsTokens, textTokens } from "../../models/tokens.ts";
import { type Message, type Part, textOf, toolCallsOf } from "../../protocol/conversation.ts";
import type { Memo } from "../../protocol/events.ts";
import { shortenParts } from "./shorten.ts";

/** Shares of the room. What is left over is for the steps until the next compaction. */
export const SHARE = { recent: 0.2, tasks: 0.15, skills: 0.2, summary: 0.1 };

/** A task that was resumed may take this much, and the user's messages around it what is left of the second share. */
const RESUMED_SHARE = { task: 0.3, all: 0.35 };

const MIN_RESULT_TOKENS = 20;
/** A message as short as "continue" seldom sets a new task. */
const BRIEF_TOKENS = 25;

export interface Plan extends Omit<Memo, "summary"> {
  /** To be summarised. */
  older: Message[];
  recent: Message[];
}

/** Decides what stays word for word. `room` is in estimated tokens. */
export function planCompaction(memo: Memo | undefined, messages: Message[], room: number): Plan {
  const { older, recent } = cut(messages, room * SHARE.recent);
  const tasks = [...(memo?.tasks ?? []), ...older.flatMap((message) => (isTask(message) ? [message.content] : []))];
  const current = recent.some(isTask) ? [] : tasks.splice(-1);
  const isResumed = [...current, ...recent.filter(isTask).map(({ content }) => content)].every(isBrief);
  const earlier = (isResumed && aroundResumedTask(tasks, room)) || earlierTasks(tasks, room * SHARE.tasks);
  return {
    older,
    recent,
    tasks: [...earlier, ...current],
    skills: newestSkills([...(memo?.skills ?? []), ...skillsLoadedIn(older)], room * SHARE.skills),
  };
}

function isTask(message: Message): message is Extract<Message, { role: "user" }> {
  return message.role === "user" && !message.nudge;
}

/** Cuts only before a user's or a model's message, so that no call is parted from its result. */
function cut(messages: Message[], allowance: number): Pick<Plan, "older" | "recent"> {
  let start = messages.length;
  let size = 0;
  for (const [index, message] of [...messages.entries()].reverse()) {
    size += messageTokens(message);
    if (size > allowance) break;
    if (message.role !== "tool") start = index;
  }
  const lastReply = messages.findLastIndex(({ role }) => role === "model");
  const squeezed = lastReply >= 0 && start > lastReply ? squeeze(messages.slice(lastReply), allowance) : undefined;
  // The summary sees whole what the model will see only shortened.
  if (squeezed) return { older: messages.slice(0, start), recent: squeezed };
  return { older: messages.slice(0, start), recent: messages.slice(start) };
}

/** The last exchange with its results shortened to fit, if that is enough. A reply is never edited: it may be signed. */
function squeeze(exchange: Message[], allowance: number): Message[] | undefined {
  const results = exchange.filter(({ role }) => role === "tool").length;
  const fixed = exchange.reduce((sum, message) => sum + (message.role === "tool" ? 0 : messageTokens(message)), 0);
  const each = (allowance - fixed) / results;
  if (results === 0 || each < MIN_RESULT_TOKENS) return undefined;
  return exchange.map((message) =>
    message.role === "tool"
      ? { ...message, result: { ...message.result, content: shortenParts(message.result.content, each) } }
      : message,
  );
}

function isBrief(message: Part[]): boolean {
  return partsTokens(message) <= BRIEF_TOKENS;
}

/** Keeps whole the task that only brief messages follow, if it fits. */
function aroundResumedTask(tasks: Part[][], room: number): Part[][] | undefined {
  const index = tasks.findLastIndex((task) => !isBrief(task));
  const task = tasks[index];
  if (!task || partsTokens(task) > room * RESUMED_SHARE.task) return undefined;
  const left = Math.min(room * SHARE.tasks, room * RESUMED_SHARE.all - partsTokens(task));
  const after = newestThatFit(tasks.slice(index + 1), partsTokens, left / 2);
  return [...earlierTasks(tasks.slice(0, index), left - partsTokens(after.flat())), task, ...after];
}

/** The first message, which sets the task, and as many of the newest as fit. */
function earlierTasks([first, ...rest]: Part[][], allowance: number): Part[][] {
  if (!first) return [];
  const opening = shortenParts(first, rest.length > 0 ? allowance * 0.7 : allowance);
  return [opening, ...newestThatFit(rest, partsTokens, allowance - partsTokens(opening))];
}

function skillsLoadedIn(messages: Message[]): Memo["skills"] {
  const calls = messages.flatMap((message) => (message.role === "model" ? toolCallsOf(message.parts) : []));
  const names = new Map(calls.filter(({ name }) => name === "use_skill").map((call) => [call.id, call.arguments.name]));
  return messages.flatMap((message) =>
    message.role === "tool" && !message.result.is_error && names.has(message.result.call_id)
      ? [{ name: String(names.get(message.result.call_id)), text: textOf(message.result.content) }]
      : [],
  );
}

function newestSkills(loaded: Memo["skills"], allowance: number): Memo["skills"] {
  const distinct = loaded.filter(({ name }, index) => loaded.findLastIndex((skill) => skill.name === name) === index);
  const whole = newestThatFit(distinct, ({ text }) => textTokens(text), allowance);
  const text = "(Its text no longer fits here. Call use_skill again before you rely on it.)";
  return distinct.map((skill) => (whole.includes(skill) ? skill : { name: skill.name, text }));
}

function newestThatFit<Item>(items: Item[], sizeOf: (item: Item) => number, allowance: number): Item[] {
  let left = allowance;
  const fits = (item: Item): boolean => {
    if (sizeOf(item) > left) return false;
    left -= sizeOf(item);
    return true;
  };
  return items.toReversed().filter(fits).reverse();
}
