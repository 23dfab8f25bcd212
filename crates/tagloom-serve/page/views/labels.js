// The project's layers and labels, with their descriptions, keys and colours.

import { button, fill, form, h, named } from "../dom.js";
import { act, busy, complain, once } from "../messages.js";
import { changeLog } from "../parts/changes.js";
import { chip } from "../parts/excerpt.js";
import { askForLayer, kindOf } from "../parts/new-layer.js";
import { renamingButtons } from "../parts/renaming.js";
import { project, refreshLayers, saveLabel, saveLayer, watch } from "../project.js";
import { count, digits } from "../words.js";

/** @import {Label, Layer, View} from "../types.js" */

/** Milliseconds without typing before a description is saved. */
const PAUSE = 500;
/** A longer list is shown only when somebody asks. */
const MOST_LABELS = 100;

/**
 * A field that saves itself.
 * @type {(name: string, value: string, save: (description: string) => Promise<void>) => HTMLElement}
 */
function description(name, value, save) {
  const box = h("textarea", {
    rows: 1,
    dir: "auto",
    value,
    placeholder: "Describe it for the annotators",
    "aria-label": `Description of ${name}`,
  });
  let timer = 0;
  const store = () => {
    clearTimeout(timer);
    const sent = box.value;
    if (sent !== value) busy(save(sent).then(() => void (value = sent), complain));
  };
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(store, PAUSE);
  });
  box.addEventListener("blur", store);
  return box;
}

/** @type {(texts: number, filter: Record<string, string>) => HTMLElement} */
const usage = (texts, filter) =>
  texts > 0
    ? h("a", { href: `#/browse?${new URLSearchParams(filter)}` }, count(texts, "text"))
    : h("span", { class: "faint" }, "unused");

/** @type {(layer: Layer, label: Label) => HTMLElement} */
function drawLabel(layer, label) {
  const which = { layer: layer.name, name: label.name };
  const sample = chip(layer.name, label.name);
  const key = h("input", {
    class: "key",
    maxlength: 1,
    value: label.key ?? "",
    "aria-label": `Key of ${label.name}`,
    "data-focus": `key ${layer.name} ${label.name}`,
  });
  key.addEventListener("focus", () => key.select());
  key.addEventListener("change", () =>
    act(() => saveLabel({ ...which, key: key.value }).finally(() => (key.value = label.key ?? ""))),
  );
  const hue = h("input", {
    class: "hue",
    type: "range",
    min: 0,
    max: 359,
    value: `${label.hue}`,
    "aria-label": `Colour of ${label.name}`,
  });
  hue.addEventListener("input", () => sample.style.setProperty("--hue", hue.value));
  hue.addEventListener("change", () => act(() => saveLabel({ ...which, hue: Number(hue.value) })));
  const about = description(label.name, label.description, (description) =>
    saveLabel({ ...which, description }),
  );
  return h(
    "li",
    {},
    h("div", {}, sample),
    key,
    hue,
    about,
    usage(label.texts, { layer: layer.name, label: label.name }),
    renamingButtons(layer, label),
  );
}

/** @type {(layer: Layer) => HTMLElement} */
function drawLayer(layer) {
  const { name, kind, labels } = layer;
  const list = h(
    "ul",
    { class: "labels" },
    labels.slice(0, MOST_LABELS).map((label) => drawLabel(layer, label)),
  );
  const showAll = button(`Show all ${digits(labels.length)}`, () => {
    list.append(...labels.slice(MOST_LABELS).map((label) => drawLabel(layer, label)));
    showAll.remove();
  });
  const add = once(
    async (/** @type {Record<string, string>} */ values, /** @type {HTMLFormElement} */ form) => {
      await saveLabel({ layer: name, name: values.name });
      form.reset();
    },
  );
  const input = h("input", {
    name: "name",
    required: true,
    dir: "auto",
    placeholder: "new label",
    "aria-label": `New label of ${name}`,
    "data-focus": `new ${name}`,
  });
  return h(
    "section",
    { class: "card stack" },
    h(
      "div",
      { class: "row spread" },
      h(
        "div",
        { class: "row" },
        h("h2", {}, named(name)),
        h("span", { class: "faint" }, kindOf(layer)),
        usage(layer.texts, { layer: name }),
      ),
      renamingButtons(layer),
    ),
    description(name, layer.description, (description) => saveLayer({ name, kind, description })),
    labels.length > 0 && list,
    form(add, { class: "row" }, input, h("button", {}, "Add"), labels.length > MOST_LABELS && showAll),
  );
}

/** @type {View} */
export async function labels(root, { signal }) {
  const layers = h("div", { class: "stack" });
  let shown = "";
  const draw = () => {
    // A description or a colour that was just saved is on show already, and drawing anew would disturb the typing.
    const now = JSON.stringify(project.layers, (key, value) =>
      key === "description" || key === "hue" ? undefined : value,
    );
    if (shown === now || (shown && document.activeElement?.matches("textarea"))) return;
    shown = now;
    fill(layers, project.layers.map(drawLayer));
  };
  const log = await changeLog(signal);
  await refreshLayers();
  const about = h(
    "p",
    { class: "faint" },
    "Annotators see the descriptions as guidelines. A label's key and colour are the same for everybody.",
  );
  fill(
    root,
    h(
      "div",
      { class: "stack" },
      h(
        "div",
        { class: "row spread" },
        about,
        button("New layer", () => askForLayer(), { class: "primary" }),
      ),
      layers,
      log,
    ),
  );
  watch("layers", draw, signal);
  watch("status", draw, signal);
  draw();
}
