// Labels a phrase in every text, after a preview.

import { checkbox, field, fill, h, select, valuesOf } from "../dom.js";
import { busy } from "../messages.js";
import { layerNamed, project } from "../project.js";
import { call } from "../server.js";
import { annotator } from "../tab.js";
import { count, digits, quoted } from "../words.js";
import { announce } from "./changes.js";
import { ask } from "./dialog.js";
import { drawExcerpt } from "./excerpt.js";

/** @import {Excerpt} from "../types.js" */
/** @typedef {"added" | "replaced" | "blocked" | "same" | "suggested"} Outcome */
/** @typedef {{id: string, outcome: Outcome, excerpt: Excerpt}} Occurrence */
/** @typedef {{counts: Partial<Record<Outcome, number>>, occurrences: Occurrence[], has_unlisted: boolean, has_more_waiting: boolean}} Report */

/** Milliseconds without typing before the preview is made again. */
const PAUSE = 250;
const OUTCOMES = {
  added: "",
  same: "",
  replaced: "replaces a span",
  blocked: "another span is in the way",
  suggested: "waiting",
};

/** @type {(report: Report) => number} */
const labelled = ({ counts }) => (counts.added ?? 0) + (counts.replaced ?? 0);

/** @type {(report: Report) => string} */
const suggested = ({ counts, has_more_waiting }) =>
  `${has_more_waiting ? "at least " : ""}${count(counts.suggested ?? 0, "place")} in waiting texts`;

/** @type {(report: Report) => string} */
function summary(report) {
  const { same, blocked } = report.counts;
  return [
    `${count(labelled(report), "place")} in annotated texts will be labelled.`,
    same && `${digits(same)} ${same === 1 ? "has" : "have"} the label already.`,
    blocked && `${digits(blocked)} will not be, since another span is in the way.`,
    report.counts.suggested && `It will be suggested at ${suggested(report)}.`,
    report.has_unlisted && "Not all of them are listed.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** @type {(occurrence: Occurrence, except: Set<string>) => HTMLElement} */
function drawOccurrence({ id, outcome, excerpt }, except) {
  const canChange = outcome === "added" || outcome === "replaced";
  const box = h("input", {
    type: "checkbox",
    checked: canChange && !except.has(id),
    disabled: !canChange,
    "data-occurrence": id,
  });
  const note = OUTCOMES[outcome] && h("span", { class: "badge" }, OUTCOMES[outcome]);
  return h("li", {}, h("label", { class: "check" }, box, drawExcerpt(excerpt)), note);
}

/** @type {(given: {phrase?: string, layer?: string, label?: string}) => HTMLDialogElement} */
export function labelEverywhere(given) {
  const spanLayers = project.layers.filter((layer) => layer.kind === "span").map((layer) => [layer.name]);
  const layer = select(spanLayers, {
    name: "layer",
    required: true,
    value: given.layer ?? spanLayers[0]?.[0],
  });
  const labels = h("datalist", { id: "phrase-labels" });
  const preview = h("div", { class: "stack" });
  /** The occurrences that were unticked. @type {Set<string>} */
  const except = new Set();
  let asking = new AbortController();
  let timer = 0;

  const request = () => {
    const values = valuesOf(body);
    const flags = ["ignore_case", "replace", "suggest"].map((name) => [name, name in values]);
    return { ...values, ...Object.fromEntries(flags), annotator: annotator() };
  };
  const showPreview = async () => {
    fill(
      labels,
      layerNamed(layer.value)?.labels.map(({ name }) => new Option(name)),
    );
    if (!body.checkValidity())
      return fill(
        preview,
        h("p", { class: "faint" }, "Give a phrase, a layer of spans and a label to see what would change."),
      );
    /** @type {Report} */
    const report = await call("POST", "phrases", { body: request(), signal: asking.signal, patience: 0 });
    const items = report.occurrences.map((occurrence) => drawOccurrence(occurrence, except));
    const list = h("ul", { class: "entries scrolls", tabindex: 0, "aria-label": "Where it occurs" }, items);
    fill(preview, h("p", { role: "status" }, summary(report)), items.length > 0 && list);
    main.disabled = false;
  };
  /**
   * Nothing can be applied until the preview is that of the fields as they are.
   * @type {(pause: number) => void}
   */
  const update = (pause) => {
    main.disabled = true;
    error.textContent = "";
    asking.abort();
    const { signal } = (asking = new AbortController());
    const fail = (/** @type {Error} */ { message }) => {
      if (signal.aborted) return;
      fill(preview);
      error.textContent = message;
    };
    clearTimeout(timer);
    timer = setTimeout(() => busy(showPreview().catch(fail)), pause);
  };
  const apply = async () => {
    const sent = request();
    const report = await call("POST", "phrases", {
      body: { ...sent, except: [...except], apply: true },
      patience: 0,
    });
    const later = report.counts.suggested ? `, and will be suggested at ${suggested(report)}` : "";
    await announce(
      `${quoted(sent.phrase)} was labelled at ${count(labelled(report), "place")}${later}.`,
      report,
    );
  };

  const content = [
    h(
      "div",
      { class: "fields" },
      field("Phrase", h("input", { name: "phrase", required: true, dir: "auto", value: given.phrase })),
      field("Layer", layer),
      field(
        "Label",
        h("input", { name: "label", required: true, dir: "auto", list: labels.id, value: given.label }),
      ),
    ),
    h(
      "div",
      { class: "row" },
      checkbox("In any letter case", "ignore_case"),
      checkbox("Replace spans inside it", "replace"),
      checkbox("Suggest it in waiting texts", "suggest", true),
    ),
    labels,
    preview,
  ];
  const { dialog, main, error, body } = ask("Label a phrase everywhere", content, "Label them", apply);
  dialog.classList.add("wide");
  body.addEventListener("input", ({ target }) => {
    const { dataset, checked } = /** @type {HTMLInputElement} */ (target);
    if (dataset.occurrence) except[checked ? "delete" : "add"](dataset.occurrence);
    else update(PAUSE);
  });
  update(0);
  return dialog;
}
