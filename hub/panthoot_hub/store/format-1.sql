CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE TABLE stations (
    name TEXT PRIMARY KEY,
    status TEXT,
    seen REAL NOT NULL,
    health TEXT,
    health_at REAL,
    reply TEXT,
    reported TEXT  -- the fault that the technician was last told of
) WITHOUT ROWID;

-- A message is new if its seq is above `top` or lies in a gap, so repeats are known without a row for each message.
CREATE TABLE streams (
    station TEXT, stream TEXT, top INTEGER NOT NULL, PRIMARY KEY (station, stream)
) WITHOUT ROWID;
CREATE TABLE gaps (
    station TEXT, stream TEXT, first INTEGER, last INTEGER NOT NULL,
    ask_at REAL NOT NULL, asked INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (station, stream, first)
) WITHOUT ROWID;

CREATE TABLE events (
    n INTEGER PRIMARY KEY,
    station TEXT NOT NULL,
    id TEXT NOT NULL,
    label TEXT NOT NULL,
    at REAL NOT NULL,  -- its start, or its arrival if the station's clock was not set
    synced INTEGER NOT NULL,
    score REAL NOT NULL,
    ended INTEGER NOT NULL,
    overtaken INTEGER NOT NULL DEFAULT 0,  -- it came from a backlog, after newer messages
    message TEXT NOT NULL,
    verdict TEXT,  -- the label that a reviewer heard
    clip TEXT,  -- 'asked', 'here', or why there is none
    sampled INTEGER NOT NULL DEFAULT 0,
    UNIQUE (station, id)
);
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_by_station ON events (station, at);
CREATE INDEX events_by_label ON events (label, at);
CREATE INDEX events_by_both ON events (station, label, at);
CREATE INDEX reviewed_events ON events (at) WHERE verdict IS NOT NULL;

CREATE TABLE effort (
    station TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL, analysed_s REAL NOT NULL,
    synced INTEGER NOT NULL, message TEXT NOT NULL
);

-- Sums for the charts, by UTC hour. The station '' is all stations, and the label '' all labels.
CREATE TABLE hours (
    station TEXT, label TEXT, hour INTEGER,
    calls INTEGER NOT NULL DEFAULT 0, listened_s REAL NOT NULL DEFAULT 0,
    PRIMARY KEY (station, label, hour)
) WITHOUT ROWID;
CREATE TABLE labels (label TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE notices (
    n INTEGER PRIMARY KEY, route TEXT NOT NULL, queued REAL NOT NULL, event INTEGER, late INTEGER NOT NULL, text TEXT
);
CREATE INDEX notices_by_route ON notices (route, late)
