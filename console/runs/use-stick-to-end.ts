import { useCallback, useEffect, useRef } from "react";

const NEAR_PX = 40;
const KEYS_THAT_LEAVE = ["Home", "PageUp", "ArrowUp", "Tab"];

/**
 * Keeps the window at the page's end as it grows, until the reader leaves. Returns a function that goes there: one
 * jump would not do, since rows get their true heights only when they are shown.
 */
export function useStickToEnd(fromStart: boolean): () => void {
  const { current: state } = useRef({ isStuck: fromStart, top: 0 });
  const goToEnd = useCallback(() => {
    scrollTo(0, document.documentElement.scrollHeight);
    Object.assign(state, { isStuck: true, top: scrollY });
  }, [state]);

  useEffect(() => {
    const observer = new ResizeObserver(() => state.isStuck && goToEnd());
    observer.observe(document.body);

    // Rows that are measured move the window up too, so leaving is told by what the reader does.
    const listening = new AbortController();
    const options = { passive: true, signal: listening.signal };
    function leaveIf(isLeaving: unknown): void {
      if (isLeaving) state.isStuck = false;
    }
    addEventListener("wheel", ({ deltaY }) => leaveIf(deltaY < 0), options);
    addEventListener("touchmove", leaveIf, options);
    addEventListener("keydown", ({ key }) => leaveIf(KEYS_THAT_LEAVE.includes(key)), options);
    // The root element gets the presses on the scroll bar.
    addEventListener("mousedown", ({ target }) => leaveIf((target as Element).matches("html, .steps *")), options);

    function noticeReturn(): void {
      const distance = document.documentElement.scrollHeight - innerHeight - scrollY;
      if (scrollY > state.top && distance < NEAR_PX) state.isStuck = true;
      state.top = scrollY;
    }
    addEventListener("scroll", noticeReturn, options);
    return () => {
      observer.disconnect();
      listening.abort();
    };
  }, [state, goToEnd]);
  return goToEnd;
}
