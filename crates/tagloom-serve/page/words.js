// How numbers, times and names are put.

/** @import {AnyVersion, Interval} from "./types.js" */

/** @type {(share: number) => string} */
export const percent = (share) => `${Math.round(100 * share)}%`;

/** @type {(interval: Interval | null) => string} */
export const between = (interval) =>
  interval ? `${Math.round(100 * interval[0])}–${percent(interval[1])}` : "";

/** @type {(number: number) => string} */
export const digits = (number) => number.toLocaleString("en");

/** @type {(number: number, one: string, several?: string) => string} */
export const count = (number, one, several = `${one}s`) =>
  `${digits(number)} ${number === 1 ? one : several}`;

/** @type {(time: number | string | null) => string} */
export const when = (time) =>
  time === null ? "" : new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/**
 * In quotes, and kept from changing the direction of what follows.
 * @type {(name: string) => string}
 */
export const quoted = (name) => `“\u2068${name}\u2069”`;

/** @type {(annotator: string) => string} */
export const who = (annotator) => annotator || "unnamed";

/** @type {(version: AnyVersion) => string} */
export function author({ source, annotator }) {
  if (source === "import") return "import";
  return source === "review" ? `decision by ${who(annotator)}` : who(annotator);
}

/** The server's cause and fix, as sentences. @type {(message: string) => string} */
export function sentences(message) {
  // A message may start with a file's name, whose letter case must stay.
  const sentence = (/** @type {string} */ part) =>
    `${part.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase())}.`;
  return message.split("\nhelp: ").map(sentence).join(" ");
}
