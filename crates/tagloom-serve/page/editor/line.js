// Draws one line of a text: a column for each token, and under the words a lane for each layer.

import { h } from "../dom.js";
import { colourOf } from "../project.js";
import { percent } from "../words.js";
import { shownConfidence } from "./layout.js";

/** @import {Mark, TextRecord} from "../types.js" */
/** @import {MarkedLayer} from "./layers.js" */
/** @import {Layout, Line, Row} from "./layout.js" */

/** The server's metrics count a label as of low confidence from the same value. */
export const LOW_CONFIDENCE = 0.6;
/**
 * An unmarked word is doubtful already if something else is this likely, since a missed span is easily
 * overlooked.
 */
export const MAYBE_MISSED = 0.2;

/** What each drawn mark stands for. @type {WeakMap<Element, {row: Row, mark: Mark}>} */
export const drawnMarks = new WeakMap();

/** @type {(mark: Mark) => boolean} */
export const isDoubtful = ({ confidence = 1 }) => confidence < LOW_CONFIDENCE;

/**
 * Whether the model has left a `token` without a span, but is not sure.
 * @type {(layer: MarkedLayer, marks: Mark[], token: number) => boolean}
 */
export const mayBeMissed = ({ kind, confidence }, marks, token) =>
  kind === "span" &&
  (confidence?.[token] ?? 1) < 1 - MAYBE_MISSED &&
  !marks.some(({ start, end }) => start <= token && token < end);

/**
 * The tokens that pass `test`, as runs of neighbouring columns. Mixed directions may part a span.
 * @type {(line: Line, test: (token: number) => boolean) => number[][]}
 */
export function runsOf({ order }, test) {
  /** @type {number[][]} */
  const runs = [];
  order.forEach((token, column) => {
    if (!test(token)) return;
    if (column > 0 && runs.at(-1)?.at(-1) === order[column - 1]) runs.at(-1)?.push(token);
    else runs.push([token]);
  });
  return runs;
}

/**
 * The style that puts an element under a `run` of tokens. Lane -1 has the words.
 * @type {(line: Line, run: number[], lane: number) => Record<string, string>}
 */
export const placed = ({ order }, run, lane) => ({
  "grid-area": `${lane + 2} / ${order.indexOf(run[0]) + 2} / span 1 / span ${run.length}`,
});

/** @type {(mark: Mark, layer: MarkedLayer, style?: Record<string, string>) => HTMLElement} */
export function drawMark(mark, layer, style = {}) {
  const title = mark.confidence === undefined ? mark.label : `${mark.label} ${percent(mark.confidence)}`;
  const label = h(
    "span",
    { dir: "ltr" },
    h("bdi", {}, mark.label),
    h("small", {}, shownConfidence(mark, layer)),
  );
  return h(
    "div",
    {
      class: isDoubtful(mark) ? "mark doubtful" : "mark",
      title,
      style: { ...style, ...colourOf(layer.name, mark.label) },
    },
    label,
  );
}

/** @type {(line: Line, lane: number) => HTMLElement[]} */
function drawEvidence(line, lane) {
  const { evidence = [] } = line.lanes[lane].row.layer;
  return line.order.map((token) => {
    const score = evidence[token];
    return h("div", {
      class: "evidence",
      title: percent(score),
      "data-token": token,
      style: { ...placed(line, [token], lane), "--score": score },
    });
  });
}

/**
 * What lies behind a layer's marks: where it is unknown, and where the model may have missed a span.
 * @type {(line: Line, lane: number, unknown: Set<number>) => HTMLElement[]}
 */
function drawGaps(line, lane, unknown) {
  const { row } = line.lanes[lane];
  const marks = line.lanes.flatMap((other) => (other.row === row ? other.marks : []));
  const missed = runsOf(line, (token) => mayBeMissed(row.layer, marks, token)).map((run) => {
    const chance = percent(Math.max(...run.map((token) => 1 - (row.layer.confidence?.[token] ?? 1))));
    return h(
      "div",
      { class: "maybe", title: `The model gives a span here ${chance}`, style: placed(line, run, lane) },
      "?",
    );
  });
  const open = runsOf(line, (token) => unknown.has(token));
  return [
    ...open.map((run) => h("div", { class: "unknown", title: "Unknown", style: placed(line, run, lane) })),
    ...missed,
  ];
}

/** @type {(record: TextRecord, layout: Layout, line: Line, unknown: Map<Row, Set<number>>) => HTMLElement[]} */
export function drawLine({ tokens }, { levels }, line, unknown) {
  const words = line.order.map((token) =>
    h(
      "span",
      {
        class: "word",
        dir: levels[token] % 2 ? "rtl" : "ltr",
        "data-token": token,
        style: placed(line, [token], -1),
      },
      tokens[token],
    ),
  );
  const lanes = line.lanes.flatMap(({ row, marks, isFirst }, lane) => {
    const style = { "grid-row": lane + 2 };
    const name = h(
      "div",
      { class: `name ${row.role}`, title: row.title, "data-layer": row.index, style },
      isFirst && h("bdi", {}, row.title),
    );
    if (row.role === "evidence") return [name, ...drawEvidence(line, lane)];
    const pieces = marks.flatMap((mark) =>
      runsOf(line, (token) => mark.start <= token && token < mark.end).map((run) => {
        const piece = drawMark(mark, row.layer, placed(line, run, lane));
        piece.classList.add(row.role);
        drawnMarks.set(piece, { row, mark });
        return piece;
      }),
    );
    const track =
      row.role === "own" ? [h("div", { class: "track", style: placed(line, line.order, lane) })] : [];
    return [
      name,
      ...track,
      ...(isFirst ? drawGaps(line, lane, unknown.get(row) ?? new Set()) : []),
      ...pieces,
    ];
  });
  return [...words, ...lanes];
}
