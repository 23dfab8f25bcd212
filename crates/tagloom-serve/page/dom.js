// Makes elements. Users' text only ever becomes text nodes and attribute values.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, any>} Attributes `onclick` and the like are listeners, and `style` has CSS properties. */

/** @type {(children: (Child | Child[])[]) => (Node | string)[]} */
const present = (children) => children.flat().flatMap((child) => (child ? [child] : []));

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} node
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function build(node, attributes, children) {
  for (const child of present(children)) node.append(child);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null || value === false) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") for (const key in value) node.style.setProperty(key, value[key]);
    else if (name === "value") Object.assign(node, { value });
    else node.setAttribute(name, value === true ? "" : value);
  }
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export const h = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Attributes, ...children: (Child | Child[])[]) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Replaces the children of `parent`. If one of them had the focus, the new one with its `data-focus` gets it.
 * @type {(parent: Element, ...children: (Child | Child[])[]) => void}
 */
export function fill(parent, ...children) {
  const focused =
    parent.contains(document.activeElement) && document.activeElement?.getAttribute("data-focus");
  const fragment = document.createDocumentFragment();
  for (const child of present(children)) fragment.append(child);
  parent.replaceChildren(fragment);
  const successor = focused && parent.querySelector(`[data-focus="${CSS.escape(focused)}"]`);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/** @type {(text: Child | Child[], onclick: (event: MouseEvent) => void, attributes?: Attributes) => HTMLButtonElement} */
export const button = (text, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, text);

/**
 * A key, which is shown but is no part of its button's name.
 * @type {(key: string) => HTMLElement}
 */
export const hint = (key) => h("kbd", { "aria-hidden": "true" }, key);

/**
 * A name that a user gave, which may run from right to left.
 * @type {(text: string) => HTMLElement}
 */
export const named = (text) => h("bdi", {}, text);

/** @type {(text: string, control: HTMLElement) => HTMLElement} */
export const field = (text, control) => h("label", { class: "field" }, h("span", {}, text), control);

/** @type {(text: string, name: string, checked?: boolean) => HTMLElement} */
export const checkbox = (text, name, checked = false) =>
  h("label", { class: "check" }, h("input", { type: "checkbox", name, checked, value: "true" }), text);

/** @type {(options: string[][], attributes?: Attributes) => HTMLSelectElement} Each option is a value and its text. */
export const select = (options, attributes = {}) =>
  h(
    "select",
    attributes,
    options.map(([value, text]) => new Option(text ?? value, value)),
  );

/** @type {(onsubmit: (values: Record<string, string>, form: HTMLFormElement) => void, attributes: Attributes, ...children: (Child | Child[])[]) => HTMLFormElement} */
export function form(onsubmit, attributes, ...children) {
  const node = h("form", attributes, ...children);
  node.addEventListener("submit", (event) => {
    event.preventDefault();
    onsubmit(valuesOf(node), node);
  });
  return node;
}

/**
 * The text fields of a form, by name.
 * @type {(form: HTMLFormElement) => Record<string, string>}
 */
export const valuesOf = (form) =>
  Object.fromEntries(
    [...new FormData(form)].flatMap(([name, value]) => (typeof value === "string" ? [[name, value]] : [])),
  );

/**
 * A table whose first column names its rows.
 * @type {(caption: string, header: string[], rows: (Child | Child[])[][]) => HTMLElement}
 */
export function table(caption, header, rows) {
  const row = (/** @type {(Child | Child[])[]} */ [first, ...cells]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, first),
      cells.map((cell) => h("td", {}, cell)),
    );
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      header.map((name) => h("th", { scope: "col" }, name)),
    ),
  );
  return h(
    "div",
    { class: "scrolls", tabindex: 0, role: "group", "aria-label": caption },
    h("table", {}, head, h("tbody", {}, rows.map(row))),
  );
}
