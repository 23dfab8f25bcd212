// Adds pasted texts to the pool.

import { notify } from "../messages.js";
import { refresh } from "../project.js";
import { call } from "../server.js";
import { count, digits } from "../words.js";

/** @typedef {{added: number, waiting: number, annotated: number, skipped: number}} Pooled */

/** @type {(text: string) => string[]} */
export const linesOf = (text) => text.split("\n").filter((line) => line.trim());

/** @type {(pooled: Pooled) => string} */
export function describePooled({ added, waiting, annotated, skipped }) {
  const others = /** @type {const} */ ([
    [waiting, "waiting"],
    [annotated, "annotated"],
    [skipped, "skipped"],
  ]);
  const already = others
    .filter(([number]) => number > 0)
    .map(([number, state]) => `${digits(number)} ${number === 1 ? "is" : "are"} ${state} already`);
  const first = added ? `Added ${count(added, "new text")}` : "No text is new";
  return `${[first, ...already].join("; ")}.${skipped ? " Browse can offer a skipped text again." : ""}`;
}

/**
 * Empties the `box` once its lines are in the pool.
 * @type {(box: HTMLTextAreaElement) => Promise<void>}
 */
export async function addToPool(box) {
  const sent = box.value;
  if (linesOf(sent).length === 0) throw new Error("There is no text to add. Paste some into the box first.");
  const answer = await call("POST", "pool", { body: { sentences: linesOf(sent) }, patience: 0 });
  if (box.value === sent) box.value = "";
  await refresh();
  notify(describePooled(answer), answer);
}
