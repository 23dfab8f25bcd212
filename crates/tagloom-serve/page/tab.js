// What this tab remembers over a reload. Other tabs may be other people, so they share none of it.

/**
 * A copy of what was saved. It is all there is of a value that the browser had no room for.
 * @type {Map<string, any>}
 */
const memory = new Map();
/** @type {Set<string>} */
const unsaved = new Set();

/** Each project has its own values. @type {(key: string) => string} */
const keyOf = (key) =>
  `${location.pathname.match(/\/projects\/([^/]+)/)?.[1].toLowerCase() ?? "default"} ${key}`;

/** @type {(key: string) => any} */
export const recall = (key) =>
  memory.has(key) ? memory.get(key) : (JSON.parse(sessionStorage.getItem(keyOf(key)) ?? "null") ?? undefined);

/** An undefined `value` is forgotten. @type {(key: string, value: unknown) => void} */
export function remember(key, value) {
  memory.set(key, value);
  unsaved.delete(key);
  sessionStorage.removeItem(keyOf(key));
  try {
    if (value !== undefined) sessionStorage.setItem(keyOf(key), JSON.stringify(value));
  } catch {
    unsaved.add(key);
  }
}

addEventListener("beforeunload", (event) => unsaved.size > 0 && event.preventDefault());

// A new tab starts with the name that was last typed in this browser, and from then on has its own.
sessionStorage.annotator ??= localStorage.annotator ?? "";
localStorage.client ??= Math.random().toString(36).slice(2);

/** @type {() => string} */
export const annotator = () => sessionStorage.annotator;

/** @type {(name: string) => void} */
export function setAnnotator(name) {
  sessionStorage.annotator = localStorage.annotator = name.trim();
}

/**
 * Tells apart the browsers of people who have given no name.
 * @type {() => string | undefined}
 */
export const client = () => (annotator() ? undefined : localStorage.client);
