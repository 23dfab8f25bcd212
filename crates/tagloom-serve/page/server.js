// Calls the server, and knows whether it answers.

import { sentences } from "./words.js";

/** Milliseconds after which a server that has not answered is taken to hang. */
const PATIENCE = 15_000;

/** The request may or may not have arrived. */
export class NoAnswer extends Error {
  constructor() {
    super("The server did not answer. Your edits are still here; try again once it is back.");
  }
}

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(sentences(message));
    this.status = status;
  }
}

/** Sends `change` whenever `isUp` does. */
export const connection = Object.assign(new EventTarget(), { isUp: true });

/** @type {(isUp: boolean) => void} */
function report(isUp) {
  if (connection.isUp === isUp) return;
  connection.isUp = isUp;
  connection.dispatchEvent(new Event("change"));
}

/** @typedef {{body?: object, query?: Record<string, string | number | undefined>, patience?: number, signal?: AbortSignal}} Options */

/**
 * @template T
 * @param {string} method
 * @param {string} route
 * @param {Options} options A `patience` of 0 is for work that may take long.
 * @param {(response: Response) => Promise<T>} read
 */
async function request(method, route, { body, query = {}, patience = PATIENCE, signal }, read) {
  // The page's own address may have a password in it, which fetch refuses.
  const address = new URL(`${location.origin}${location.pathname}v1/${route}`);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) address.searchParams.set(name, `${value}`);
  }
  const signals = [signal, patience && AbortSignal.timeout(patience)].flatMap((one) => (one ? [one] : []));
  try {
    const sent = body instanceof Blob ? body : body && JSON.stringify(body);
    const response = await fetch(address, { method, body: sent, signal: AbortSignal.any(signals) });
    // If an error is not the server's JSON, it is a proxy's, which cannot reach the server either.
    if (!response.ok) throw new Refusal(response.status, (await response.json()).error.message);
    const answer = await read(response);
    report(true);
    return answer;
  } catch (error) {
    signal?.throwIfAborted();
    report(error instanceof Refusal);
    throw error instanceof Refusal ? error : new NoAnswer();
  }
}

/** @type {(method: string, route: string, options?: Options) => Promise<any>} */
export const call = (method, route, options = {}) =>
  request(method, route, options, (response) => response.json());

/**
 * Reads from the server. If that does not answer, it waits until it is back.
 * @type {(route: string, options?: Options) => Promise<any>}
 */
export async function get(route, options = {}) {
  for (;;) {
    try {
      return await call("GET", route, options);
    } catch (error) {
      if (!(error instanceof NoAnswer)) throw error;
      await new Promise((resolve) => connection.addEventListener("change", resolve, { once: true }));
    }
  }
}

/**
 * Has the browser save a file, and returns its name and its warnings.
 * @type {(route: string, query?: Options["query"]) => Promise<{name: string, warnings: string[]}>}
 */
export const download = (route, query) =>
  request("GET", `downloads/${route}`, { query, patience: 0 }, async (response) => {
    const name = response.headers.get("content-disposition")?.split('"')[1] ?? route;
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    return {
      name,
      warnings: JSON.parse(decodeURIComponent(response.headers.get("tagloom-warnings") ?? "[]")),
    };
  });
