// One sentence that is being corrected: its labels, and the cursor in them.

import { draw, layerOf } from "./sentence.js";

export class Editor {
  /** @param {any} record Of tagloom's JSON. @param {string} id Its id in the pool. */
  constructor(record, id) {
    this.record = record;
    this.id = id;
    /** The index of the active layer. */
    this.row = 0;
    /** The selection runs from the token `anchor`, where it began, to the token `head`, which the keys move. */
    this.anchor = 0;
    this.head = 0;
    /** @type {import("./sentence.js").Layer[]} */
    this.layers = [];
  }

  /** Adds the layers that the editor lacks. @param {Map<string, {kind: "span" | "tag" | "sentence"}>} layers */
  addLayers(layers) {
    for (const [name, { kind }] of layers) {
      if (!this.layers.some((layer) => layer.name === name)) this.layers.push(layerOf(this.record, name, kind));
    }
  }

  /** @returns {import("./sentence.js").Layer | undefined} */
  get layer() {
    return this.layers[this.row];
  }

  /** The selected tokens. @returns {{start: number, end: number}} */
  get range() {
    if (this.layer?.kind === "sentence") return { start: 0, end: this.record.tokens.length };
    return { start: Math.min(this.anchor, this.head), end: Math.max(this.anchor, this.head) + 1 };
  }

  /** @param {number} token @param {boolean} extending */
  moveTo(token, extending) {
    this.head = Math.max(0, Math.min(this.record.tokens.length - 1, token));
    if (!extending) this.anchor = this.head;
  }

  /** @param {number} row */
  chooseLayer(row) {
    this.row = Math.max(0, Math.min(this.layers.length - 1, row));
  }

  /** Removes the active layer's labels that overlap the selection. */
  clear() {
    const { start, end } = this.range;
    if (!this.layer) return;
    this.layer.marks = this.layer.marks.filter((mark) => mark.end <= start || end <= mark.start);
    delete this.layer.evidence;
  }

  /**
   * Labels the selection. A cursor inside a span relabels that span, and a class that is in a set already leaves it.
   * @param {string} label
   * @param {boolean} overlapping Adds a span or a class on top of the existing ones, in place of replacing them.
   */
  label(label, overlapping) {
    if (!this.layer) return;
    const isSpan = this.layer.kind === "span";
    const isAround = (mark) => this.anchor === this.head && mark.start <= this.head && this.head < mark.end;
    const around = this.layer.marks.findLast((mark) => isSpan && !overlapping && isAround(mark));
    if (around) {
      Object.assign(around, { label, confidence: undefined });
      return;
    }
    const others = this.layer.marks.filter((mark) => mark.label !== label);
    if (this.layer.isSet && others.length < this.layer.marks.length) {
      this.layer.marks = others;
      return;
    }
    if (this.layer.kind === "sentence" && overlapping) Object.assign(this.layer, { isSet: true, marks: others });
    if (!(isSpan && overlapping) && !this.layer.isSet) this.clear();
    const { start, end } = this.range;
    const size = this.layer.kind === "tag" ? 1 : end - start;
    for (let token = start; token < end; token += size) this.layer.marks.push({ start: token, end: token + size, label });
  }

  /** @returns {HTMLElement} */
  draw() {
    return draw(this.record.tokens, this.layers, { layer: this.row, ...this.range });
  }

  /** The record with the labels that are shown. A tag or class that was cleared is unknown. @returns {object} */
  annotated() {
    const byLayer = (kind, value) =>
      Object.fromEntries(this.layers.filter((layer) => layer.kind === kind).map((layer) => [layer.name, value(layer.marks, layer)]));
    const tags = (marks) => {
      const all = this.record.tokens.map(() => null);
      marks.forEach(({ start, label }) => (all[start] = label));
      return all;
    };
    const inputs = Object.entries(this.record.tags ?? {}).filter(([name]) => !this.layers.some((layer) => layer.name === name));
    return {
      ...this.record,
      // Ids in the pool come from the user's files and may clash, so the server assigns the annotation's id.
      id: undefined,
      source_id: this.record.id,
      tags: { ...Object.fromEntries(inputs), ...byLayer("tag", tags) },
      spans: byLayer("span", (marks) => marks.map(({ start, end, label }) => ({ start, end, label }))),
      labels: byLayer("sentence", (marks, { isSet }) => (isSet ? marks.map(({ label }) => label) : (marks[0]?.label ?? null))),
    };
  }
}
