// The project's status and guidelines, kept up to date. Asking for them also shows whether the server is there.

import { complain } from "./messages.js";
import { NoAnswer, call } from "./server.js";

/** @import {Kind, Label, Layer, Status} from "./types.js" */

/** Milliseconds between two looks at the server, and how long each may take. */
const WHILE_IDLE = 3000;
const WHILE_CHANGING = 1000;
const PATIENCE = 6000;

const events = new EventTarget();
/** What the status said of the layers when they were last fetched. */
let layersVersion = "";
/** Counts the edits to the guidelines, so that an answer from before one is not taken. */
let edits = 0;

export const project = {
  status: /** @type {Status} */ (/** @type {unknown} */ (undefined)),
  layers: /** @type {Layer[]} */ ([]),
};

/** @type {(event: "status" | "layers", listener: () => void, signal?: AbortSignal) => void} */
export const watch = (event, listener, signal) => events.addEventListener(event, listener, { signal });

/** @type {(layers: Layer[]) => void} */
function setLayers(layers) {
  if (JSON.stringify(layers) === JSON.stringify(project.layers)) return;
  project.layers = layers;
  events.dispatchEvent(new Event("layers"));
}

export async function refreshLayers() {
  const before = edits;
  const { layers } = await call("GET", "layers");
  if (edits === before) setLayers(layers);
}

export async function refresh() {
  /** @type {Status} */
  const status = await call("GET", "status", { patience: PATIENCE });
  const version = JSON.stringify([status.layers, status.guidelines_version]);
  if (version !== layersVersion) await refreshLayers();
  layersVersion = version;
  project.status = status;
  events.dispatchEvent(new Event("status"));
}

/**
 * Keeps refreshing, for as long as the page is open. It resolves at the first answer.
 * @type {() => Promise<void>}
 */
export function follow() {
  const look = async () => {
    let pause = WHILE_CHANGING;
    try {
      if (!document.hidden || !project.status) await refresh();
      if (project.status.training.state === "idle") pause = WHILE_IDLE;
    } catch (error) {
      if (!(error instanceof NoAnswer)) complain(error);
    }
    setTimeout(look, pause);
  };
  look();
  return new Promise((resolve) => events.addEventListener("status", () => resolve(), { once: true }));
}

/** @type {(route: string, body: object) => Promise<void>} */
async function edit(route, body) {
  const { layers } = await call("POST", route, { body });
  edits++;
  setLayers(layers);
}

/** @type {(layer: {name: string, kind: Kind, multi_label?: boolean, description?: string}) => Promise<void>} */
export const saveLayer = (layer) => edit("layers", layer);

/** @type {(label: {layer: string, name: string, description?: string, key?: string, hue?: number}) => Promise<void>} */
export const saveLabel = (label) => edit("labels", label);

/** @type {(a: string, b: string) => boolean} */
export const sameName = (a, b) => a.toLowerCase() === b.toLowerCase();

/** @type {(name: string) => Layer | undefined} */
export const layerNamed = (name) => project.layers.find((layer) => sameName(layer.name, name));

/** @type {(layer: string, name: string) => Label | undefined} */
const labelNamed = (layer, name) => layerNamed(layer)?.labels.find((label) => label.name === name);

/**
 * The style that gives an element a label's colour. One that the project lacks is grey.
 * @type {(layer: string, label: string) => Record<string, number>}
 */
export function colourOf(layer, label) {
  const hue = labelNamed(layer, label)?.hue;
  return { "--hue": hue ?? 0, "--colourful": hue === undefined ? 0 : 1 };
}
