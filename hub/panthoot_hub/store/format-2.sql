-- A file that was played without its true time; read from a card that was carried home.
ALTER TABLE events ADD replay INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD imported INTEGER NOT NULL DEFAULT 0;
-- Whether the effort of its moment has come.
ALTER TABLE events ADD listened INTEGER NOT NULL DEFAULT 0;
-- Set while its times wait for that boot's true offset.
ALTER TABLE events ADD boot TEXT;
-- The message of its start, where a repeat of that could not be known by its time.
ALTER TABLE events ADD other_message TEXT;
-- It is from a model that runs in shadow.
ALTER TABLE events ADD shadow INTEGER NOT NULL DEFAULT 0;
-- The label that it is listed and charted under: that of its verdict, if that names a call.
ALTER TABLE events ADD heard TEXT GENERATED ALWAYS AS (
    CASE WHEN verdict IS NULL OR lower(verdict) = 'background' OR verdict GLOB '[?]*' OR verdict GLOB '*[?]'
    THEN label ELSE verdict END
) VIRTUAL;
-- At a hub: its line in the download, which is made from its message and verdict.
ALTER TABLE events ADD csv_line TEXT;
DROP INDEX events_by_label;
DROP INDEX events_by_both;
CREATE INDEX events_by_label ON events (heard, at);
CREATE INDEX events_by_both ON events (station, heard, at);
-- These two hold all that filters and charts ask of such events.
CREATE INDEX shadow_events ON events (at, station, heard, verdict, synced, replay, listened, shadow) WHERE shadow;
DROP INDEX reviewed_events;
CREATE INDEX reviewed_events ON events (at, station, heard, verdict, synced, replay, listened, shadow, label, clip)
WHERE verdict IS NOT NULL;
CREATE INDEX untimed_events ON events (at) WHERE replay OR NOT synced;
CREATE INDEX unset_events ON events (station, boot) WHERE boot IS NOT NULL;
CREATE INDEX replayed_events ON events (station) WHERE replay;

ALTER TABLE effort ADD replay INTEGER NOT NULL DEFAULT 0;
ALTER TABLE effort ADD boot TEXT;
-- The message's own, or else its stream and seq.
ALTER TABLE effort ADD period TEXT;
UPDATE effort SET period = json_extract(message, '$.stream') || ' ' || json_extract(message, '$.seq');
CREATE INDEX effort_by_period ON effort (station, period);
CREATE INDEX effort_by_time ON effort (station, start, end);
CREATE INDEX unset_effort ON effort (station, boot) WHERE boot IS NOT NULL;
CREATE INDEX replayed_effort ON effort (station) WHERE replay;

CREATE TABLE boots (
    station TEXT, boot TEXT, true_offset REAL NOT NULL, PRIMARY KEY (station, boot)
) WITHOUT ROWID;

-- The arrival of its latest health less that message's own time; and the same for one that does not wait on the way.
ALTER TABLE stations ADD lag_s REAL;
ALTER TABLE stations ADD behind_s REAL;
-- Messages that came under a number or id that it had used before.
ALTER TABLE stations ADD reused INTEGER NOT NULL DEFAULT 0;

-- Sums for the charts, for each quarter of each UTC hour. The station '' is all stations, and the label '' all labels.
-- Calls are `waiting` until the effort of their moment has come.
DROP TABLE hours;
CREATE TABLE hours (
    station TEXT, label TEXT, hour INTEGER,
    calls_0 INTEGER DEFAULT 0, waiting_0 INTEGER DEFAULT 0, listened_s_0 REAL DEFAULT 0,
    calls_1 INTEGER DEFAULT 0, waiting_1 INTEGER DEFAULT 0, listened_s_1 REAL DEFAULT 0,
    calls_2 INTEGER DEFAULT 0, waiting_2 INTEGER DEFAULT 0, listened_s_2 REAL DEFAULT 0,
    calls_3 INTEGER DEFAULT 0, waiting_3 INTEGER DEFAULT 0, listened_s_3 REAL DEFAULT 0,
    PRIMARY KEY (station, label, hour)
) WITHOUT ROWID;
INSERT INTO meta SELECT 'recount', 1 WHERE EXISTS (SELECT 1 FROM stations);

-- Signed commands, kept until their stations have answered.
CREATE TABLE commands (
    station TEXT, number INTEGER, subject TEXT NOT NULL, payload BLOB NOT NULL,
    restored INTEGER NOT NULL DEFAULT 0,  -- how often the broker was given it again
    words TEXT NOT NULL DEFAULT '',  -- what it asks, for people
    PRIMARY KEY (station, number)
);
CREATE TABLE model_pieces (digest TEXT PRIMARY KEY, content BLOB NOT NULL);
-- Model files that were sent from here.
CREATE TABLE model_files (id TEXT PRIMARY KEY, name TEXT NOT NULL, sha256 TEXT NOT NULL) WITHOUT ROWID;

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

-- The events of one sound, as neighbours heard it.
CREATE TABLE incidents (
    n INTEGER PRIMARY KEY, label TEXT NOT NULL, threat INTEGER NOT NULL,
    first_at REAL NOT NULL, last_at REAL NOT NULL,  -- its earliest start, and its latest start or end
    rejected INTEGER NOT NULL DEFAULT 0,  -- every one of its events was judged to be background
    taken_by TEXT, taken_at REAL,
    closed_by TEXT, closed_at REAL, outcome TEXT, verdict TEXT, note TEXT
);
CREATE INDEX incidents_by_label ON incidents (label, last_at);
CREATE INDEX open_threats ON incidents (last_at) WHERE threat AND closed_at IS NULL AND NOT rejected;
ALTER TABLE events ADD incident INTEGER;
CREATE INDEX events_by_incident ON events (incident, at) WHERE incident IS NOT NULL;
-- Its verdict is the outcome of its incident, and goes if that is opened again.
ALTER TABLE events ADD by_outcome INTEGER NOT NULL DEFAULT 0;

-- The incidents of which a route was told lately: the time of the event that rang last, when it first and last rang,
-- and whether it has been reminded.
CREATE TABLE rung (
    incident INTEGER, route TEXT, at REAL NOT NULL,
    first_rung REAL NOT NULL, last_rung REAL NOT NULL, reminded INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (incident, route)
) WITHOUT ROWID;
-- Events that are going on, and may yet reach a route's least score or duration.
CREATE TABLE undecided (
    event INTEGER, route TEXT, since REAL NOT NULL, late INTEGER NOT NULL, PRIMARY KEY (event, route)
) WITHOUT ROWID;
-- For a reminder: since when nobody has taken the threat.
ALTER TABLE notices ADD untaken_since REAL;

-- How far each incident has got on its way to EarthRanger. `at` and `reference` never change, so that it can be found.
CREATE TABLE earthranger (
    route TEXT, incident INTEGER, event INTEGER NOT NULL, at REAL NOT NULL, reference TEXT NOT NULL,
    id TEXT,  -- theirs, or '' if they have it but do not show it to this login
    told TEXT,  -- JSON: the fields as they were last sent
    due INTEGER NOT NULL DEFAULT 1,  -- counts the changes that are still to be sent
    clip_done INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (route, incident)
) WITHOUT ROWID;
CREATE INDEX earthranger_by_incident ON earthranger (incident);
CREATE INDEX due_at_earthranger ON earthranger (route) WHERE due OR NOT clip_done;

-- What each station had already sent when this store first heard of it. A store that knew it before has NULL.
CREATE TABLE first_health (station TEXT PRIMARY KEY, health TEXT) WITHOUT ROWID;
INSERT INTO first_health SELECT name, NULL FROM stations;
INSERT INTO meta VALUES ('first_health_since', (julianday('now') - 2440587.5) * 86400);

-- What a verdict speaks of, where that is not just its event: JSON with start_s and end_s, and a band if it was drawn.
ALTER TABLE events ADD part TEXT;
-- `Gibbon` is `gibbon`.
UPDATE events SET verdict = label WHERE verdict != label AND verdict = label COLLATE NOCASE;
DELETE FROM labels WHERE label NOT IN (SELECT label FROM events UNION SELECT verdict FROM events WHERE verdict NOT NULL);

-- In the review of a scan: the event's place in the random order of sampling, from 0 to 1, or NULL if the scan did not
-- find it; and whether its verdict is older than this sample.
ALTER TABLE events ADD draw REAL;
ALTER TABLE events ADD carried INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sampled_events ON events (at) WHERE sampled = 1;
-- There the events are made anew from each scan, and this is what lasts. A verdict that was taken back is NULL.
CREATE TABLE verdicts (
    file TEXT NOT NULL, recording TEXT NOT NULL, start_s REAL NOT NULL, end_s REAL NOT NULL, label TEXT NOT NULL,
    verdict TEXT, part TEXT, given REAL NOT NULL,
    PRIMARY KEY (file, recording, start_s, end_s, label)
) WITHOUT ROWID;
