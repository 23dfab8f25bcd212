-- Version 2 of a store adds this too.

-- Renamings, phrases that were labelled everywhere, and uploads.
CREATE TABLE changes (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    annotator TEXT NOT NULL,
    -- A Julian day.
    time REAL NOT NULL,
    -- What was done, as the JSON that `/v1/changes` lists.
    action TEXT NOT NULL,
    -- How many annotations it wrote, and how many texts it added to the pool.
    annotations INTEGER NOT NULL DEFAULT 0,
    texts INTEGER NOT NULL DEFAULT 0,
    is_undone INTEGER NOT NULL DEFAULT 0,
    -- A word list, as a JSON array of phrases with their labels. Undoing the change erases it.
    words TEXT
) STRICT;

-- The annotations that a change wrote. What they held before is in the history, and nowhere else, so that erasing it
-- there erases it for good.
CREATE TABLE changed (
    change INTEGER NOT NULL,
    id TEXT NOT NULL,
    -- Its number in the history. NULL if the project had no such row, and 0 if that was a deleted one.
    earlier INTEGER,
    -- A hash of the records that the change left, which shows whether somebody has edited them since.
    later INTEGER NOT NULL,
    PRIMARY KEY (change, id)
) STRICT, WITHOUT ROWID;

-- The upload that added a text, if any, and its place in the order in which the texts came.
ALTER TABLE pool ADD COLUMN change INTEGER;
ALTER TABLE pool ADD COLUMN position INTEGER;
