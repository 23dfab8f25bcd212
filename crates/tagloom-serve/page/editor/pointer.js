// Selecting, picking and resizing with a mouse, a finger or a pen.

import { drawnMarks } from "./line.js";

/** @import {Editor} from "./editor.js" */
/** @import {Grid} from "./grid.js" */

/** Pixels that a finger must move sideways before that is a selection, and not the start of scrolling. */
const SLACK = 8;

/** @typedef {{move?: (token: number) => void, end?: () => void}} Drag */

/**
 * Does what pressing at this place does, and returns what dragging from there does.
 * @type {(editor: Editor, grid: Grid, event: PointerEvent, target: Element) => Drag}
 */
function press(editor, grid, { clientX, clientY, shiftKey }, target) {
  const edge = target.closest(".handle")?.getAttribute("data-edge");
  const span = editor.picked;
  if (edge && span) {
    const range = { start: span.start, end: span.end };
    const move = (/** @type {number} */ token) => {
      if (edge === "start") range.start = Math.min(token, span.end - 1);
      else range.end = Math.max(token, span.start) + 1;
      grid.select({ layer: editor.row, ...range, picked: span });
    };
    return { move, end: () => editor.resize(span, range) };
  }
  const drawn = drawnMarks.get(target.closest(".mark") ?? target);
  if (drawn?.row.role === "other") {
    editor.adopt(drawn.row.index, drawn.mark);
    return {};
  }
  const classes = target.closest(".classes > *")?.getAttribute("data-layer");
  if (classes) {
    editor.chooseLayer(Number(classes));
    return {};
  }
  const { token, layer } = grid.locate(clientX, clientY);
  // Words are selected for a layer of spans or tags, so pressing one leaves a layer of classes.
  const ofTokens =
    editor.layer?.kind === "sentence"
      ? editor.labelling.layers.findIndex(({ kind }) => kind !== "sentence")
      : -1;
  editor.chooseLayer(layer ?? (ofTokens >= 0 ? ofTokens : editor.row));
  if (drawn && !shiftKey) editor.pick(drawn.mark);
  else editor.moveTo(token, shiftKey);
  const anchor = shiftKey ? editor.anchor : token;
  let last = token;
  const move = (/** @type {number} */ to) => {
    if (to === last) return;
    [editor.anchor, last] = [anchor, to];
    editor.moveTo(to, true);
  };
  return { move };
}

/** @type {(editor: Editor, grid: Grid) => void} */
export function followPointer(editor, grid) {
  const surface = grid.element;
  /**
   * A finger's press waits here until it is known not to scroll.
   * @type {{event: PointerEvent, target: Element} | undefined}
   */
  let pending;
  /** @type {Drag} */
  let drag = {};
  const start = () => {
    if (pending) drag = press(editor, grid, pending.event, pending.target);
    pending = undefined;
  };
  surface.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    const target = /** @type {Element} */ (event.target);
    pending = { event, target };
    // What was pressed may be drawn anew while the pointer is down.
    surface.setPointerCapture(event.pointerId);
    if (event.pointerType === "mouse" || target.matches(".handle")) start();
  });
  surface.addEventListener("pointermove", ({ clientX, clientY }) => {
    const from = pending?.event;
    if (from && Math.abs(clientX - from.clientX) > Math.max(SLACK, Math.abs(clientY - from.clientY))) start();
    drag.move?.(grid.locate(clientX, clientY).token);
  });
  surface.addEventListener("pointerup", () => {
    start();
    drag.end?.();
    drag = {};
  });
  surface.addEventListener("pointercancel", () => {
    [pending, drag] = [undefined, {}];
    grid.select(editor.cursor);
  });
}
