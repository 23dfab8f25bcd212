// The labels of one text while they are edited. Every edit can be undone, and stays in the tab until it is saved.

import { project, sameName } from "../project.js";
import { recall, remember } from "../tab.js";
import { allTokens, isUnknown, keyOf, layerOf, recordOf } from "./layers.js";

/** @import {Mark, TextRecord} from "../types.js" */
/** @import {MarkedLayer} from "./layers.js" */
/** @typedef {{start: number, end: number}} Range */

/** @type {(a: Range, b: Range) => boolean} */
export const overlap = (a, b) => a.start < b.end && b.start < a.end;

/**
 * The `tokens`, without each run of neighbours that any of the `ranges` touches.
 * @type {(tokens: number[], ranges: Range[]) => number[]}
 */
function untouchedRuns(tokens, ranges) {
  /** @type {number[][]} */
  const runs = [];
  tokens.forEach((token, index) =>
    tokens[index - 1] === token - 1 ? runs[runs.length - 1].push(token) : runs.push([token]),
  );
  return runs
    .filter((run) => !ranges.some((range) => overlap(range, { start: run[0], end: run[0] + run.length })))
    .flat();
}

export class Labelling {
  /**
   * The layers that somebody has edited. They are never changed in place, so the stacks can share them.
   * @type {MarkedLayer[]}
   */
  #edited = [];
  /** @type {MarkedLayer[][]} */
  #undone = [];
  /** @type {MarkedLayer[][]} */
  #done = [];
  /** All layers, as they are shown. @type {MarkedLayer[]} */
  layers = [];
  /** Goes up with every edit. */
  revision = 0;
  /**
   * Whether its unknown words are ties between annotators. An edit then settles only the one that it touches.
   */
  hasTies = false;

  /**
   * @param {string} id That of the text.
   * @param {TextRecord} record
   * @param {boolean} isChecked Whether saving says that each layer is complete, even if nobody edits it.
   */
  constructor(id, record, isChecked) {
    this.id = id;
    this.record = record;
    this.isChecked = isChecked;
    const draft = recall(`draft ${id}`);
    if (draft) {
      // A new model may cut the text otherwise, and the edits count the tokens that were shown.
      if (`${draft.record.tokens}` !== `${record.tokens}`) this.record = draft.record;
      this.#edited = draft.layers;
      this.#done = [[]];
    }
    this.follow();
  }

  /** Takes up the project's layers as they are now. An edited one stays even if the project has lost it. */
  follow() {
    const layers = project.layers.map((layer) => {
      const given = layerOf(this.record, layer);
      return (
        this.#edited.find(({ name }) => sameName(name, layer.name)) ??
        (this.isChecked ? checked(given) : given)
      );
    });
    this.layers = [...layers, ...this.#edited.filter((layer) => !layers.includes(layer))];
  }

  get isEdited() {
    return this.#edited.length > 0;
  }

  get canUndo() {
    return this.#done.length > 0;
  }

  get canRedo() {
    return this.#undone.length > 0;
  }

  /** @param {MarkedLayer[]} edited */
  #set(edited) {
    this.#edited = edited;
    this.revision++;
    remember(`draft ${this.id}`, this.isEdited ? { record: this.record, layers: edited } : undefined);
    this.follow();
  }

  /**
   * Replaces the layers that have these names, as one edit.
   * @param {MarkedLayer[]} layers
   */
  replace(...layers) {
    this.#done.push(this.#edited);
    this.#undone = [];
    this.#set([
      ...this.#edited.filter((old) => !layers.some(({ name }) => sameName(name, old.name))),
      ...layers,
    ]);
  }

  undo() {
    const earlier = this.#done.pop();
    if (!earlier) return;
    this.#undone.push(this.#edited);
    this.#set(earlier);
  }

  redo() {
    const later = this.#undone.pop();
    if (!later) return;
    this.#done.push(this.#edited);
    this.#set(later);
  }

  /** Drops the tab's copy of the edits, since the server has them or nobody wants them. */
  forgetDraft() {
    remember(`draft ${this.id}`, undefined);
  }

  /**
   * Somebody who edits a layer has looked at it, so it is then complete.
   * @param {MarkedLayer} layer
   * @param {Mark[]} marks
   * @param {Range[]} [cleared] Tokens that are said to have no span.
   */
  setMarks(layer, marks, cleared = []) {
    const [before, after] = [new Set(layer.marks), new Set(marks)];
    const touched = [
      ...marks.filter((mark) => !before.has(mark)),
      ...layer.marks.filter((mark) => !after.has(mark)),
    ];
    // The model's doubt is settled wherever somebody has had their say.
    const confidence = layer.confidence?.slice();
    for (const { start, end } of touched) confidence?.fill(1, start, end);
    const distinct = [...new Map(marks.map((mark) => [keyOf(mark), mark])).values()];
    distinct.sort((a, b) => a.start - b.start || b.end - a.end);
    const edited = checked({ ...layer, marks: distinct, confidence, evidence: undefined }, this.record);
    const isTied = this.hasTies && layer.kind === "span";
    this.replace(
      isTied ? { ...edited, unknown: untouchedRuns(layer.unknown, [...touched, ...cleared]) } : edited,
    );
  }

  /**
   * Makes `layer` complete, or wholly unknown if it is complete.
   * @param {MarkedLayer} layer
   */
  toggleKnown(layer) {
    const unknown = {
      ...layer,
      marks: [],
      unknown: allTokens(this.record),
      isSaved: true,
      confidence: undefined,
      evidence: undefined,
    };
    this.replace(
      layer.unknown.length > 0 && (layer.kind === "span" || layer.isSet) ? checked(layer) : unknown,
    );
  }

  /** Whether saving would store anything. */
  get isLabelled() {
    return this.layers.some((layer) => !isUnknown(layer, this.record));
  }

  toRecord() {
    return recordOf(this.record, this.layers);
  }
}

/**
 * `layer`, saved as it is shown. Without a span or a class of a set there is then none, but a missing tag or class stays
 * unknown. Which those are is worked out anew if the `record` is given.
 * @type {(layer: MarkedLayer, record?: TextRecord) => MarkedLayer}
 */
export function checked(layer, record) {
  if (layer.kind === "span" || layer.isSet) return { ...layer, isSaved: true, unknown: [] };
  if (!record) return { ...layer, isSaved: true };
  const known = new Set(layer.marks.map(({ start }) => start));
  const unknown = allTokens(record).filter((token) => !known.has(layer.kind === "tag" ? token : 0));
  return { ...layer, isSaved: true, unknown };
}
