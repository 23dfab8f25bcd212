// Connects the page to the server.

import { Editor } from "./editor.js";
import { draw, element, layerOf, percent } from "./sentence.js";

const MAX_LINES_SHOWN = 200;
const $ = (id) => document.getElementById(id);

/** The project's layers, with those added here. Labels keep their order, so that their keys do not move. */
const layers = new Map();
/** @type {Editor | undefined} */
let editor;
/** @type {Editor[]} The sentences that were accepted or skipped, for going back. */
const finished = [];
let isBusy = false;
let refreshTimer;

/** @type {(method: string, route: string, body?: object) => Promise<any>} */
async function call(method, route, body) {
  // The address may have a password in it, which fetch refuses.
  const address = location.origin + location.pathname + route;
  const response = await fetch(address, { method, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error("The server does not answer. Nothing here is lost; try again once it is back.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}

/**
 * Runs one action at a time and shows its error. Others are dropped meanwhile, so a held key cannot accept unseen sentences.
 * @type {(action: () => Promise<void>) => Promise<void>}
 */
async function act(action) {
  if (isBusy) return;
  isBusy = true;
  document.body.ariaBusy = "true";
  try {
    await action();
    $("error").hidden = true;
  } catch (error) {
    Object.assign($("error"), { textContent: error.message, hidden: false });
  }
  isBusy = false;
  document.body.ariaBusy = "false";
}

/** @type {(name: string, kind: string, labels: string[]) => void} */
function rememberLayer(name, kind, labels) {
  layers.set(name, { kind, labels: [...new Set([...(layers.get(name)?.labels ?? []), ...labels])] });
}

/** @type {(status: any) => void} */
function showProgress({ counts, training }) {
  Object.assign($("bar"), { max: Math.max(1, counts.pool), value: counts.pool - counts.waiting });
  const shared = counts.shared ? ` and ${counts.shared} shared` : "";
  $("counts").textContent = `${counts.annotations} annotated${shared}; ${counts.waiting} of ${counts.pool} texts waiting.`;
  const states = { learning: "Learning the last changes…", assessing: "Up to date. Estimating its quality…", idle: "Up to date." };
  $("training").textContent = training.error ? `The last training failed: ${training.error}` : states[training.state];
}

/** @type {(status: any) => void} */
function showQuality({ quality, training, unserved }) {
  const row = (name, ...cells) => element("tr", "", element("th", "", name), ...cells.map((cell) => element("td", "", cell)));
  const rows = Object.entries(quality?.layers ?? {}).map(([name, scores]) =>
    row(scores.inherited ? `${name}*` : name, percent(scores.f1), scores.f1_interval?.map(percent).join(" to ") ?? "", `${scores.support}`),
  );
  $("quality").replaceChildren(...(rows.length ? [row("layer", "F1", "95% interval", "labels"), ...rows] : []));
  const method = quality?.method === "dev" ? "a dev set of" : "cross-validation on";
  const isInherited = Object.values(quality?.layers ?? {}).some((layer) => layer.inherited);
  const footnote = isInherited ? " * These are the first model's own figures, until enough new sentences are annotated." : "";
  $("method").textContent = quality ? `By ${method} ${quality.sentences} sentences.${footnote}` : "There is no estimate yet.";
  $("warnings").replaceChildren(...[...unserved, ...training.warnings].map((warning) => element("li", "", warning)));
}

/** Fetches and shows the status, and schedules the next refresh. @type {() => Promise<any>} */
async function refresh() {
  const status = await call("GET", "v1/status");
  for (const [name, { kind, labels }] of Object.entries(status.layers)) rememberLayer(name, kind, labels);
  $("version").textContent = status.model_version ?? "no model yet";
  document.querySelectorAll(".learning").forEach((part) => (part.hidden = !status.learns));
  const projects = [...new Set(["default", status.project, ...status.projects])];
  if (projects.length !== $("project").length) {
    $("project").replaceChildren(...projects.map((name) => new Option(name, name, false, name === status.project)));
  }
  showQuality(status);
  if (!status.learns) return status;
  showProgress(status);
  clearTimeout(refreshTimer);
  refreshTimer = setTimeout(() => refresh().catch(() => {}), status.training.state === "idle" ? 30000 : 700);
  return status;
}

function showEditor() {
  $("work").hidden = $("accept").disabled = $("skip").disabled = !editor;
  $("empty").hidden = Boolean(editor);
  $("back").disabled = finished.length === 0;
  if (!editor) return;
  $("editor").replaceChildren(editor.draw());
  $("editor").querySelector(".word.selected")?.scrollIntoView({ block: "nearest" });
  const labels = layers.get(editor.layer?.name)?.labels ?? [];
  const button = (label, index) => {
    const node = element("button", "", index < 9 ? element("kbd", "", `${index + 1}`) : "", " ", label);
    node.onclick = (event) => setLabel(label, event.shiftKey);
    return node;
  };
  $("labels").replaceChildren(...labels.slice(0, 40).map(button));
  $("known").replaceChildren(...labels.map((label) => new Option(label)));
  $("label").disabled = !editor.layer;
  const { start, end } = editor.range;
  const selected = editor.record.tokens.slice(start, Math.min(end, start + 30)).join(" ");
  $("cursor").textContent = editor.layer ? `${editor.layer.name}: ${selected}` : "Add a layer below, such as ner.";
}

function redrawAndFocus() {
  showEditor();
  $("editor").focus({ preventScroll: true });
}

/** @type {(label: string, overlapping: boolean) => void} */
function setLabel(label, overlapping) {
  rememberLayer(editor.layer.name, editor.layer.kind, [label]);
  editor.label(label, overlapping);
  redrawAndFocus();
}

/** @type {() => Promise<void>} */
async function next() {
  const { sentences, ids } = await call("GET", `v1/next?annotator=${encodeURIComponent($("annotator").value.trim())}`);
  await refresh();
  editor = sentences.length ? new Editor(sentences[0], ids[0]) : undefined;
  editor?.addLayers(layers);
  redrawAndFocus();
}

/** Moves to the next sentence once `request` has succeeded. @type {(request: () => Promise<any>) => Promise<void>} */
const finish = (request) =>
  act(async () => {
    if (!editor) return;
    await request();
    if (finished.at(-1) !== editor) finished.push(editor);
    await next();
  });
const accept = () =>
  finish(() => call("POST", "v1/annotations", { sentences: [editor.annotated()], annotator: $("annotator").value.trim() }));
const skip = () => finish(() => call("DELETE", `v1/pool/${editor.id}`));

function back() {
  editor = finished.pop() ?? editor;
  editor?.addLayers(layers);
  redrawAndFocus();
}

/** @type {(event: KeyboardEvent) => void} */
function onKey(event) {
  if (!editor || event.ctrlKey || event.metaKey || event.altKey) return;
  const forward = $("editor").firstChild.dir === "rtl" ? -1 : 1;
  const edit = (change) => () => {
    change();
    redrawAndFocus();
  };
  const move = (token) => edit(() => editor.moveTo(token, event.shiftKey));
  const toLayer = (step) => edit(() => editor.chooseLayer(editor.row + step));
  const clear = edit(() => editor.clear());
  // A key that is held down must not repeat these.
  const once = (action) => () => event.repeat || action();
  const digit = event.code.match(/^(?:Digit|Numpad)([1-9])$/)?.[1];
  const label = layers.get(editor.layer?.name)?.labels[digit - 1];
  const actions = {
    arrowleft: move(editor.head - forward),
    arrowright: move(editor.head + forward),
    home: move(0),
    end: move(Infinity),
    arrowup: toLayer(-1),
    arrowdown: toLayer(1),
    backspace: clear,
    delete: clear,
    enter: once(accept),
    s: once(skip),
    b: back,
    l: () => $("label").focus(),
  };
  const action = actions[event.key.toLowerCase()] ?? (label !== undefined && (() => setLabel(label, event.shiftKey)));
  if (!action) return;
  event.preventDefault();
  if (!isBusy) action();
}

/** @type {(event: PointerEvent) => void} */
function onPointer({ type, target, buttons, shiftKey }) {
  const [token, layer] = ["token", "layer"].map((key) => target.closest(`[data-${key}]`)?.dataset[key]);
  const isDrag = type === "pointermove";
  if (buttons !== 1 || (isDrag && (token === undefined || Number(token) === editor.head))) return;
  if (layer !== undefined && !isDrag) editor.chooseLayer(Number(layer));
  if (token !== undefined) editor.moveTo(Number(token), shiftKey || isDrag);
  setTimeout(redrawAndFocus);
}

const lines = () => $("text").value.split("\n").filter((line) => line.trim());

const tag = () =>
  act(async () => {
    const { sentences } = await call("POST", "v1/tag", { sentences: lines().slice(0, MAX_LINES_SHOWN) });
    const drawRecord = (record) => {
      const kinds = [...Object.keys(record.tags ?? {}).map((name) => [name, Object.hasOwn(record.spans ?? {}, name) ? "span" : "tag"])];
      kinds.push(...Object.keys(record.labels ?? {}).map((name) => [name, "sentence"]));
      return draw(record.tokens, kinds.map(([name, kind]) => layerOf(record, name, kind)));
    };
    $("tagged").replaceChildren(...sentences.map(drawRecord));
    $("note").textContent = lines().length > MAX_LINES_SHOWN ? `The first ${MAX_LINES_SHOWN} lines are shown.` : "";
  });

$("editor").onkeydown = onKey;
$("editor").onpointerdown = $("editor").onpointermove = onPointer;
Object.entries({ accept, skip, back, tag }).forEach(([id, action]) => ($(id).onclick = action));
$("text").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) tag();
};
$("label").onkeydown = (event) => {
  if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  const typed = $("label").value.trim();
  const known = layers.get(editor.layer.name).labels;
  const same = known.includes(typed) ? typed : known.find((label) => label.toLowerCase() === typed.toLowerCase());
  $("label").value = "";
  if (event.key === "Enter" && typed) setLabel(same ?? typed, event.shiftKey);
  else redrawAndFocus();
};
$("new-layer").onsubmit = (event) => {
  event.preventDefault();
  const typed = $("layer-name").value.trim();
  const name = [...layers.keys()].find((known) => known.toLowerCase() === typed.toLowerCase()) ?? typed;
  if (name && !layers.has(name)) rememberLayer(name, $("layer-kind").value, []);
  $("layer-name").value = "";
  editor?.addLayers(layers);
  editor?.chooseLayer(editor.layers.findIndex((layer) => layer.name === name));
  redrawAndFocus();
};
$("pool").onclick = () =>
  act(async () => {
    const { added } = await call("POST", "v1/pool", { sentences: lines() });
    $("note").textContent = `Added ${added} new ${added === 1 ? "text" : "texts"}.`;
    $("text").value = "";
    await (editor ? refresh() : next());
  });
$("project").onchange = () => {
  location.pathname = `${location.pathname.replace(/projects\/[^/]+\//, "")}projects/${$("project").value}/`;
};
$("annotator").value = localStorage.getItem("annotator") ?? "";
$("annotator").onchange = () => localStorage.setItem("annotator", $("annotator").value);

act(async () => ((await refresh()).learns ? next() : $("text").focus()));
