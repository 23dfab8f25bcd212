// A question in a modal dialog.

import { button, form, h } from "../dom.js";
import { busy, clearMessages } from "../messages.js";

/** @import {Child} from "../dom.js" */

/**
 * The dialog closes once `answer` has succeeded, and else shows the error.
 * @param {string} title
 * @param {Child[]} content
 * @param {string} verb What its main button says.
 * @param {(values: Record<string, string>) => Promise<unknown>} answer
 */
export function ask(title, content, verb, answer) {
  const error = h("p", { class: "failure", role: "alert" });
  const main = h("button", { class: /^(Delete|Erase)/.test(verb) ? "danger" : "primary" }, verb);
  let isRunning = false;
  /** @type {(values: Record<string, string>) => Promise<void>} */
  const submit = async (values) => {
    if (isRunning) return;
    isRunning = true;
    clearMessages();
    const fail = (/** @type {Error} */ { message }) => void (error.textContent = message);
    await busy(answer(values).then(() => dialog.close(), fail));
    isRunning = false;
  };
  const buttons = h(
    "div",
    { class: "row end" },
    button("Cancel", () => dialog.close()),
    main,
  );
  const body = form(submit, { class: "stack" }, h("h2", { id: "question" }, title), content, error, buttons);
  const dialog = h("dialog", { "aria-labelledby": "question", onclose: () => dialog.remove() }, body);
  addEventListener("hashchange", () => dialog.close(), { once: true });
  document.body.append(dialog);
  dialog.showModal();
  return { dialog, main, error, body };
}
