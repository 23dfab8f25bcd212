-- Version 2 of a store adds this.

-- What an annotation lost when it was replaced or deleted. The columns are those that it had then.
CREATE TABLE history (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    id TEXT NOT NULL,
    source TEXT NOT NULL,
    task TEXT NOT NULL,
    annotator TEXT NOT NULL,
    ground_truth INTEGER NOT NULL,
    -- The Julian day on which it was replaced.
    time REAL NOT NULL,
    text TEXT NOT NULL,
    -- A JSON array of its records that the next version lacks, since a long document is sent again for every edit.
    records TEXT NOT NULL,
    -- Whether those are all that it had.
    is_whole INTEGER NOT NULL
) STRICT;
CREATE INDEX history_by_id ON history (project, id);
CREATE INDEX history_by_text ON history (project, text);
