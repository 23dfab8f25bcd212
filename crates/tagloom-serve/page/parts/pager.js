// Goes through a long list.

import { button, h } from "../dom.js";
import { digits } from "../words.js";

export const PAGE = 25;

/** @type {(skip: number, total: number, hasMore: boolean, go: (skip: number) => void) => HTMLElement | false} */
export const pager = (skip, total, hasMore, go) =>
  (total > PAGE || skip > 0) &&
  h(
    "div",
    { class: "row end" },
    h(
      "span",
      { class: "faint" },
      `${digits(Math.min(total, skip + 1))} to ${digits(Math.min(total, skip + PAGE))}`,
    ),
    button("Previous", () => go(Math.max(0, skip - PAGE)), {
      disabled: skip === 0,
      "data-focus": "previous",
    }),
    button("Next", () => go(skip + PAGE), {
      disabled: skip + PAGE >= total && !hasMore,
      "data-focus": "next",
    }),
  );

/**
 * Changes the address without drawing the view again, so that a reload or a link shows the same.
 * @type {(view: string, query: Record<string, string | number | undefined>) => void}
 */
export function noteAddress(view, query) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, `${value}`]] : []));
  history.replaceState(null, "", `#/${view}${given.length ? "?" : ""}${new URLSearchParams(given)}`);
}
