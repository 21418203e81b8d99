import { useEffect, useRef } from "react";

const NEAR_PX = 40;

const toEnd = (): void => scrollTo(0, document.documentElement.scrollHeight);
const distanceToEnd = (): number => document.documentElement.scrollHeight - innerHeight - scrollY;

/**
 * Keeps the window at the page's end as it grows, until the reader scrolls up. Returns a function that goes there:
 * one jump would not do, since rows get their true heights only when they are shown.
 */
export function useStickToEnd(fromStart: boolean): () => void {
  const isStuck = useRef(fromStart);
  useEffect(() => {
    const listening = new AbortController();
    let [lastTop, lastHeight] = [scrollY, 0];
    const observer = new ResizeObserver(() => isStuck.current && toEnd());
    observer.observe(document.body);
    addEventListener(
      "scroll",
      () => {
        const height = document.documentElement.scrollHeight;
        if (scrollY > lastTop && distanceToEnd() < NEAR_PX) isStuck.current = true;
        // A page that shrinks moves the window too, by no more than it shrank.
        if (lastTop - scrollY > Math.max(0, lastHeight - height) + 1 && distanceToEnd() > 1) isStuck.current = false;
        [lastTop, lastHeight] = [scrollY, height];
      },
      listening,
    );
    // A step that the reader unfolds should stay where it is.
    addEventListener(
      "click",
      ({ target }) => {
        if ((target as Element).closest(".steps")) isStuck.current = false;
      },
      { capture: true, signal: listening.signal },
    );
    return () => {
      observer.disconnect();
      listening.abort();
    };
  }, []);
  return () => {
    isStuck.current = true;
    toEnd();
  };
}
