// The menu, the choice of project, and the annotator's name.

import { byId, field, fill, h, select } from "../dom.js";
import { project, watch } from "../project.js";
import { annotator, setAnnotator } from "../tab.js";
import { ask } from "./dialog.js";

const SHARED = "shared";
/** No project can be called so. */
const NEW = "+";

const menu = h("nav", { "aria-label": "Views" });
const projects = h("span");

/** @type {(name: string) => void} */
function open(name) {
  location.assign(`${location.pathname.replace(/projects\/[^/]+\//, "")}projects/${name}/`);
}

function askForProject() {
  const name = h("input", { name: "name", required: true, pattern: "[A-Za-z0-9_\\-]{1,64}" });
  const about = "A project has its own texts, labels and model. Its name may have letters, digits, - and _.";
  ask("New project", [h("p", {}, about), field("Name", name)], "Open", async () => open(name.value));
}

function showProjects() {
  const current = project.status.project;
  const names = [...new Set(["default", current, ...project.status.projects])];
  if (projects.dataset.names === `${names}`) return;
  projects.dataset.names = `${names}`;
  const options = names.map((name) => [name, name === SHARED ? "shared (part of every project)" : name]);
  const choice = select([...options, [NEW, "New project…"]], { value: current });
  choice.addEventListener("change", () => {
    if (choice.value !== NEW) return open(choice.value);
    choice.value = current;
    askForProject();
  });
  fill(projects, field("Project", choice));
}

function build() {
  const brand = h("span", { class: "brand" }, "tagloom");
  if (!project.status.learns) return fill(byId("header"), brand);
  const name = h("input", {
    size: 10,
    maxlength: 100,
    placeholder: "optional",
    dir: "auto",
    value: annotator(),
  });
  name.addEventListener("input", () => setAnnotator(name.value));
  const warning =
    "This is the project “shared”. It holds what the server was started with, and its texts and annotations count in every other project too. To annotate for just one, choose that project.";
  fill(
    byId("header"),
    brand,
    menu,
    h("div", { class: "identity" }, projects, field("Your name", name)),
    project.status.project === SHARED && h("p", { class: "callout" }, warning),
  );
  showProjects();
  watch("status", showProjects);
}

/** @type {(views: [string, string, unknown][], current: string) => void} */
export function showHeader(views, current) {
  if (!byId("header").hasChildNodes()) build();
  fill(
    menu,
    views.map(([name, title]) =>
      h("a", { href: `#/${name}`, "aria-current": name === current && "page", "data-focus": name }, title),
    ),
  );
}
