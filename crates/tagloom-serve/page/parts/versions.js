// A text's annotations, and what they held before.

import { button, h, named } from "../dom.js";
import { isUnknown, layersOf, wordsOf } from "../editor/layers.js";
import { once } from "../messages.js";
import { call } from "../server.js";
import { author, count, when } from "../words.js";
import { ask } from "./dialog.js";
import { chip } from "./excerpt.js";

/** @import {Child} from "../dom.js" */
/** @import {AnyVersion, Text, TextRecord} from "../types.js" */

const MOST_MARKS = 12;
const SOURCES = new Map([
  ["label-studio", "Label Studio"],
  ["inception", "INCEpTION"],
]);

/**
 * A version's labels, in a line for each layer.
 * @type {(labels: TextRecord, record: TextRecord) => HTMLElement[]}
 */
const summarise = (labels, record) =>
  layersOf(labels)
    .filter((layer) => !isUnknown(layer, record))
    .map(({ name, kind, marks }) => {
      const shown = marks.slice(0, MOST_MARKS).map((mark) => {
        const words =
          kind !== "sentence" &&
          named(wordsOf(record, { start: mark.start, end: Math.min(mark.end, mark.start + 10) }));
        return h("span", {}, words, chip(name, mark.label));
      });
      const rest =
        marks.length === 0
          ? "none"
          : marks.length > MOST_MARKS && `and ${count(marks.length - MOST_MARKS, "other")}`;
      return h("div", { class: "row summary" }, h("bdi", { class: "faint" }, `${name}:`), shown, rest);
    });

/** @type {(version: AnyVersion, facts: (string | false | undefined)[], record: TextRecord, buttons: Child[]) => HTMLElement} */
function entry(version, facts, record, buttons) {
  const about = h(
    "div",
    {},
    h("b", {}, named(author(version))),
    " ",
    h("small", {}, [SOURCES.get(version.source), ...facts].filter(Boolean).join(", ")),
  );
  return h(
    "li",
    {},
    h("div", {}, about, summarise(version.record, record)),
    h("div", { class: "row" }, buttons),
  );
}

/** @type {(title: string, items: HTMLElement[]) => Child} */
const section = (title, items) =>
  items.length > 0 &&
  h("section", { class: "card" }, h("h2", {}, title), h("ul", { class: "entries" }, items));

/**
 * @param {Text} text
 * @param {(labels: TextRecord) => void} take Puts a version's labels into the editor.
 * @param {(done: string) => Promise<void>} reload
 * @returns {Child[]}
 */
export function versionsAndHistory({ record, versions, history }, take, reload) {
  const current = versions.map((version) => {
    const remove = () =>
      ask(
        "Delete this annotation?",
        [h("p", {}, "It goes into the text's history, from which it can be brought back.")],
        "Delete",
        async () => {
          await call("DELETE", `annotations/${encodeURIComponent(version.id)}`);
          await reload("The annotation is deleted.");
        },
      );
    return entry(version, [version.shared && "shared", when(version.time)], record, [
      versions.length > 1 &&
        button("Take these labels", () => take(version.record), {
          "aria-label": `Take these labels: ${author(version)}`,
        }),
      button("Delete", remove, { "aria-label": `Delete: ${author(version)}` }),
    ]);
  });
  const earlier = history.map((version) => {
    const restore = once(() =>
      call("POST", `history/${version.number}`).then(() => reload("That version is back.")),
    );
    const erase = () =>
      ask(
        "Erase this version?",
        [h("p", {}, "It cannot be brought back afterwards.")],
        "Erase for good",
        async () => {
          await call("DELETE", `history/${version.number}`);
          await reload("That version is erased.");
        },
      );
    return entry(version, [`until ${when(version.replaced_at)}`], record, [
      button("Bring back", restore),
      button("Erase", erase),
    ]);
  });
  return [section("Annotations", current), section("History", earlier)];
}
