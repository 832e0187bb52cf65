BEGIN TRANSACTION;
CREATE TABLE boots (
    station TEXT, boot TEXT, true_offset REAL NOT NULL, PRIMARY KEY (station, boot)
) WITHOUT ROWID;
CREATE TABLE clip_pieces (
    station TEXT, event TEXT, offset INTEGER, content BLOB NOT NULL, PRIMARY KEY (station, event, offset)
);
CREATE TABLE commands (
    station TEXT, number INTEGER, subject TEXT NOT NULL, payload BLOB NOT NULL,
    restored INTEGER NOT NULL DEFAULT 0,  -- how often the broker was given it again
    words TEXT NOT NULL DEFAULT '',  -- what it asks, for people
    PRIMARY KEY (station, number)
);
CREATE TABLE earthranger (
    route TEXT, incident INTEGER, event INTEGER NOT NULL, at REAL NOT NULL, reference TEXT NOT NULL,
    id TEXT,  -- theirs, or '' if they have it but do not show it to this login
    told TEXT,  -- JSON: the fields as they were last sent
    due INTEGER NOT NULL DEFAULT 1,  -- counts the changes that are still to be sent
    clip_done INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (route, incident)
) WITHOUT ROWID;
CREATE TABLE effort (
    station TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL, analysed_s REAL NOT NULL,
    synced INTEGER NOT NULL, message TEXT NOT NULL
, replay INTEGER NOT NULL DEFAULT 0, boot TEXT, period TEXT);
INSERT INTO "effort" VALUES('ridge',1798868460.0,1798872060.0,3600.0,1,'{"v":1,"station":"ridge","stream":"s","seq":3,"start":"2027-01-02T05:41:00.000Z","end":"2027-01-02T06:41:00.000Z","clock_synced":true,"period":"p","analysed_s":3600.0,"dropped_s":0.0,"deaf_s":0.0,"muffled_s":0.0,"models":[{"id":"m","calibrated":true,"thresholds":{"gibbon":0.9}}]}',0,NULL,'p');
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
    sampled INTEGER NOT NULL DEFAULT 0, replay INTEGER NOT NULL DEFAULT 0, imported INTEGER NOT NULL DEFAULT 0, listened INTEGER NOT NULL DEFAULT 0, boot TEXT, other_message TEXT, shadow INTEGER NOT NULL DEFAULT 0, heard TEXT GENERATED ALWAYS AS (
    CASE WHEN verdict IS NULL OR lower(verdict) = 'background' OR verdict GLOB '[?]*' OR verdict GLOB '*[?]'
    THEN label ELSE verdict END
) VIRTUAL, csv_line TEXT, incident INTEGER, by_outcome INTEGER NOT NULL DEFAULT 0, part TEXT, draw REAL, carried INTEGER NOT NULL DEFAULT 0,
    UNIQUE (station, id)
);
INSERT INTO "events" VALUES(1,'ridge','s-1','gibbon',1798868460.0,1,0.9,0,1,'{"v":1,"station":"ridge","stream":"s","seq":1,"start":"2027-01-02T05:41:00.000Z","end":null,"clock_synced":true,"id":"s-1","phase":"start","label":"gibbon","score":0.9,"model":"m","alert":"2027-01-02T05:41:02.000Z"}','gibbon',NULL,0,0,0,1,NULL,NULL,0,'2027-01-02T05:41:00.000Z,,ridge,gibbon,0.9,gibbon,,True,m,s-1,,',NULL,0,NULL,NULL,0);
INSERT INTO "events" VALUES(2,'ridge','s-4','gibbon',1798868460.0,1,0.9,0,1,'{"v":1,"station":"ridge","stream":"s","seq":4,"start":"2027-01-02T05:41:00.000Z","end":null,"clock_synced":true,"replay":true,"id":"s-4","phase":"start","label":"gibbon","score":0.9,"model":"m","alert":"2027-01-02T05:41:02.000Z"}',NULL,NULL,0,1,0,0,NULL,NULL,0,'2027-01-02T05:41:00.000Z,,ridge,gibbon,0.9,,,True,m,s-4,True,',NULL,0,NULL,NULL,0);
INSERT INTO "events" VALUES(3,'ridge','s-5','gibbon',1.79908277332823896411e+09,0,0.9,0,1,'{"v":1,"station":"ridge","stream":"s","seq":5,"start":"2027-01-02T05:41:00.000Z","end":null,"clock_synced":false,"boot":"b","clock_offset":100.0,"id":"s-5","phase":"start","label":"gibbon","score":0.9,"model":"m","alert":"2027-01-02T05:41:02.000Z"}',NULL,NULL,0,0,0,0,'b',NULL,0,'2027-01-02T05:41:00.000Z,,ridge,gibbon,0.9,,,False,m,s-5,,',NULL,0,NULL,NULL,0);
CREATE TABLE first_health (station TEXT PRIMARY KEY, health TEXT) WITHOUT ROWID;
CREATE TABLE gaps (
    station TEXT, stream TEXT, first INTEGER, last INTEGER NOT NULL,
    ask_at REAL NOT NULL, asked INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (station, stream, first)
) WITHOUT ROWID;
INSERT INTO "gaps" VALUES('ridge','s',2,2,1.79908277632823896405e+09,0);
CREATE TABLE hours (
    station TEXT, label TEXT, hour INTEGER,
    calls_0 INTEGER DEFAULT 0, waiting_0 INTEGER DEFAULT 0, listened_s_0 REAL DEFAULT 0,
    calls_1 INTEGER DEFAULT 0, waiting_1 INTEGER DEFAULT 0, listened_s_1 REAL DEFAULT 0,
    calls_2 INTEGER DEFAULT 0, waiting_2 INTEGER DEFAULT 0, listened_s_2 REAL DEFAULT 0,
    calls_3 INTEGER DEFAULT 0, waiting_3 INTEGER DEFAULT 0, listened_s_3 REAL DEFAULT 0,
    PRIMARY KEY (station, label, hour)
) WITHOUT ROWID;
INSERT INTO "hours" VALUES('','',499685,0,0,0.0,0,0,0.0,1,0,240.0,0,0,900.0);
INSERT INTO "hours" VALUES('','',499686,0,0,900.0,0,0,900.0,0,0,660.0,0,0,0.0);
INSERT INTO "hours" VALUES('','gibbon',499685,0,0,0.0,0,0,0.0,1,0,240.0,0,0,900.0);
INSERT INTO "hours" VALUES('','gibbon',499686,0,0,900.0,0,0,900.0,0,0,660.0,0,0,0.0);
INSERT INTO "hours" VALUES('ridge','',499685,0,0,0.0,0,0,0.0,1,0,240.0,0,0,900.0);
INSERT INTO "hours" VALUES('ridge','',499686,0,0,900.0,0,0,900.0,0,0,660.0,0,0,0.0);
INSERT INTO "hours" VALUES('ridge','gibbon',499685,0,0,0.0,0,0,0.0,1,0,240.0,0,0,900.0);
INSERT INTO "hours" VALUES('ridge','gibbon',499686,0,0,900.0,0,0,900.0,0,0,660.0,0,0,0.0);
CREATE TABLE incidents (
    n INTEGER PRIMARY KEY, label TEXT NOT NULL, threat INTEGER NOT NULL,
    first_at REAL NOT NULL, last_at REAL NOT NULL,  -- its earliest start, and its latest start or end
    rejected INTEGER NOT NULL DEFAULT 0,  -- every one of its events was judged to be background
    taken_by TEXT, taken_at REAL,
    closed_by TEXT, closed_at REAL, outcome TEXT, verdict TEXT, note TEXT
);
CREATE TABLE labels (label TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO "labels" VALUES('gibbon');
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
INSERT INTO "meta" VALUES('first_health_since',1.79908277331800746921e+09);
CREATE TABLE model_files (id TEXT PRIMARY KEY, name TEXT NOT NULL, sha256 TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE model_pieces (digest TEXT PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE notices (
    n INTEGER PRIMARY KEY, route TEXT NOT NULL, queued REAL NOT NULL, event INTEGER, late INTEGER NOT NULL, text TEXT
, untaken_since REAL);
CREATE TABLE rung (
    incident INTEGER, route TEXT, at REAL NOT NULL,
    first_rung REAL NOT NULL, last_rung REAL NOT NULL, reminded INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (incident, route)
) WITHOUT ROWID;
CREATE TABLE stations (
    name TEXT PRIMARY KEY,
    status TEXT,
    seen REAL NOT NULL,
    health TEXT,
    health_at REAL,
    reply TEXT,
    reported TEXT  -- the fault that the technician was last told of
, lag_s REAL, behind_s REAL, reused INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO "stations" VALUES('ridge',NULL,1799082773.32,'{"v":1,"station":"ridge","stream":"s","time":"2027-01-04T17:12:53.320Z","clock_synced":true,"listening":true,"stopped":false,"input":"ok","problems":[],"level_db":-40.0,"analysed_s":9.0,"dropped_s":0.0,"deaf_s":0.0,"muffled_s":0.0,"uptime_s":9.0,"interval_s":300.0,"sleeps":false,"seq":5,"oldest_waiting_seq":null,"outbox":0,"discarded":0,"disk_free_mb":9,"clips_mb":0.0,"cpu_load":0.0,"models":[{"id":"m","calibrated":true,"thresholds":{"gibbon":0.9}}],"version":"1"}',1799082773.32,NULL,NULL,8.2390308380126953125e-03,0.0,0);
CREATE TABLE streams (
    station TEXT, stream TEXT, top INTEGER NOT NULL, PRIMARY KEY (station, stream)
) WITHOUT ROWID;
INSERT INTO "streams" VALUES('ridge','s',5);
CREATE TABLE transfers (
    station TEXT, event TEXT,
    size INTEGER, digest TEXT,  -- known from the first piece
    held INTEGER NOT NULL DEFAULT 0,  -- bytes
    moved_at REAL NOT NULL,
    sent INTEGER NOT NULL DEFAULT 0,  -- the station says that it has sent it all
    tries INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (station, event)
) WITHOUT ROWID;
CREATE TABLE undecided (
    event INTEGER, route TEXT, since REAL NOT NULL, late INTEGER NOT NULL, PRIMARY KEY (event, route)
) WITHOUT ROWID;
CREATE TABLE verdicts (
    file TEXT NOT NULL, recording TEXT NOT NULL, start_s REAL NOT NULL, end_s REAL NOT NULL, label TEXT NOT NULL,
    verdict TEXT, part TEXT, given REAL NOT NULL,
    PRIMARY KEY (file, recording, start_s, end_s, label)
) WITHOUT ROWID;
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_by_station ON events (station, at);
CREATE INDEX notices_by_route ON notices (route, late)
;
CREATE INDEX events_by_label ON events (heard, at);
CREATE INDEX events_by_both ON events (station, heard, at);
CREATE INDEX shadow_events ON events (at, station, heard, verdict, synced, replay, listened, shadow) WHERE shadow;
CREATE INDEX reviewed_events ON events (at, station, heard, verdict, synced, replay, listened, shadow, label, clip)
WHERE verdict IS NOT NULL;
CREATE INDEX untimed_events ON events (at) WHERE replay OR NOT synced;
CREATE INDEX unset_events ON events (station, boot) WHERE boot IS NOT NULL;
CREATE INDEX replayed_events ON events (station) WHERE replay;
CREATE INDEX effort_by_period ON effort (station, period);
CREATE INDEX effort_by_time ON effort (station, start, end);
CREATE INDEX unset_effort ON effort (station, boot) WHERE boot IS NOT NULL;
CREATE INDEX replayed_effort ON effort (station) WHERE replay;
CREATE INDEX incidents_by_label ON incidents (label, last_at);
CREATE INDEX open_threats ON incidents (last_at) WHERE threat AND closed_at IS NULL AND NOT rejected;
CREATE INDEX events_by_incident ON events (incident, at) WHERE incident IS NOT NULL;
CREATE INDEX earthranger_by_incident ON earthranger (incident);
CREATE INDEX due_at_earthranger ON earthranger (route) WHERE due OR NOT clip_done;
CREATE INDEX sampled_events ON events (at) WHERE sampled = 1;
COMMIT;
PRAGMA user_version = 2;
