// Puts a text, its controls and its guidelines together.

import { button, fill, h, hint } from "../dom.js";
import { sameName, watch } from "../project.js";
import { recall, remember } from "../tab.js";
import { percent } from "../words.js";
import { Palette, tools } from "./controls.js";
import { Editor } from "./editor.js";
import { Grid, rowsOf } from "./grid.js";
import { guidelines, keys, legend } from "./guide.js";
import { actionFor } from "./keys.js";
import { isUnknown, keyOf, layerOf, wordsOf } from "./layers.js";
import { followPointer } from "./pointer.js";

/** @import {Child} from "../dom.js" */
/** @import {Mark, TextRecord} from "../types.js" */
/** @import {Labelling} from "./labelling.js" */
/** @import {MarkedLayer} from "./layers.js" */
/** @import {Row} from "./layout.js" */

/** @typedef {{name: string, key?: string, run: () => void, isMain?: boolean, isDisabled?: boolean}} Action */
/** @typedef {{title: string, record: TextRecord, shows?: (layer: string) => boolean}} Other Somebody else's labels on the same tokens. */

/**
 * Milliseconds within which a second press of an action is taken for a double click or a bouncing key, unless something was
 * edited in between. Nobody reads a text that fast.
 */
const DOUBLE_PRESS = 500;
let lastPress = -Infinity;

/**
 * The `others`' rows under a layer, unless all agree there. Of tags, only the disputed ones are shown.
 * @type {(layer: MarkedLayer, index: number, others: Other[], given: TextRecord) => {rows: Row[], disputed: Mark[]}}
 */
function compare(layer, index, others, given) {
  const versions = others
    .filter(({ shows }) => shows?.(layer.name) ?? true)
    .map(({ title, record }) => ({ title, layer: layerOf(record, layer) }));
  const known = versions.filter((version) => !isUnknown(version.layer, given));
  if (known.length === 0) return { rows: [], disputed: [] };
  const all = [layerOf(given, layer), ...known.map((version) => version.layer)].map(({ marks }) => marks);
  const sets = all.map((marks) => new Set(marks.map(keyOf)));
  const isDisputed = (/** @type {Mark} */ mark) => !sets.every((set) => set.has(keyOf(mark)));
  const disputed = all.flat().filter(isDisputed);
  const rows = known.map(({ title, layer }) => {
    const marks = layer.marks.filter((mark) => layer.kind !== "tag" || isDisputed(mark));
    return /** @type {Row} */ ({
      title,
      layer: { ...layer, marks, confidence: undefined, likeliest: undefined },
      index,
      role: "other",
    });
  });
  return { rows: disputed.length > 0 ? rows : [], disputed };
}

/** What a screen reader says of the cursor. @type {(editor: Editor) => string} */
function describe({ layer, range, labelling, removable }) {
  const words = wordsOf(labelling.record, { start: range.start, end: Math.min(range.end, range.start + 30) });
  const labels = removable
    .slice(0, 10)
    .map(({ label, confidence }) => (confidence === undefined ? label : `${label} ${percent(confidence)}`));
  return layer ? [`${layer.name}: ${words}`, ...labels].join(", ") : words;
}

/**
 * Whether a key that is pressed at `target` is meant for the editor.
 * @type {(target: EventTarget | null, key: string) => boolean}
 */
function isForEditor(target, key) {
  if (!(target instanceof Element) || target.closest("input, textarea, select, dialog, .scrolls"))
    return false;
  return !(target.closest("button, a, summary") && ["Enter", " "].includes(key));
}

/**
 * @param {HTMLElement} root It gets the workbench as its content.
 * @param {Labelling} labelling
 * @param {{actions: Action[], others?: Other[], above?: Child[], beside?: Child[], below?: Child[], signal: AbortSignal}} parts
 */
export function workbench(
  root,
  labelling,
  { actions, others = [], above = [], beside = [], below = [], signal },
) {
  const editor = new Editor(labelling);
  const grid = new Grid(labelling.record, signal);
  const surface = h(
    "div",
    { class: "surface", tabindex: 0, role: "application", "aria-label": "The text to annotate" },
    grid.element,
  );
  const refocus = () => surface.focus({ preventScroll: true });
  const palette = new Palette(editor, refocus);
  const toolbar = tools(editor, refocus);
  const cursor = h("p", { class: "unseen", id: "cursor", "aria-live": "polite" });
  const guide = h("section", { class: "stack" });
  const revisionAtStart = labelling.revision;
  /** @type {{row: number, start: number}[]} */
  let disputes = [];
  /** @type {{layers?: MarkedLayer[], row?: number}} */
  let shown = {};

  const draw = () => {
    if (shown.layers !== labelling.layers) {
      const compared = labelling.layers.map((layer, index) =>
        compare(layer, index, others, labelling.record),
      );
      disputes = compared.flatMap(({ disputed }, row) => disputed.map(({ start }) => ({ row, start })));
      grid.show(
        labelling.layers.flatMap((layer, index) => [...rowsOf(layer, index), ...compared[index].rows]),
      );
    }
    if (shown.row !== editor.row) {
      palette.draw();
      fill(guide, guidelines(editor.layer?.name));
      remember("layer", editor.layer?.name);
    }
    shown = { layers: labelling.layers, row: editor.row };
    grid.select(editor.cursor);
    toolbar.update();
    cursor.textContent = describe(editor);
  };

  /** @type {(action: Action, event: MouseEvent | KeyboardEvent) => void} */
  const run = (action, event) => {
    const isHasty = event.timeStamp - lastPress < DOUBLE_PRESS && labelling.revision === revisionAtStart;
    const isRepeated = event instanceof KeyboardEvent ? event.repeat : event.detail > 1;
    const stores = action.key === "Enter" || action.key === "S";
    if (action.isDisabled || (stores && (isRepeated || isHasty))) return;
    lastPress = stores ? event.timeStamp : -Infinity;
    action.run();
  };
  const buttons = actions.map((action) =>
    button([action.name, action.key && hint(action.key)], (event) => run(action, event), {
      class: action.isMain && "primary",
      disabled: action.isDisabled,
      "aria-keyshortcuts": action.key,
    }),
  );

  /** @type {(event: KeyboardEvent) => void} */
  const onKey = (event) => {
    if (event.defaultPrevented || !isForEditor(event.target, event.key)) return;
    const ofActions = actions.flatMap((action) =>
      action.key ? [[action.key.toLowerCase(), () => run(action, event)]] : [],
    );
    const more = {
      l: () => palette.input.focus(),
      n: () => editor.goOn(disputes),
      ...Object.fromEntries(ofActions),
    };
    const isRightToLeft = grid.layout.paragraphs.find(({ end }) => editor.head < end)?.isRightToLeft ?? false;
    const action = actionFor(event, editor, isRightToLeft, more);
    if (!action) return;
    event.preventDefault();
    const before = editor.head;
    action();
    if (editor.head !== before) grid.reveal(editor.head);
  };

  const bar = h("div", { class: "bar" }, toolbar.element, h("div", { class: "row actions" }, buttons));
  const bench = h(
    "section",
    { class: "card bench", "aria-label": "Editor" },
    palette.element,
    surface,
    cursor,
    bar,
  );
  const aside = h("aside", { class: "stack" }, guide, beside, legend(others.length > 0), keys());
  const wasTyping = document.activeElement?.matches("header input");
  fill(root, h("div", { class: "columns" }, h("div", { class: "stack" }, above, bench, below), aside));

  // A line that the keys scroll to must not end up behind the controls.
  const covered = new ResizeObserver(() => {
    bench.style.setProperty("--above", `${palette.element.offsetHeight}px`);
    bench.style.setProperty("--below", `${bar.offsetHeight}px`);
  });
  [palette.element, bar].forEach((node) => covered.observe(node));
  signal.addEventListener("abort", () => covered.disconnect());
  const followProject = () => {
    const name = editor.layer?.name ?? "";
    labelling.follow();
    shown = {};
    editor.chooseLayer(labelling.layers.findIndex((layer) => sameName(layer.name, name)));
  };
  watch("layers", followProject, signal);
  editor.addEventListener("change", draw);
  document.addEventListener("keydown", onKey, { signal });
  followPointer(editor, grid);
  const last = labelling.layers.findIndex(({ name }) => name === recall("layer"));
  editor.chooseLayer(last >= 0 ? last : labelling.layers.findIndex(({ kind }) => kind === "span"));
  if (!wasTyping) refocus();
  return { editor, applyTyped: () => palette.applyTyped() };
}
