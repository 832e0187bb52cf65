BEGIN TRANSACTION;
CREATE TABLE effort (
    station TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL, analysed_s REAL NOT NULL,
    synced INTEGER NOT NULL, message TEXT NOT NULL
);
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
INSERT INTO "events" VALUES(1,'card','/survey/card/R1_20270102_060000.wav 2.0 gibbon','gibbon',8.44421851525048117181e-01,0,0.97,1,0,'{"file": "/survey/card/R1_20270102_060000.wav", "label": "gibbon", "start_s": 2.0, "end_s": 4.0, "score": 0.97, "start": null, "id": "/survey/card/R1_20270102_060000.wav 2.0 gibbon", "station": "card"}','background','here',1);
INSERT INTO "events" VALUES(2,'card','/survey/card/R1_20270101_060000.wav 12.0 gibbon','gibbon',7.57954402940302474078e-01,0,0.97,1,0,'{"file": "/survey/card/R1_20270101_060000.wav", "label": "gibbon", "start_s": 12.0, "end_s": 14.0, "score": 0.97, "start": null, "id": "/survey/card/R1_20270101_060000.wav 12.0 gibbon", "station": "card"}','Gibbon','here',1);
INSERT INTO "events" VALUES(3,'card','/survey/card/R1_20270102_060000.wav 12.0 gibbon','gibbon',0.420571580830845,0,0.97,1,0,'{"file": "/survey/card/R1_20270102_060000.wav", "label": "gibbon", "start_s": 12.0, "end_s": 14.0, "score": 0.97, "start": null, "id": "/survey/card/R1_20270102_060000.wav 12.0 gibbon", "station": "card"}','gibbon','here',1);
INSERT INTO "events" VALUES(4,'card','/survey/card/R1_20270101_060000.wav 22.0 gibbon','gibbon',2.58916750292963349089e-01,0,0.97,1,0,'{"file": "/survey/card/R1_20270101_060000.wav", "label": "gibbon", "start_s": 22.0, "end_s": 24.0, "score": 0.97, "start": null, "id": "/survey/card/R1_20270101_060000.wav 22.0 gibbon", "station": "card"}',NULL,'here',1);
INSERT INTO "events" VALUES(5,'card','/survey/card/R1_20270101_060000.wav 2.0 gibbon','gibbon',5.11274721368608520144e-01,0,0.97,1,0,'{"file": "/survey/card/R1_20270101_060000.wav", "label": "gibbon", "start_s": 2.0, "end_s": 4.0, "score": 0.97, "start": null, "id": "/survey/card/R1_20270101_060000.wav 2.0 gibbon", "station": "card"}',NULL,'here',0);
INSERT INTO "events" VALUES(6,'card','/survey/card/R1_20270101_060000.wav 32.0 gibbon','gibbon',4.0493413745041428875e-01,0,0.97,1,0,'{"file": "/survey/card/R1_20270101_060000.wav", "label": "gibbon", "start_s": 32.0, "end_s": 34.0, "score": 0.97, "start": null, "id": "/survey/card/R1_20270101_060000.wav 32.0 gibbon", "station": "card"}',NULL,'here',0);
INSERT INTO "events" VALUES(7,'card','/survey/card/R1_20270102_060000.wav 32.0 gibbon','gibbon',7.83798589034772619221e-01,0,0.97,1,0,'{"file": "/survey/card/R1_20270102_060000.wav", "label": "gibbon", "start_s": 32.0, "end_s": 34.0, "score": 0.97, "start": null, "id": "/survey/card/R1_20270102_060000.wav 32.0 gibbon", "station": "card"}',NULL,'here',0);
INSERT INTO "events" VALUES(8,'card','/survey/card/R1_20270102_060000.wav 22.0 gibbon','gibbon',3.03312726078927452633e-01,0,0.97,1,0,'{"file": "/survey/card/R1_20270102_060000.wav", "label": "gibbon", "start_s": 22.0, "end_s": 24.0, "score": 0.97, "start": null, "id": "/survey/card/R1_20270102_060000.wav 22.0 gibbon", "station": "card"}',NULL,'here',0);
INSERT INTO "events" VALUES(9,'card','/survey/card/R1_20270101_060000.wav 17.0 gibbon','gibbon',4.76596954152355811729e-01,0,0.85,1,0,'{"file": "/survey/card/R1_20270101_060000.wav", "label": "gibbon", "start_s": 17.0, "end_s": 19.0, "score": 0.85, "start": null, "id": "/survey/card/R1_20270101_060000.wav 17.0 gibbon", "station": "card"}','gibbon','here',1);
INSERT INTO "events" VALUES(10,'card','/survey/card/R1_20270101_060000.wav 7.0 gibbon','gibbon',5.83382039455031198293e-01,0,0.85,1,0,'{"file": "/survey/card/R1_20270101_060000.wav", "label": "gibbon", "start_s": 7.0, "end_s": 9.0, "score": 0.85, "start": null, "id": "/survey/card/R1_20270101_060000.wav 7.0 gibbon", "station": "card"}','argus','here',1);
INSERT INTO "events" VALUES(11,'card','/survey/card/R1_20270102_060000.wav 7.0 gibbon','gibbon',9.08112885195335173271e-01,0,0.85,1,0,'{"file": "/survey/card/R1_20270102_060000.wav", "label": "gibbon", "start_s": 7.0, "end_s": 9.0, "score": 0.85, "start": null, "id": "/survey/card/R1_20270102_060000.wav 7.0 gibbon", "station": "card"}','gibbon','here',1);
INSERT INTO "events" VALUES(12,'card','/survey/card/R1_20270102_060000.wav 17.0 gibbon','gibbon',5.04686855817390256362e-01,0,0.85,1,0,'{"file": "/survey/card/R1_20270102_060000.wav", "label": "gibbon", "start_s": 17.0, "end_s": 19.0, "score": 0.85, "start": null, "id": "/survey/card/R1_20270102_060000.wav 17.0 gibbon", "station": "card"}',NULL,'here',1);
INSERT INTO "events" VALUES(13,'card','/survey/card/R1_20270101_060000.wav 37.0 gibbon','gibbon',2.81837844399703829623e-01,0,0.85,1,0,'{"file": "/survey/card/R1_20270101_060000.wav", "label": "gibbon", "start_s": 37.0, "end_s": 39.0, "score": 0.85, "start": null, "id": "/survey/card/R1_20270101_060000.wav 37.0 gibbon", "station": "card"}',NULL,'here',0);
INSERT INTO "events" VALUES(14,'card','/survey/card/R1_20270101_060000.wav 27.0 gibbon','gibbon',7.55804204157223935567e-01,0,0.85,1,0,'{"file": "/survey/card/R1_20270101_060000.wav", "label": "gibbon", "start_s": 27.0, "end_s": 29.0, "score": 0.85, "start": null, "id": "/survey/card/R1_20270101_060000.wav 27.0 gibbon", "station": "card"}',NULL,'here',0);
INSERT INTO "events" VALUES(15,'card','/survey/card/R1_20270102_060000.wav 37.0 gibbon','gibbon',6.18368996675331628054e-01,0,0.85,1,0,'{"file": "/survey/card/R1_20270102_060000.wav", "label": "gibbon", "start_s": 37.0, "end_s": 39.0, "score": 0.85, "start": null, "id": "/survey/card/R1_20270102_060000.wav 37.0 gibbon", "station": "card"}',NULL,'here',0);
INSERT INTO "events" VALUES(16,'card','/survey/card/R1_20270102_060000.wav 27.0 gibbon','gibbon',2.50506341362440543285e-01,0,0.85,1,0,'{"file": "/survey/card/R1_20270102_060000.wav", "label": "gibbon", "start_s": 27.0, "end_s": 29.0, "score": 0.85, "start": null, "id": "/survey/card/R1_20270102_060000.wav 27.0 gibbon", "station": "card"}',NULL,'here',0);
INSERT INTO "events" VALUES(17,'card','/survey/card/R1_20270102_060000.wav 43.27 background','background',9.09746255968240102873e-01,0,0.0,1,0,'{"file": "/survey/card/R1_20270102_060000.wav", "label": "background", "start_s": 43.27, "end_s": 53.27, "score": 0, "start": null, "id": "/survey/card/R1_20270102_060000.wav 43.27 background", "station": "card"}','gibbon','here',1);
CREATE TABLE gaps (
    station TEXT, stream TEXT, first INTEGER, last INTEGER NOT NULL,
    ask_at REAL NOT NULL, asked INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (station, stream, first)
) WITHOUT ROWID;
CREATE TABLE hours (
    station TEXT, label TEXT, hour INTEGER,
    calls INTEGER NOT NULL DEFAULT 0, listened_s REAL NOT NULL DEFAULT 0,
    PRIMARY KEY (station, label, hour)
) WITHOUT ROWID;
CREATE TABLE labels (label TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO "labels" VALUES('Gibbon');
INSERT INTO "labels" VALUES('argus');
INSERT INTO "labels" VALUES('background');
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
CREATE TABLE streams (
    station TEXT, stream TEXT, top INTEGER NOT NULL, PRIMARY KEY (station, stream)
) WITHOUT ROWID;
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_by_station ON events (station, at);
CREATE INDEX events_by_label ON events (label, at);
CREATE INDEX events_by_both ON events (station, label, at);
CREATE INDEX reviewed_events ON events (at) WHERE verdict IS NOT NULL;
CREATE INDEX notices_by_route ON notices (route, late)
;
COMMIT;
PRAGMA user_version = 1;
