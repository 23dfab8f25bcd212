// A text with its layers. However long it is, only the lines near the window are drawn.

import { fill, h, named } from "../dom.js";
import { percent } from "../words.js";
import { Layout } from "./layout.js";
import { MAYBE_MISSED, drawLine, drawMark, drawnMarks, placed, runsOf } from "./line.js";

/** @import {Mark, TextRecord} from "../types.js" */
/** @import {MarkedLayer} from "./layers.js" */
/** @import {Row} from "./layout.js" */
/** @typedef {{layer: number, start: number, end: number, span?: Mark, picked?: Mark}} Cursor The `span` is the one that an edit means. */

/** A text of up to so many lines is drawn whole. */
const FEW_LINES = 20;

/**
 * How far a point is from a range, along one axis.
 * @type {(point: number, low: number, high: number) => number}
 */
const distance = (point, low, high) => Math.max(low - point, point - high, 0);

/** @type {<T>(items: Iterable<T>, cost: (item: T) => number) => T | undefined} */
const nearest = (items, cost) =>
  [...items].map((item) => ({ item, cost: cost(item) })).sort((a, b) => a.cost - b.cost)[0]?.item;

/** The rows of a `layer` itself. @type {(layer: MarkedLayer, index: number) => Row[]} */
export function rowsOf(layer, index) {
  /** @type {Row} */
  const own = { title: layer.name, layer, index, role: "own" };
  return layer.evidence ? [own, { ...own, title: "evidence", role: "evidence" }] : [own];
}

export class Grid {
  #classes = h("div", { class: "classes" });
  #lines = h("div", { class: "lines" });
  element = h("div", { class: "grid" }, this.#classes, this.#lines);
  /** Those that are drawn along the lines. @type {Row[]} */
  #rows = [];
  /** @type {Map<Row, Set<number>>} */
  #unknown = new Map();
  /** @type {Cursor | undefined} */
  #cursor;
  /** The indices of the lines that are drawn. @type {Set<number>} */
  #drawn = new Set();
  #width = 0;
  #inView = new IntersectionObserver((entries) => entries.forEach((entry) => this.#follow(entry)), {
    rootMargin: "100% 0px",
  });

  /** @param {TextRecord} record @param {AbortSignal} signal Aborts when it is no longer shown. */
  constructor(record, signal) {
    this.record = record;
    this.layout = new Layout(record);
    const resized = new ResizeObserver(() => {
      // Arranging changes the height, which must not happen while the observer is being told.
      if (this.#lines.clientWidth !== this.#width) requestAnimationFrame(() => this.#arrange());
    });
    resized.observe(this.#lines);
    signal.addEventListener("abort", () =>
      [resized, this.#inView].forEach((observer) => observer.disconnect()),
    );
  }

  /** @param {Row[]} rows */
  show(rows) {
    const isClass = (/** @type {Row} */ row) => row.layer.kind === "sentence" && row.role !== "evidence";
    this.#rows = rows.filter((row) => !isClass(row));
    this.#unknown = new Map(this.#rows.map((row) => [row, new Set(row.layer.unknown)]));
    fill(this.#classes, rows.filter(isClass).map(drawClasses));
    this.#arrange();
  }

  #arrange() {
    this.#width = this.#lines.clientWidth;
    if (this.#width === 0) return;
    this.layout.arrange(this.#rows, this.#width);
    this.#inView.disconnect();
    const nodes = this.layout.lines.map(({ lanes, isRightToLeft }, index) =>
      h("div", {
        class: "line",
        dir: isRightToLeft ? "rtl" : "ltr",
        "data-line": index,
        style: { "--lanes": lanes.length },
      }),
    );
    fill(this.#lines, nodes);
    // The observer is told only after the next paint, and the lines must not flicker until then.
    const before = [...this.#drawn];
    this.#drawn.clear();
    const isShort = nodes.length <= FEW_LINES;
    const first = isShort || before.length === 0 ? [...nodes.keys()].slice(0, FEW_LINES) : before;
    for (const index of first) if (index < nodes.length) this.#draw(index);
    if (!isShort) for (const node of nodes) this.#inView.observe(node);
  }

  /** @param {number} index */
  #node(index) {
    return /** @type {HTMLElement} */ (this.#lines.children[index]);
  }

  /** @param {IntersectionObserverEntry} entry */
  #follow({ target, isIntersecting }) {
    const index = Number(target.getAttribute("data-line"));
    if (target !== this.#node(index)) return;
    if (isIntersecting) this.#draw(index);
    else if (this.#drawn.delete(index)) fill(target);
  }

  /** @param {number} index */
  #draw(index) {
    if (this.#drawn.has(index)) return;
    const { lines, widths, namesWidth } = this.layout;
    const columns = [namesWidth, ...lines[index].order.map((token) => widths[token])];
    this.#node(index).style.gridTemplateColumns = columns.map((width) => `${width}px`).join(" ");
    fill(this.#node(index), drawLine(this.record, this.layout, lines[index], this.#unknown));
    this.#drawn.add(index);
    this.#paint(index);
  }

  /** @param {Cursor} cursor */
  select(cursor) {
    this.#cursor = cursor;
    for (const node of this.#classes.children)
      node.classList.toggle("active", node.matches(`.own[data-layer="${cursor.layer}"]`));
    this.#drawn.forEach((index) => this.#paint(index));
  }

  /** Shows the cursor on one line. @param {number} index */
  #paint(index) {
    if (!this.#cursor) return;
    const { layer, start, end, span, picked } = this.#cursor;
    const [node, line] = [this.#node(index), this.layout.lines[index]];
    const lane = line.lanes.findIndex(({ row }) => row.index === layer && row.role === "own");
    const isSelected = (/** @type {number} */ token) => lane >= 0 && start <= token && token < end;
    node.querySelectorAll(".selection, .handle").forEach((old) => old.remove());
    for (const child of /** @type {HTMLCollectionOf<HTMLElement>} */ (node.children)) {
      if (child.matches(".word")) child.classList.toggle("selected", isSelected(Number(child.dataset.token)));
      if (child.matches(".name.own")) child.classList.toggle("active", child.dataset.layer === `${layer}`);
    }
    const spanLane = span
      ? line.lanes.findIndex(({ marks, row }) => row.role === "own" && marks.includes(span))
      : -1;
    const at = (/** @type {number[]} */ run) => placed(line, run, spanLane >= 0 ? spanLane : lane);
    const ringed = span
      ? runsOf(line, (token) => lane >= 0 && span.start <= token && token < span.end)
      : runsOf(line, isSelected);
    node.append(...ringed.map((run) => h("div", { class: "selection", style: at(run) })));
    for (const [edge, token] of /** @type {const} */ ([
      ["start", start],
      ["end", end - 1],
    ])) {
      if (!picked || lane < 0 || token < line.start || line.end <= token) continue;
      const side = (edge === "start") === (this.layout.levels[token] % 2 === 0) ? "left" : "right";
      node.append(h("div", { class: `handle ${side}`, "data-edge": edge, style: at([token]) }));
    }
  }

  /**
   * The token nearest to a point of the window, and the layer there if it is in a lane.
   * @param {number} x
   * @param {number} y
   */
  locate(x, y) {
    const across = (/** @type {Element} */ node) => {
      const { left, right } = node.getBoundingClientRect();
      return distance(x, left, right);
    };
    const down = (/** @type {Element} */ node) => {
      const { top, bottom } = node.getBoundingClientRect();
      return distance(y, top, bottom);
    };
    const line = nearest(
      [...this.#drawn].map((index) => this.#node(index)),
      down,
    );
    const word = nearest(line?.querySelectorAll(".word") ?? [], across);
    const name = [...(line?.querySelectorAll(".name") ?? [])].find((node) => down(node) === 0);
    return {
      token: Number(word?.getAttribute("data-token") ?? 0),
      layer: name && Number(name.getAttribute("data-layer")),
    };
  }

  /** Scrolls to a token. @param {number} token */
  reveal(token) {
    const index = this.layout.lines.findIndex(({ end }) => token < end);
    if (index < 0) return;
    this.#draw(index);
    this.#node(index).scrollIntoView({ block: "nearest" });
  }
}

/** A layer of classes, which stands above the text. @type {(row: Row) => HTMLElement} */
function drawClasses(row) {
  const marks = row.layer.marks.map((mark) => {
    const node = drawMark(mark, row.layer);
    node.classList.add(row.role);
    drawnMarks.set(node, { row, mark });
    return node;
  });
  const isMissed = (/** @type {{label: string, probability: number}} */ { label, probability }) =>
    probability > MAYBE_MISSED && !row.layer.marks.some((mark) => mark.label === label);
  const missed = row.layer.likeliest
    ?.filter(isMissed)
    .map(({ label, probability }) => h("div", { class: "maybe" }, named(label), `? ${percent(probability)}`));
  const none = h("span", { class: "faint" }, row.layer.unknown.length ? "unknown" : "none");
  return h(
    "div",
    { class: row.role, "data-layer": row.index },
    h("bdi", { class: "name" }, row.title),
    marks.length ? marks : none,
    missed,
  );
}
