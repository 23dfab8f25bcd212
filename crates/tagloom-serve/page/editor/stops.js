// The places of a text that need a look, which the key N goes through.

import { isDoubtful, mayBeMissed } from "./line.js";

/** @import {Mark} from "../types.js" */
/** @import {MarkedLayer} from "./layers.js" */
/** @typedef {{row: number, start: number, mark?: Mark}} Stop */

/** @type {(layer: MarkedLayer, row: number) => Stop[]} */
function stopsIn(layer, row) {
  const needsLook = (/** @type {Mark} */ mark) =>
    layer.kind === "span" || (layer.kind === "tag" && isDoubtful(mark));
  const marks = layer.marks.filter(needsLook).map((mark) => ({ row, start: mark.start, mark }));
  const tokens = [...(layer.confidence?.keys() ?? [])];
  const missed = tokens.filter((token) => mayBeMissed(layer, layer.marks, token));
  return [...marks, ...missed.map((start) => ({ row, start }))];
}

/**
 * The span, doubt or dispute that follows the cursor, in any layer. After the last comes the first.
 * @param {MarkedLayer[]} layers
 * @param {Stop[]} disputes
 * @param {Stop} cursor Its `mark` is the span that is picked.
 * @returns {Stop | undefined}
 */
export function nextStop(layers, disputes, cursor) {
  const own = layers.flatMap(stopsIn);
  const taken = new Set(own.map(({ row, start }) => `${row} ${start}`));
  const order = (/** @type {Stop} */ a, /** @type {Stop} */ b) => a.start - b.start || a.row - b.row;
  const all = [...own, ...disputes.filter(({ row, start }) => !taken.has(`${row} ${start}`))].sort(order);
  if (cursor.mark) return all[all.findIndex(({ mark }) => mark === cursor.mark) + 1] ?? all[0];
  // A span that starts at the cursor has yet to be picked.
  const isSpan = (/** @type {Stop} */ stop) => stop.mark !== undefined && layers[stop.row].kind === "span";
  return all.find((stop) => order(stop, cursor) > 0 || (order(stop, cursor) === 0 && isSpan(stop))) ?? all[0];
}
