// Stores a text's labels.

import { project } from "../project.js";
import { call } from "../server.js";
import { annotator, recall, remember } from "../tab.js";

/** @import {Text, Version} from "../types.js" */
/** @import {Labelling} from "./labelling.js" */

/**
 * The version of `text` that this tab made, under whatever name, or else the one with its annotator's name.
 * @type {(text: Text) => Version | undefined}
 */
export function ownVersion({ id, versions }) {
  const isOfProject = (/** @type {Version} */ { shared }) => !shared || project.status.project === "shared";
  const ofPage = versions.filter((version) => version.source === "api" && isOfProject(version));
  return (
    ofPage.find((version) => version.id === recall(`stored ${id}`)) ??
    ofPage.find((version) => version.annotator === annotator())
  );
}

/**
 * Returns whether the labels are still those that were sent, which on a slow server they need not be.
 * @type {(labelling: Labelling, isGroundTruth: boolean) => Promise<boolean>}
 */
export async function save(labelling, isGroundTruth) {
  const { id, layers, revision } = labelling;
  if (layers.length === 0)
    throw new Error(
      "There is nothing to store yet. Add a layer first, such as ner for names, or skip this text.",
    );
  if (!labelling.isLabelled)
    throw new Error("Nothing is labelled in this text. Give it a label, or skip it.");
  // Somebody who has given a name since they stored it is still the same person.
  const replaces = isGroundTruth ? undefined : recall(`stored ${id}`);
  const body = {
    record: labelling.toRecord(),
    annotator: annotator(),
    ground_truth: isGroundTruth,
    replaces,
  };
  const answer = await call("PUT", `texts/${id}`, { body });
  if (!isGroundTruth) remember(`stored ${id}`, answer.id);
  if (labelling.revision === revision) labelling.forgetDraft();
  return labelling.revision === revision;
}

export const EDITED_MEANWHILE =
  "You edited this text while it was being stored, so it is still here. Store it again to keep that edit.";
