import { useWindowVirtualizer, type Virtualizer } from "@tanstack/react-virtual";
import { type RefObject, useLayoutEffect, useState } from "react";
import { navigate, useSearch } from "wouter/use-browser-location";

/** Keeps a value in the URL's query, so that the view can be linked to. */
export function useParam(name: string): [string, (value: string) => void] {
  const params = new URLSearchParams(useSearch());
  function set(value: string): void {
    const next = new URLSearchParams(location.search);
    if (value) next.set(name, value);
    else next.delete(name);
    navigate(next.size > 0 ? `${location.pathname}?${next}` : location.pathname, { replace: true });
  }
  return [params.get(name) ?? "", set];
}

/** Finds the rows of `list` that are in or near the window. */
export function useVisibleRows(
  list: RefObject<HTMLElement | null>,
  options: { count: number; estimateSize(): number; overscan: number; getItemKey?(index: number): number },
): Virtualizer<Window, Element> {
  const [scrollMargin, setMargin] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() =>
      setMargin(Math.round((list.current?.getBoundingClientRect().top ?? 0) + scrollY)),
    );
    observer.observe(document.body);
    return () => observer.disconnect();
  }, [list]);
  return useWindowVirtualizer({ ...options, scrollMargin, useFlushSync: false });
}
