// Asks for a new layer.

import { field, h, select } from "../dom.js";
import { layerNamed, saveLayer } from "../project.js";
import { ask } from "./dialog.js";

/** @import {Kind, Layer} from "../types.js" */

const KINDS = [
  ["span", "Spans: runs of words, such as names"],
  ["tag", "Tags: one for each word, such as its part of speech"],
  ["sentence", "One class for the whole text"],
  ["set", "Any number of classes for the whole text"],
];

/** @type {(layer: Layer) => string} */
export const kindOf = ({ kind, multi_label }) =>
  ({
    span: "spans",
    tag: "a tag for each word",
    sentence: multi_label ? "any number of classes" : "one class",
  })[kind];

/** @type {(made?: (layer: Layer | undefined) => void) => HTMLDialogElement} */
export function askForLayer(made) {
  const name = field(
    "Name",
    h("input", { name: "name", required: true, dir: "auto", placeholder: "such as ner" }),
  );
  return ask(
    "New layer",
    [name, field("It has", select(KINDS, { name: "kind" }))],
    "Add the layer",
    async (values) => {
      const isSet = values.kind === "set";
      await saveLayer({
        name: values.name,
        kind: /** @type {Kind} */ (isSet ? "sentence" : values.kind),
        multi_label: isSet,
      });
      made?.(layerNamed(values.name.trim().normalize()));
    },
  ).dialog;
}
