// Tags pasted text.

import { button, field, fill, h, hint } from "../dom.js";
import { Grid, rowsOf } from "../editor/grid.js";
import { legend } from "../editor/guide.js";
import { layersOf } from "../editor/layers.js";
import { act, once } from "../messages.js";
import { addToPool, linesOf } from "../parts/paste.js";
import { progress } from "../parts/progress.js";
import { project } from "../project.js";
import { call } from "../server.js";
import { recall, remember } from "../tab.js";
import { count, digits } from "../words.js";

/** @import {TextRecord, View} from "../types.js" */

/** How many lines are tagged and shown at a time. */
const LINES = 50;
/** A longer text is not kept over a reload, since the room is needed for edits. */
const MOST_KEPT = 100_000;

/** @type {View} */
export function tryIt(root, { signal }) {
  const box = h("textarea", {
    rows: 5,
    dir: "auto",
    spellcheck: "false",
    placeholder: "Each line is tagged on its own.",
    value: recall("pasted"),
  });
  const results = h("div", { class: "tagged" });
  const footer = h("div", { class: "row", role: "status" });
  let asking = new AbortController();

  /** @type {(lines: string[], from: number, until: AbortSignal) => Promise<void>} */
  async function tagFrom(lines, from, until) {
    fill(footer, h("span", { class: "spinner" }), "Tagging…");
    const tagging = call("POST", "tag", {
      body: { sentences: lines.slice(from, from + LINES) },
      signal: until,
      patience: 0,
    });
    /** @type {{sentences: TextRecord[]}} */
    const { sentences } = await tagging.finally(() => until.aborted || fill(footer));
    for (const record of sentences) {
      const grid = new Grid(record, until);
      grid.show(layersOf(record).flatMap(rowsOf));
      results.append(grid.element);
    }
    const shown = from + sentences.length;
    const more = button("Tag more", () => act(() => tagFrom(lines, shown, until)));
    fill(
      footer,
      shown < lines.length && [`${digits(shown)} of ${count(lines.length, "line")} are shown.`, more],
    );
  }

  /** A new text takes the place of one that is still under way. */
  const tag = () =>
    act(async () => {
      asking.abort();
      asking = new AbortController();
      fill(results);
      fill(footer);
      if (linesOf(box.value).length === 0)
        throw new Error("There is no text to tag. Paste some into the box first.");
      if (project.status.model_version === null)
        throw new Error("There is no model yet. Annotate a few texts first, or upload a word list.");
      await tagFrom(linesOf(box.value), 0, AbortSignal.any([signal, asking.signal]));
    });
  const keep = () => remember("pasted", box.value.length <= MOST_KEPT ? box.value : undefined);

  box.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && tag(),
  );
  box.addEventListener("input", keep);
  const buttons = [
    button(["Tag", hint("Ctrl Enter")], tag, { class: "primary" }),
    project.status.learns &&
      button(
        "Add to the pool",
        once(() => addToPool(box).then(keep)),
      ),
  ];
  const card = h(
    "section",
    { class: "card stack" },
    field("Text to tag", box),
    h("div", { class: "row" }, buttons),
    results,
    footer,
  );
  fill(
    root,
    h("div", { class: "columns" }, card, h("aside", { class: "stack" }, progress(signal), legend())),
  );
  box.focus();
}
