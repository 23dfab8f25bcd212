// Shows the view that the address names.

import { byId, fill, h } from "./dom.js";
import { busy, clearMessages, complain } from "./messages.js";
import { showHeader } from "./parts/header.js";
import { follow, project } from "./project.js";
import { annotate } from "./views/annotate.js";
import { browse } from "./views/browse.js";
import { files } from "./views/files.js";
import { labels } from "./views/labels.js";
import { overview } from "./views/overview.js";
import { review } from "./views/review.js";
import { text } from "./views/text.js";
import { tryIt } from "./views/try.js";

/** @import {View} from "./types.js" */

/**
 * Each view's part of the address, its title, and what draws it. The last is not in the menu.
 * @type {[string, string, View][]}
 */
const VIEWS = [
  ["annotate", "Annotate", annotate],
  ["browse", "Browse", browse],
  ["review", "Review", review],
  ["labels", "Labels", labels],
  ["overview", "Overview", overview],
  ["files", "Files", files],
  ["try", "Try it", tryIt],
  ["text", "Text", text],
];

let leaving = new AbortController();

async function show() {
  leaving.abort();
  leaving = new AbortController();
  const address = new URL(location.hash.slice(1), location.origin);
  const [first, ...path] = address.pathname.split("/").filter(Boolean);
  const views = VIEWS.filter(([name]) => project.status.learns || name === "try");
  const [name, title, view] = views.find(([name]) => name === first) ?? views[0];
  const section = name !== "text" ? name : address.searchParams.has("review") ? "review" : "browse";
  showHeader(project.status.learns ? VIEWS.slice(0, -1) : [], section);
  document.title = `${title} · tagloom`;
  clearMessages();
  const root = h("div", { class: `view-${name}` });
  fill(byId("view"), h("h1", { class: "unseen" }, title), root);
  scrollTo(0, 0);
  await view(root, { path, query: address.searchParams, signal: leaving.signal });
}

const navigate = () => busy(show().catch(complain));
await busy(follow().then(navigate));
addEventListener("hashchange", navigate);
