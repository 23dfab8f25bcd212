// The cursor in a text's layers, and the edits that are made at it.

import { complain } from "../messages.js";
import { layerNamed, saveLabel, saveLayer, sameName } from "../project.js";
import { quoted } from "../words.js";
import { overlap } from "./labelling.js";
import { isDoubtful, mayBeMissed } from "./line.js";

/** @import {Mark} from "../types.js" */
/** @import {Labelling, Range} from "./labelling.js" */

/** @type {(outer: Range, inner: Range) => boolean} */
const contains = (outer, inner) => outer.start <= inner.start && inner.end <= outer.end;

/** Sends `change` after every move and every edit. */
export class Editor extends EventTarget {
  /** The index of the active layer. */
  row = 0;
  /** The selection runs from the token `anchor`, where it began, to the token `head`, which the keys move. */
  anchor = 0;
  head = 0;
  /**
   * The span that is selected as a whole, and can be resized.
   * @type {Mark | undefined}
   */
  picked;
  /** Whether a new span leaves those that it overlaps. */
  keepsOverlaps = false;

  /** @param {Labelling} labelling */
  constructor(labelling) {
    super();
    this.labelling = labelling;
    this.size = labelling.record.tokens.length;
  }

  /** @returns {import("./layers.js").MarkedLayer | undefined} */
  get layer() {
    return this.labelling.layers[this.row];
  }

  /** @returns {Range} */
  get range() {
    if (this.layer?.kind === "sentence") return { start: 0, end: this.size };
    return { start: Math.min(this.anchor, this.head), end: Math.max(this.anchor, this.head) + 1 };
  }

  /** The spans that the whole selection lies in, the innermost first. */
  get #around() {
    const spans =
      this.layer?.kind === "span" ? this.layer.marks.filter((mark) => contains(mark, this.range)) : [];
    return spans.sort((a, b) => a.end - a.start - (b.end - b.start));
  }

  /**
   * The span that an edit means: the picked one, the one that is just the selection, or the innermost at a
   * single word.
   */
  get span() {
    const [inner] = this.#around;
    return (
      this.picked ?? (inner && (this.anchor === this.head || contains(this.range, inner)) ? inner : undefined)
    );
  }

  /** What a grid shows of it. */
  get cursor() {
    return { layer: this.row, ...this.range, span: this.span, picked: this.picked };
  }

  /** The marks that `remove` would take. */
  get removable() {
    if (this.span) return [this.span];
    const touched = this.layer?.marks.filter((mark) => overlap(mark, this.range)) ?? [];
    const inside = touched.filter((mark) => contains(this.range, mark));
    return inside.length > 0 ? inside : this.#around.length > 0 ? this.#around.slice(0, 1) : touched;
  }

  /** At a tie between annotators, removing says that there is no span. */
  get canRemove() {
    const { layer, range } = this;
    const isTied =
      this.labelling.hasTies &&
      layer?.kind === "span" &&
      layer.unknown.some((token) => range.start <= token && token < range.end);
    return isTied || this.removable.length > 0;
  }

  changed() {
    this.row = Math.max(0, Math.min(this.labelling.layers.length - 1, this.row));
    const { picked } = this;
    this.picked =
      picked &&
      this.layer?.marks.find(
        (mark) => contains(mark, picked) && contains(picked, mark) && mark.label === picked.label,
      );
    this.dispatchEvent(new Event("change"));
  }

  /** @param {number} token @param {boolean} [isExtending] */
  moveTo(token, isExtending = false) {
    this.head = Math.max(0, Math.min(this.size - 1, token));
    if (!isExtending) this.anchor = this.head;
    this.picked = undefined;
    this.changed();
  }

  /** @param {number} row */
  chooseLayer(row) {
    if (row !== this.row) this.picked = undefined;
    this.row = row;
    this.changed();
  }

  /** @param {Mark} mark */
  pick(mark) {
    [this.anchor, this.head] = [mark.start, mark.end - 1];
    this.picked = this.layer?.kind === "span" ? mark : undefined;
    this.changed();
  }

  /** Picks the span at the cursor, or the next one around the one that is picked. */
  pickAround() {
    const around = this.#around;
    const next = around[this.picked ? around.indexOf(this.picked) + 1 : 0];
    if (next) this.pick(next);
    else this.moveTo(this.head);
  }

  /**
   * Goes to the next place that needs a look, in any layer: a span, a doubt, or one of the `others`.
   * @param {{row: number, start: number}[]} others
   */
  goOn(others) {
    const stops = this.labelling.layers.flatMap((layer, row) => {
      const marks = layer.marks.filter(
        (mark) => layer.kind === "span" || (layer.kind === "tag" && isDoubtful(mark)),
      );
      const missed = [...(layer.confidence?.keys() ?? [])].filter((token) =>
        mayBeMissed(layer, layer.marks, token),
      );
      return [
        ...marks.map((mark) => ({ row, start: mark.start, mark })),
        ...missed.map((start) => ({ row, start })),
      ];
    });
    /** @type {{row: number, start: number, mark?: Mark}[]} */
    const all = [...stops, ...others].sort((a, b) => a.start - b.start || a.row - b.row);
    const here = all.findIndex(({ mark }) => mark && mark === this.picked);
    const { start } = this.range;
    const isAhead = (/** @type {(typeof all)[0]} */ stop) =>
      stop.start > start ||
      (stop.start === start &&
        (stop.row > this.row || (stop.row === this.row && stop.mark && this.layer?.kind === "span")));
    const next = (here >= 0 ? all[here + 1] : all.find(isAhead)) ?? all[0];
    if (!next) return;
    this.row = next.row;
    if (next.mark) this.pick(next.mark);
    else this.moveTo(next.start);
  }

  /** Gives a span other tokens. @param {Mark} span @param {Range} range */
  resize(span, { start, end }) {
    if (!this.layer || start < 0 || end > this.size || start >= end) return;
    if (start === span.start && end === span.end) return this.pick(span);
    const resized = {
      ...span,
      start,
      end,
      start_char: undefined,
      end_char: undefined,
      text: undefined,
      confidence: undefined,
    };
    this.labelling.setMarks(
      this.layer,
      this.layer.marks.map((mark) => (mark === span ? resized : mark)),
    );
    this.pick(resized);
  }

  /**
   * Moves one edge of the span at the cursor.
   * @param {"start" | "end"} edge
   * @param {number} step
   */
  nudge(edge, step) {
    const { span } = this;
    if (span) this.resize(span, { ...span, [edge]: span[edge] + step });
  }

  remove() {
    const { layer } = this;
    const removable = new Set(this.removable);
    if (!layer || !this.canRemove) return;
    this.labelling.setMarks(
      layer,
      layer.marks.filter((mark) => !removable.has(mark)),
      [this.range],
    );
    this.changed();
  }

  /**
   * Labels the selection. A span at the cursor is relabelled, and a class that is in a set already leaves it.
   * @param {string} label
   * @param {boolean} [isAdded] Whether it goes on top of the spans that it overlaps, or beside the other classes.
   */
  label(label, isAdded = false) {
    const { layer, range, span } = this;
    if (!layer) return;
    const keeps = isAdded || this.keepsOverlaps;
    const apart = layer.marks.filter((mark) => !overlap(mark, range));
    if (layer.kind === "tag") {
      const tags = Array.from({ length: range.end - range.start }, (_, index) => ({
        start: range.start + index,
        end: range.start + index + 1,
        label,
      }));
      this.labelling.setMarks(layer, [...apart, ...tags]);
      return this.moveTo(range.end);
    }
    if (layer.kind === "sentence") {
      const others = layer.marks.filter((mark) => mark.label !== label);
      const isSet = layer.isSet || isAdded;
      const leaves = layer.isSet && others.length < layer.marks.length;
      this.labelling.setMarks({ ...layer, isSet }, [
        ...(isSet ? others : []),
        ...(leaves ? [] : [{ ...range, label }]),
      ]);
    } else if (span && (this.picked ? !isAdded : !keeps)) {
      const relabelled = { ...span, label, confidence: undefined };
      this.labelling.setMarks(
        layer,
        layer.marks.map((mark) => (mark === span ? relabelled : mark)),
      );
      this.picked &&= relabelled;
    } else {
      this.labelling.setMarks(layer, [...(keeps ? layer.marks : apart), { ...range, label }]);
    }
    this.changed();
  }

  /**
   * As `label`, for a name that was typed. A new one is added to the project, which gives it its key.
   * @param {string} typed
   * @param {boolean} [isAdded]
   */
  labelAs(typed, isAdded) {
    const { layer } = this;
    if (!layer) return;
    const name = typed.trim().normalize();
    if (name === "_" || (name === "O" && layer.kind === "span")) {
      throw new Error(
        `${quoted(name)} cannot be a label here, since in files it stands for having none. Choose another name.`,
      );
    }
    const names = layerNamed(layer.name)?.labels.map((label) => label.name) ?? [];
    const known = names.includes(name) ? name : names.find((other) => sameName(other, name));
    this.label(known ?? name, isAdded);
    if (known) return;
    const declared = layerNamed(layer.name)
      ? Promise.resolve()
      : saveLayer({ name: layer.name, kind: layer.kind });
    return declared.then(() => saveLabel({ layer: layer.name, name })).catch(complain);
  }

  /**
   * Copies a mark from somebody else's version of the layer with this `row`.
   * @param {number} row
   * @param {Mark} mark
   */
  adopt(row, { start, end, label }) {
    [this.row, this.anchor, this.head, this.picked] = [row, start, end - 1, undefined];
    const { layer } = this;
    if (!layer) return;
    const kept = layer.marks.filter(
      (mark) => layer.isSet || this.keepsOverlaps || !overlap(mark, { start, end }),
    );
    this.labelling.setMarks(layer, [...kept, { start, end, label }]);
    this.changed();
  }

  /** @param {"undo" | "redo"} direction */
  step(direction) {
    this.labelling[direction]();
    this.changed();
  }

  toggleKnown() {
    if (this.layer) this.labelling.toggleKnown(this.layer);
    this.changed();
  }
}
