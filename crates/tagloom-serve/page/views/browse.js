// Searches all texts.

import { button, field, fill, form, h, select, valuesOf } from "../dom.js";
import { busy, complain } from "../messages.js";
import { watchChanges } from "../parts/changes.js";
import { drawTexts } from "../parts/excerpt.js";
import { PAGE, noteAddress, pager } from "../parts/pager.js";
import { labelEverywhere } from "../parts/phrase.js";
import { project } from "../project.js";
import { get } from "../server.js";
import { remember } from "../tab.js";
import { count, who } from "../words.js";

/** @import {Listed, View, Work} from "../types.js" */

/** Milliseconds without typing before it searches. */
const PAUSE = 200;
const STATES = [
  ["", "any"],
  ["annotated"],
  ["disputed"],
  ["decided", "ground truth"],
  ["waiting"],
  ["skipped"],
];

/**
 * Its values are JSON lists of a layer, and maybe one of its labels.
 * @type {(chosen: (string | null)[]) => HTMLElement}
 */
function labelChoice(chosen) {
  const option = (/** @type {string} */ text, /** @type {string[]} */ ...names) =>
    new Option(text, JSON.stringify(names));
  const groups = project.layers.map(({ name, labels }) =>
    h(
      "optgroup",
      { label: name },
      option(`any of ${name}`, name),
      labels.map((label) => option(label.name, name, label.name)),
    ),
  );
  return h("select", { name: "label", value: JSON.stringify(chosen.filter(Boolean)) }, option("any"), groups);
}

/** @type {View} */
export async function browse(root, { query, signal }) {
  /** @type {{annotators: Work[]}} */
  const { annotators } = await get("annotators", { signal });
  const results = h("div", { class: "stack" });
  let asking = new AbortController();
  let timer = 0;

  const filter = () => {
    const values = valuesOf(filters);
    const [layer, label] = JSON.parse(values.label ?? "[]");
    // An annotator's name may be empty, so it is wrapped too.
    const [annotator] = JSON.parse(values.annotator ?? "[]");
    return { q: values.q || undefined, layer, label, annotator, state: values.state || undefined };
  };
  /** @type {(skip?: number) => Promise<void>} */
  async function search(skip = 0) {
    clearTimeout(timer);
    asking.abort();
    asking = new AbortController();
    const wanted = filter();
    if (signal.aborted) return;
    noteAddress("browse", { ...wanted, unnamed: wanted.annotator === "" ? 1 : 0, skip });
    remember("search", location.hash);
    /** @type {{texts: Listed[], total: number, has_more: boolean}} */
    const { texts, total, has_more } = await get("texts", {
      query: { ...wanted, skip, n: PAGE },
      signal: AbortSignal.any([signal, asking.signal]),
    });
    const everywhere = () => labelEverywhere({ phrase: wanted.q, layer: wanted.layer, label: wanted.label });
    const hasSpans = project.layers.some(({ kind }) => kind === "span");
    fill(
      results,
      h(
        "div",
        { class: "row spread" },
        h("h2", { role: "status" }, `${has_more ? "More than " : ""}${count(total, "text")}`),
        button("Label a phrase everywhere…", everywhere, { disabled: !hasSpans, "data-focus": "everywhere" }),
      ),
      texts.length > 0
        ? drawTexts(texts, ({ id }) => `#/text/${id}`)
        : h("p", { class: "faint" }, "Nothing was found."),
      pager(skip, total, has_more, (to) => run(to).then(() => scrollTo(0, 0))),
    );
  }
  const run = (skip = 0) => busy(search(skip).catch(complain));

  const names = annotators.map(({ name }) => [JSON.stringify([name]), who(name)]);
  const annotator = query.has("unnamed") ? "" : query.get("annotator");
  const words = h("input", { type: "search", name: "q", dir: "auto", value: query.get("q") });
  const filters = form(
    () => run(),
    { class: "fields", role: "search" },
    field("Words", words),
    field("Label", labelChoice([query.get("layer"), query.get("label")])),
    field(
      "Annotator",
      select([["[]", "anybody"], ...names], {
        name: "annotator",
        value: JSON.stringify(annotator === null ? [] : [annotator]),
      }),
    ),
    field("State", select(STATES, { name: "state", value: query.get("state") ?? "" })),
  );
  filters.addEventListener("input", ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(run, target === words ? PAUSE : 0);
  });
  watchChanges(() => run(), signal);
  fill(root, h("div", { class: "stack" }, filters, results));
  await search(Number(query.get("skip")) || 0);
}
