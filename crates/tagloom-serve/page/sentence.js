// Draws a record: a column for each token, and a row for each layer. Users' text only ever becomes text nodes.

/** @typedef {{start: number, end: number, label: string, confidence?: number}} Mark A label on the tokens start..end. */
/** @typedef {{name: string, kind: "span" | "tag" | "sentence", marks: Mark[], isSet?: boolean, evidence?: number[]}} Layer */

const LOW_CONFIDENCE = 0.6;

/** @type {(tag: string, className?: string, ...children: (Node | string)[]) => HTMLElement} */
export function element(tag, className = "", ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/** @type {(share: number) => string} */
export const percent = (share) => `${Math.round(100 * share)}%`;

/**
 * Reads a member but ignores inherited ones, since a layer may be called `constructor`.
 * @type {(object: object | undefined, key: string) => any}
 */
const member = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);

/** What a record of tagloom's JSON has in a layer. @type {(record: any, name: string, kind: Layer["kind"]) => Layer} */
export function layerOf(record, name, kind) {
  const confidence = member(record.confidence, name);
  if (kind === "span") return { name, kind, marks: member(record.spans, name) ?? [] };
  if (kind === "tag") {
    const mark = (label, start) => ({ start, end: start + 1, label, confidence: confidence?.[start] });
    return { name, kind, marks: (member(record.tags, name) ?? []).map(mark).filter(({ label }) => label !== null) };
  }
  const label = member(record.labels, name);
  if (label === undefined) return { name, kind, marks: [] };
  const scores = member(record.evidence, name) ?? {};
  if (typeof label === "object") {
    const chosen = Array.isArray(label) ? label : Object.keys(label).filter((key) => label[key]);
    const mark = (label) => ({ start: 0, end: record.tokens.length, label, confidence: member(confidence, label) });
    const evidence = record.tokens.map((_, token) => Math.max(0, ...Object.values(scores).map((of) => of[token])));
    return { name, kind, isSet: true, marks: chosen.map(mark), evidence };
  }
  const evidence = member(scores, label) ?? (Object.keys(scores).length === 1 ? Object.values(scores)[0] : undefined);
  return { name, kind, marks: [{ start: 0, end: record.tokens.length, label, confidence }], evidence };
}

/** Distributes marks over rows so that none overlap within a row. @type {(marks: Mark[]) => Mark[][]} */
function lanes(marks) {
  const rows = [[]];
  for (const mark of marks.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    const free = rows.find((row) => (row.at(-1)?.end ?? 0) <= mark.start);
    if (free) free.push(mark);
    else rows.push([mark]);
  }
  return rows;
}

/** @type {(cells: HTMLElement[], mark: Mark) => void} */
function paint(cells, { start, end, label, confidence }) {
  const isDoubtful = confidence < LOW_CONFIDENCE;
  for (const cell of cells.slice(start, end)) {
    cell.classList.add("marked");
    cell.classList.toggle("doubtful", isDoubtful);
    cell.title = confidence === undefined ? label : `${label} ${percent(confidence)}`;
  }
  cells[start]?.classList.add("first");
  cells[end - 1]?.classList.add("last");
  cells[start]?.append(label, confidence === undefined ? "" : element("small", "", percent(confidence)));
}

/**
 * Each cell's `dataset` has its `token` and `layer`.
 * @type {(tokens: string[], layers: Layer[], cursor?: {layer: number, start: number, end: number}) => HTMLElement}
 */
export function draw(tokens, layers, cursor) {
  const isSelected = (token) => cursor !== undefined && cursor.start <= token && token < cursor.end;
  const names = element("div", "names", element("div", "word"));
  const columns = tokens.map((word, token) => {
    const column = element("div", "token", element("div", isSelected(token) ? "word selected" : "word", word));
    column.dataset.token = token;
    return column;
  });
  const addRow = (name, layer) => {
    const cell = (parent) => {
      const node = parent.appendChild(element("div", "cell"));
      node.dataset.layer = layer;
      node.style.setProperty("--hue", 240 + 137 * layer);
      return node;
    };
    cell(names).append(element("span", cursor?.layer === layer ? "active" : "", name));
    return columns.map(cell);
  };
  layers.forEach(({ name, marks, evidence }, layer) => {
    lanes(marks).forEach((lane, depth) => {
      const cells = addRow(depth === 0 ? name : "", layer);
      lane.forEach((mark) => paint(cells, mark));
      cells.forEach((cell, token) => cell.classList.toggle("selected", cursor?.layer === layer && isSelected(token)));
    });
    if (!evidence) return;
    addRow("evidence", layer).forEach((cell, token) => {
      cell.classList.add("evidence");
      cell.style.setProperty("--score", evidence[token]);
      cell.title = percent(evidence[token]);
      cell.append(evidence[token] >= 0.5 ? percent(evidence[token]) : "");
    });
  });
  const flow = element("div", "tokens");
  columns.forEach((column) => flow.append(column));
  const sentence = element("div", "sentence", names, flow);
  sentence.dir = /^\P{L}*[\p{Script=Arabic}\p{Script=Hebrew}]/u.test(tokens.slice(0, 20).join("")) ? "rtl" : "ltr";
  return sentence;
}
