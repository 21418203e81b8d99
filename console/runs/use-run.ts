import { useEffect, useState } from "react";
import { ApiError, isRefusal, send } from "../api/http.ts";
import { noticeSignOut, queryClient } from "../api/queries.ts";
import { runUrl } from "../api/runs.ts";
import type { LoggedEvent } from "../api/types.ts";
import { type RunState, Timeline } from "./timeline.ts";

const RECONNECT_MS = 1500;
const REDRAW_MS = 50;

/** Follows a run's steps as they arrive. After a break it goes on from the last event that it has. */
export function useRun(id: string): RunState & { error?: Error } {
  const [state, setState] = useState<RunState>({ steps: [], traffic: [], tokens: 0 });
  const [error, setError] = useState<Error>();

  useEffect(() => {
    const timeline = new Timeline();
    let timer: number | undefined;
    let hasEnded = false;
    let watching = new AbortController();
    const leaving = new AbortController();

    function redraw(): void {
      timer = undefined;
      setState(timeline.state());
    }

    async function follow(signal: AbortSignal): Promise<void> {
      while (!signal.aborted && !hasEnded) {
        try {
          const response = await send(`${runUrl(id)}/events?stream=true&after=${timeline.seq}`, { signal });
          setError(undefined);
          await readEvents(response, (event) => {
            if (signal.aborted) return;
            timeline.add(event);
            hasEnded = event.type === "finished";
            timer ??= window.setTimeout(redraw, REDRAW_MS);
          });
          if (hasEnded) return void queryClient.invalidateQueries({ queryKey: [runUrl(id)] });
        } catch (cause) {
          if (signal.aborted) return;
          noticeSignOut(cause);
          if (isRefusal(cause)) return setError(cause as Error);
          setError(new ApiError(0, "The connection to Berth was lost. Reconnecting…"));
        }
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      }
    }

    // A browser opens only six connections to a server, so tabs that nobody sees give theirs up.
    function watchIfVisible(): void {
      watching.abort();
      watching = new AbortController();
      if (!document.hidden) void follow(watching.signal);
    }
    watchIfVisible();
    document.addEventListener("visibilitychange", watchIfVisible, leaving);
    return () => {
      leaving.abort();
      watching.abort();
      clearTimeout(timer);
    };
  }, [id]);

  return { ...state, error };
}

/** EventSource cannot send a header. The server writes each event's JSON on one line. */
async function readEvents(response: Response, onEvent: (event: LoggedEvent) => void): Promise<void> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader?.read(); piece?.value !== undefined; piece = await reader?.read()) {
    const lines = piece.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data: {")) onEvent(JSON.parse(line.slice("data: ".length)));
  }
}
