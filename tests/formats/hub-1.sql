BEGIN TRANSACTION;
CREATE TABLE effort (
    station TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL, analysed_s REAL NOT NULL,
    synced INTEGER NOT NULL, message TEXT NOT NULL
);
INSERT INTO "effort" VALUES('ridge',1798868460.0,1798872060.0,3600.0,1,'{"v":1,"station":"ridge","stream":"s","seq":3,"start":"2027-01-02T05:41:00.000Z","end":"2027-01-02T06:41:00.000Z","clock_synced":true,"analysed_s":3600.0,"dropped_s":0.0,"deaf_s":0.0,"muffled_s":0.0,"models":[{"id":"m","calibrated":true,"thresholds":{"gibbon":0.9}}]}');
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
INSERT INTO "events" VALUES(1,'ridge','s-1','gibbon',1798868460.0,1,0.9,0,0,'{"v":1,"station":"ridge","stream":"s","seq":1,"start":"2027-01-02T05:41:00.000Z","end":null,"clock_synced":true,"id":"s-1","phase":"start","label":"gibbon","score":0.9,"model":"m","alert":"2027-01-02T05:41:02.000Z"}','gibbon',NULL,0);
CREATE TABLE gaps (
    station TEXT, stream TEXT, first INTEGER, last INTEGER NOT NULL,
    ask_at REAL NOT NULL, asked INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (station, stream, first)
) WITHOUT ROWID;
INSERT INTO "gaps" VALUES('ridge','s',2,2,1.79890352297358036039e+09,0);
CREATE TABLE hours (
    station TEXT, label TEXT, hour INTEGER,
    calls INTEGER NOT NULL DEFAULT 0, listened_s REAL NOT NULL DEFAULT 0,
    PRIMARY KEY (station, label, hour)
) WITHOUT ROWID;
INSERT INTO "hours" VALUES('','',499685,1,1140.0);
INSERT INTO "hours" VALUES('','',499686,0,2460.0);
INSERT INTO "hours" VALUES('','gibbon',499685,1,1140.0);
INSERT INTO "hours" VALUES('','gibbon',499686,0,2460.0);
INSERT INTO "hours" VALUES('ridge','',499685,1,1140.0);
INSERT INTO "hours" VALUES('ridge','',499686,0,2460.0);
INSERT INTO "hours" VALUES('ridge','gibbon',499685,1,1140.0);
INSERT INTO "hours" VALUES('ridge','gibbon',499686,0,2460.0);
CREATE TABLE labels (label TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO "labels" VALUES('gibbon');
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE notices (
    n INTEGER PRIMARY KEY, route TEXT NOT NULL, queued REAL NOT NULL, event INTEGER, late INTEGER NOT NULL, text TEXT
);
CREATE TABLE stations (
    name TEXT PRIMARY KEY,
    status TEXT,
    seen REAL NOT NULL,
    health TEXT,
    health_at REAL,
    reply TEXT,
    reported TEXT  -- the fault that the technician was last told of
) WITHOUT ROWID;
INSERT INTO "stations" VALUES('ridge',NULL,1.7989035199735803604e+09,'{"v":1,"station":"ridge","stream":"s","time":"2027-01-02T15:25:19.973Z","clock_synced":true,"listening":true,"stopped":false,"input":"ok","problems":[],"level_db":-40.0,"analysed_s":9.0,"dropped_s":0.0,"deaf_s":0.0,"muffled_s":0.0,"uptime_s":9.0,"interval_s":300.0,"sleeps":false,"seq":0,"oldest_waiting_seq":null,"outbox":0,"discarded":0,"disk_free_mb":9,"clips_mb":0.0,"cpu_load":0.0,"models":[{"id":"m","calibrated":true,"thresholds":{"gibbon":0.9}}],"version":"1"}',1.7989035199735803604e+09,NULL,NULL);
CREATE TABLE streams (
    station TEXT, stream TEXT, top INTEGER NOT NULL, PRIMARY KEY (station, stream)
) WITHOUT ROWID;
INSERT INTO "streams" VALUES('ridge','s',3);
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_by_station ON events (station, at);
CREATE INDEX events_by_label ON events (label, at);
CREATE INDEX events_by_both ON events (station, label, at);
CREATE INDEX reviewed_events ON events (at) WHERE verdict IS NOT NULL;
CREATE INDEX notices_by_route ON notices (route, late)
;
COMMIT;
PRAGMA user_version = 1;
