// Texts in lists. They are running text, so the browser orders right-to-left words.

import { h, named } from "../dom.js";
import { colourOf } from "../project.js";
import { percent, who } from "../words.js";

/** @import {Excerpt, Listed, State} from "../types.js" */

/** @type {Record<State, string>} */
const STATES = {
  waiting: "waiting",
  skipped: "skipped",
  annotated: "annotated",
  disputed: "disputed",
  decided: "ground truth",
};

/** @type {(state: State) => HTMLElement} */
export const badge = (state) => h("span", { class: `badge ${state}` }, STATES[state]);

/** @type {(layer: string, label: string) => HTMLElement} */
export const chip = (layer, label) =>
  h("bdi", { class: "chip", title: layer, style: colourOf(layer, label) }, label);

/** @type {(excerpt: Excerpt) => HTMLElement} */
export function drawExcerpt({ text, is_cut, found, marks, classes }) {
  const letters = [...text];
  const edges = [0, letters.length, ...(found ?? []), ...marks.flatMap(({ start, end }) => [start, end])];
  const cuts = [...new Set(edges)].sort((a, b) => a - b);
  const pieces = cuts.slice(1).flatMap((end, index) => {
    const start = cuts[index];
    const words = letters.slice(start, end).join("");
    const shown = found && found[0] <= start && end <= found[1] ? h("mark", {}, words) : words;
    const over = marks.findLast((mark) => mark.start <= start && end <= mark.end);
    const ending = marks.filter((mark) => mark.end === end).map(({ layer, label }) => chip(layer, label));
    return [
      over ? h("span", { class: "covered", style: colourOf(over.layer, over.label) }, shown) : shown,
      ...ending,
    ];
  });
  const chips = classes.flatMap(([layer, label]) => [" ", chip(layer, label)]);
  return h("span", { class: "excerpt", dir: "auto" }, is_cut[0] && "… ", pieces, is_cut[1] && " …", chips);
}

/** @type {(texts: Listed[], address: (text: Listed, index: number) => string) => HTMLElement} */
export function drawTexts(texts, address) {
  const items = texts.map((text, index) => {
    const state = text.doubt
      ? h("span", { class: "badge disputed" }, `doubt ${percent(text.doubt)}`)
      : badge(text.state);
    const facts = h(
      "span",
      { class: "facts" },
      text.annotators.map((name) => named(who(name))),
      state,
    );
    return h(
      "li",
      {},
      h("a", { href: address(text, index), "data-focus": text.id }, drawExcerpt(text.excerpt), facts),
    );
  });
  return h("ul", { class: "texts" }, items);
}
