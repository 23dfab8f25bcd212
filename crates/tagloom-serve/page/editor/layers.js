// A record's layers as lists of marks, and back.

import { sameName } from "../project.js";

/** @import {Kind, Mark, TextRecord} from "../types.js" */

/**
 * @typedef {object} MarkedLayer
 * @property {string} name
 * @property {Kind} kind
 * @property {Mark[]} marks A class covers all tokens.
 * @property {boolean} isSet Whether it may have any number of classes.
 * @property {number[]} unknown The tokens of which nobody has said what they are.
 * @property {boolean} isSaved Whether saving stores it as it is shown. If not, it stays as the record has it.
 * @property {number[]} [confidence] For each token, the model's in its tag.
 * @property {{label: string, probability: number}[]} [likeliest] For a set, the classes that the model thinks likeliest.
 * @property {number[]} [evidence] For each token, how far it speaks for the class.
 */

/**
 * Reads a layer's member in any letter case, and never an inherited one, since a layer may be called
 * `constructor`.
 * @type {<T>(members: Record<string, T> | undefined, name: string) => T | undefined}
 */
const member = (members, name) => Object.entries(members ?? {}).find(([key]) => sameName(key, name))?.[1];

/** @type {(record: TextRecord) => number[]} */
export const allTokens = (record) => [...record.tokens.keys()];

/** @type {(record: TextRecord, name: string) => Pick<MarkedLayer, "marks" | "isSet" | "unknown" | "evidence" | "likeliest">} */
function classesOf(record, name) {
  const given = member(record.labels, name);
  if (given === undefined || given === null) return { marks: [], isSet: false, unknown: allTokens(record) };
  const confidence = member(record.confidence, name);
  const scores = Object.entries(member(record.evidence, name) ?? {});
  const isSet = typeof given === "object";
  const chosen = !isSet
    ? [given]
    : Array.isArray(given)
      ? given
      : Object.keys(given).filter((key) => given[key]);
  const marks = chosen.map((label) => ({
    start: 0,
    end: record.tokens.length,
    label,
    confidence: isSet ? member(confidence, label) : confidence,
  }));
  // The neutral class has no evidence of its own, so that of the only other class is shown.
  const shown = scores.filter(([label]) => chosen.includes(label) || scores.length === 1);
  const evidence = shown.length
    ? record.tokens.map((_, token) => Math.max(...shown.map(([, of]) => of[token])))
    : undefined;
  return { marks, isSet, unknown: [], evidence, likeliest: isSet ? member(record.n_best, name) : undefined };
}

/** @type {(record: TextRecord, layer: {name: string, kind: Kind, multi_label?: boolean}) => MarkedLayer} */
export function layerOf(record, { name, kind, multi_label = false }) {
  const base = { name, kind, isSaved: false };
  if (kind === "sentence") {
    const classes = classesOf(record, name);
    return { ...base, ...classes, isSet: classes.isSet || multi_label };
  }
  const tags = member(record.tags, name) ?? [];
  const confidence = member(record.confidence, name);
  const ofTags = () =>
    tags.flatMap((label, start) =>
      label === null ? [] : [{ start, end: start + 1, label, confidence: confidence?.[start] }],
    );
  const marks = kind === "span" ? (member(record.spans, name) ?? []) : ofTags();
  return {
    ...base,
    marks,
    isSet: false,
    unknown: allTokens(record).filter((token) => (tags[token] ?? null) === null),
    confidence,
  };
}

/** All layers that `record` itself has. @type {(record: TextRecord) => MarkedLayer[]} */
export const layersOf = (record) => [
  ...Object.keys(record.tags ?? {}).map((name) =>
    layerOf(record, { name, kind: member(record.spans, name) ? "span" : "tag" }),
  ),
  ...Object.keys(record.labels ?? {}).map((name) => layerOf(record, { name, kind: "sentence" })),
];

/** @type {(layer: MarkedLayer, record: TextRecord) => boolean} */
export const isUnknown = (layer, record) => layer.unknown.length === record.tokens.length;

/**
 * `record` with the labels of `other`, which has the same tokens.
 * @type {(record: TextRecord, other?: TextRecord) => TextRecord}
 */
export const withLabelsOf = (record, other) => ({
  ...record,
  tags: other?.tags,
  spans: other?.spans,
  labels: other?.labels,
});

/**
 * `record` with those of the `layers` that are saved.
 * @type {(record: TextRecord, layers: MarkedLayer[]) => TextRecord}
 */
export function recordOf(record, layers) {
  const saved = layers.filter((layer) => layer.isSaved);
  /** @type {<T>(members?: Record<string, T>) => [string, T][]} */
  const others = (members) =>
    Object.entries(members ?? {}).filter(([name]) => !saved.some((layer) => sameName(layer.name, name)));
  const [tags, spans, labels] = [others(record.tags), others(record.spans), others(record.labels)];
  for (const layer of saved) {
    const { name, kind, marks, isSet } = layer;
    const isKnown = !isUnknown(layer, record);
    if (kind === "sentence") {
      labels.push([name, isSet && isKnown ? marks.map(({ label }) => label) : (marks[0]?.label ?? null)]);
    } else if (kind === "span" && isKnown) {
      spans.push([name, marks]);
    } else {
      /** @type {(string | null)[]} */
      const all = record.tokens.map(() => null);
      for (const { start, label } of marks) all[start] = label;
      tags.push([name, all]);
    }
  }
  return {
    ...record,
    confidence: undefined,
    evidence: undefined,
    n_best: undefined,
    tags: Object.fromEntries(tags),
    spans: Object.fromEntries(spans),
    labels: Object.fromEntries(labels),
  };
}

/** The same for two marks that say the same. @type {(mark: Mark) => string} */
export const keyOf = ({ start, end, label }) => `${start} ${end} ${label}`;

/**
 * The words of some tokens, as the text spells them.
 * @type {(record: TextRecord, range: {start: number, end: number}) => string}
 */
export function wordsOf({ tokens, offsets }, { start, end }) {
  const touches = (/** @type {number} */ token) =>
    token === start || (offsets && offsets[token - 1][1] === offsets[token][0]);
  return tokens
    .slice(start, end)
    .map((word, index) => (touches(start + index) ? word : ` ${word}`))
    .join("");
}
