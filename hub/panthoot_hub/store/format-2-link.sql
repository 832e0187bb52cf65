-- Signed commands, kept until their stations have answered.
CREATE TABLE commands (
    station TEXT, number INTEGER, subject TEXT NOT NULL, payload BLOB NOT NULL,
    restored INTEGER NOT NULL DEFAULT 0,  -- how often the broker was given it again
    PRIMARY KEY (station, number)
);
CREATE TABLE model_pieces (digest TEXT PRIMARY KEY, content BLOB NOT NULL);

-- Clips that were asked for, or of which some pieces have come.
CREATE TABLE transfers (
    station TEXT, event TEXT,
    size INTEGER, digest TEXT,  -- known from the first piece
    held INTEGER NOT NULL DEFAULT 0,  -- bytes
    moved_at REAL NOT NULL,
    sent INTEGER NOT NULL DEFAULT 0,  -- the station says that it has sent it all
    tries INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (station, event)
) WITHOUT ROWID;
CREATE TABLE clip_pieces (
    station TEXT, event TEXT, offset INTEGER, content BLOB NOT NULL, PRIMARY KEY (station, event, offset)
);
