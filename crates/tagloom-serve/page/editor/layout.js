// Breaks a text into lines. The page does that itself, so that every line can name its layers, and so that only the lines
// in view need elements.

import { percent } from "../words.js";
import { directionsOf, leftToRight } from "./bidi.js";

/** @import {Mark, TextRecord} from "../types.js" */
/** @import {MarkedLayer} from "./layers.js" */

/**
 * @typedef {object} Row What is drawn under the words, in one lane or, where its marks overlap, in several.
 * @property {string} title
 * @property {MarkedLayer} layer
 * @property {number} index That of the layer that it belongs to.
 * @property {"own" | "other" | "evidence"} role `other` is somebody else's version.
 */

/**
 * @typedef {object} Line
 * @property {number} start
 * @property {number} end
 * @property {number[]} order Its tokens, from the side at which it starts.
 * @property {boolean} isRightToLeft
 * @property {{row: Row, marks: Mark[], isFirst: boolean}[]} lanes
 */

/** @typedef {{start: number, end: number, isRightToLeft: boolean}} Paragraph */

/** In rem. `editor.css` has the same fonts and paddings. */
const WORD = { size: 1.125, padding: 0.55 };
const MARK = { size: 0.75, padding: 1 };
const WIDEST_LABEL = 11;
/** A tag's confidence is written only below this, or every word would be widened by one. */
const SURE_TAG = 0.9;

const canvas = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);

/**
 * Gives the width in pixels that a text needs.
 * @type {(style: typeof WORD) => (text: string) => number}
 */
function ruler({ size, padding }) {
  /** @type {Map<string, number>} */
  const widths = new Map();
  const unit = rem();
  const font = `${size * unit}px system-ui, sans-serif`;
  return (text) => {
    let width = widths.get(text);
    if (width === undefined) {
      canvas.font = font;
      widths.set(text, (width = Math.ceil(canvas.measureText(text).width + padding * unit)));
    }
    return width;
  };
}

/** @type {(mark: Mark, layer: MarkedLayer) => string} */
export const shownConfidence = ({ confidence }, layer) =>
  confidence === undefined || (layer.kind === "tag" && confidence >= SURE_TAG)
    ? ""
    : ` ${percent(confidence)}`;

/**
 * Distributes marks over lanes so that none overlap within one.
 * @type {(marks: Mark[]) => Mark[][]}
 */
function lanesOf(marks) {
  /** @type {Mark[][]} */
  const lanes = [[]];
  for (const mark of marks.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    const free = lanes.find((lane) => (lane.at(-1)?.end ?? 0) <= mark.start);
    if (free) free.push(mark);
    else lanes.push([mark]);
  }
  return lanes;
}

export class Layout {
  /** @type {Paragraph[]} */
  paragraphs = [];
  /** For each token. @type {number[]} */
  levels = [];
  /** @type {number[]} */
  widths = [];
  /** @type {Line[]} */
  lines = [];
  namesWidth = 0;
  #measureMark = ruler(MARK);

  /** @param {TextRecord} record */
  constructor({ tokens, text = "", offsets }) {
    this.wordWidths = tokens.map(ruler(WORD));
    const letters = text.includes("\n") ? [...text] : [];
    const followsBreak = (/** @type {number} */ token) =>
      offsets && letters.slice(offsets[token - 1][1], offsets[token][0]).includes("\n");
    for (let start = 0, end = 1; start < tokens.length; start = end++) {
      while (end < tokens.length && !followsBreak(end)) end++;
      const { isRightToLeft, levels } = directionsOf(tokens.slice(start, end));
      this.paragraphs.push({ start, end, isRightToLeft });
      for (const level of levels) this.levels.push(level);
    }
  }

  /**
   * Widens the last word of each mark until its label fits.
   * @param {Row[]} rows
   * @param {number} room
   */
  #fitLabels(rows, room) {
    const widths = this.wordWidths.slice();
    const widest = WIDEST_LABEL * rem();
    for (const { layer } of rows.filter((row) => row.role !== "evidence")) {
      for (const mark of layer.marks) {
        const taken = widths
          .slice(mark.start, Math.min(mark.end, mark.start + 20))
          .reduce((sum, width) => sum + width);
        const needed = Math.min(widest, this.#measureMark(mark.label + shownConfidence(mark, layer)));
        widths[mark.end - 1] += Math.max(0, needed - taken);
      }
    }
    this.widths = widths.map((width) => Math.min(width, room));
  }

  /** @param {Row[]} rows @param {number} width Of the whole, in pixels. */
  arrange(rows, width) {
    this.namesWidth = Math.min(
      width / 4,
      Math.max(0, ...rows.map(({ title }) => 1.15 * this.#measureMark(title))),
    );
    const room = width - this.namesWidth;
    this.#fitLabels(rows, room);
    this.lines = [];
    /** @type {number[]} */
    const lineOf = [];
    for (const { start: first, end: last, isRightToLeft } of this.paragraphs) {
      for (let start = first, end = first; start < last; start = end) {
        for (
          let taken = 0;
          end < last && (end === start || taken + this.widths[end] <= room);
          taken += this.widths[end++]
        ) {
          lineOf[end] = this.lines.length;
        }
        const order = leftToRight(this.levels, start, end);
        this.lines.push({
          start,
          end,
          order: isRightToLeft ? order.reverse() : order,
          isRightToLeft,
          lanes: [],
        });
      }
    }
    for (const row of rows) {
      const byLine = this.lines.map(() => /** @type {Mark[]} */ ([]));
      for (const mark of row.role === "evidence" ? [] : row.layer.marks) {
        for (let line = lineOf[mark.start]; line <= lineOf[mark.end - 1]; line++) byLine[line].push(mark);
      }
      this.lines.forEach((line, index) =>
        line.lanes.push(
          ...lanesOf(byLine[index]).map((marks, depth) => ({ row, marks, isFirst: depth === 0 })),
        ),
      );
    }
  }
}
