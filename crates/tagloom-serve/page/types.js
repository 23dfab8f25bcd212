// What the server sends. `openapi.json` describes each member.

/** @typedef {"span" | "tag" | "sentence"} Kind */
/** @typedef {"waiting" | "skipped" | "annotated" | "disputed" | "decided"} State */
/** @typedef {[number, number]} Interval */

/** @typedef {{start: number, end: number, label: string, confidence?: number}} Mark A label on the tokens start..end. */

/**
 * @typedef {object} TextRecord A line of tagloom's JSON Lines.
 * @property {string[]} tokens
 * @property {string} [text]
 * @property {[number, number][]} [offsets]
 * @property {Record<string, (string | null)[]>} [tags]
 * @property {Record<string, Mark[]>} [spans]
 * @property {Record<string, string | string[] | Record<string, boolean | null> | null>} [labels]
 * @property {Record<string, any>} [confidence]
 * @property {Record<string, Record<string, number[]>>} [evidence]
 * @property {Record<string, {label: string, probability: number}[]>} [n_best]
 */

/** @typedef {{name: string, description: string, key: string | null, hue: number, texts: number}} Label */
/** @typedef {{name: string, kind: Kind, multi_label: boolean, description: string, texts: number, labels: Label[]}} Layer */

/** @typedef {{precision: number, recall: number, f1: number, f1_interval: Interval | null, support: number}} Scores */
/** @typedef {Scores & {inherited?: object, by_label?: Record<string, Scores>}} LayerScores */
/** @typedef {{method: string, sentences: number, layers: Record<string, LayerScores>}} Quality */
/** @typedef {{state: "learning" | "assessing" | "idle", error: string | null, warnings: string[]}} Training */

/**
 * @typedef {object} Status
 * @property {string} project
 * @property {string[]} projects
 * @property {boolean} learns
 * @property {string | null} model_version
 * @property {object} layers
 * @property {string} guidelines_version
 * @property {Quality | null} quality
 * @property {Training} training
 * @property {string[]} unserved
 * @property {{annotations: number, shared: number, pool: number, waiting: number}} [counts]
 */

/**
 * @typedef {object} Excerpt Its positions count code points.
 * @property {string} text
 * @property {[boolean, boolean]} is_cut
 * @property {Interval | null} found
 * @property {(Mark & {layer: string})[]} marks
 * @property {[string, string][]} classes
 */

/** @typedef {{id: string, state: State, annotators: string[], excerpt: Excerpt, doubt?: number | null}} Listed */

/** @typedef {{id: string, annotator: string, source: string, record: TextRecord}} AnyVersion */
/** @typedef {AnyVersion & {ground_truth: boolean, shared: boolean, time: number | null}} Version */
/** @typedef {AnyVersion & {number: number, replaced_at: string}} EarlierVersion */

/**
 * @typedef {object} Text
 * @property {string} id
 * @property {State} state
 * @property {TextRecord} record What its annotations amount to, or without any the model's suggestions.
 * @property {Version[]} versions
 * @property {EarlierVersion[]} history
 * @property {TextRecord | null} prediction
 * @property {{doubt: number, record: TextRecord} | null} audit
 */

/** @typedef {{name: string, texts: number, tokens: number, decisions: number, last: number | null}} Work */
/** @typedef {{records: number, f1: number, f1_interval: Interval}} Point */
/** @typedef {{points: Point[], gain: number, gain_interval: Interval, verdict: "rising" | "flat" | "unclear"}} LayerCurve */

/** @typedef {{path: string[], query: URLSearchParams, signal: AbortSignal}} Route `signal` aborts when the view is left. */
/** @typedef {(root: HTMLElement, route: Route) => void | Promise<void>} View */

export {};
