BEGIN TRANSACTION;
CREATE TABLE events (
        id TEXT PRIMARY KEY, open INTEGER NOT NULL, payload TEXT NOT NULL, boot TEXT, clock_offset REAL
    );
INSERT INTO "events" VALUES('5ba93732f92e-1',0,'{"v":1,"station":"ridge","stream":"5ba93732f92e","seq":2,"start":"2027-01-02T05:41:00.000Z","end":"2027-01-02T05:41:09.000Z","clock_synced":true,"id":"5ba93732f92e-1","phase":"end","label":"gibbon","score":0.9,"model":"m","alert":"2027-01-02T05:41:02.000Z"}','',NULL);
INSERT INTO "events" VALUES('5ba93732f92e-2',1,'{"v":1,"station":"ridge","stream":"5ba93732f92e","seq":3,"start":"2027-01-02T05:41:00.000Z","end":null,"clock_synced":true,"id":"5ba93732f92e-2","phase":"start","label":"chainsaw","score":0.9,"model":"m","alert":"2027-01-02T05:41:02.000Z"}','',NULL);
CREATE TABLE messages (
        n INTEGER PRIMARY KEY, stream TEXT NOT NULL, seq INTEGER NOT NULL, topic TEXT NOT NULL,
        payload TEXT NOT NULL, waiting INTEGER NOT NULL, boot TEXT, clock_offset REAL, UNIQUE (stream, seq)
    );
INSERT INTO "messages" VALUES(1,'5ba93732f92e',1,'panthoot/ridge/detection','{"v":1,"station":"ridge","stream":"5ba93732f92e","seq":1,"start":"2027-01-02T05:41:00.000Z","end":null,"clock_synced":true,"id":"5ba93732f92e-1","phase":"start","label":"gibbon","score":0.9,"model":"m","alert":"2027-01-02T05:41:02.000Z"}',0,'',NULL);
INSERT INTO "messages" VALUES(2,'5ba93732f92e',2,'panthoot/ridge/detection','{"v":1,"station":"ridge","stream":"5ba93732f92e","seq":2,"start":"2027-01-02T05:41:00.000Z","end":"2027-01-02T05:41:09.000Z","clock_synced":true,"id":"5ba93732f92e-1","phase":"end","label":"gibbon","score":0.9,"model":"m","alert":"2027-01-02T05:41:02.000Z"}',1,'',NULL);
INSERT INTO "messages" VALUES(3,'5ba93732f92e',3,'panthoot/ridge/detection','{"v":1,"station":"ridge","stream":"5ba93732f92e","seq":3,"start":"2027-01-02T05:41:00.000Z","end":null,"clock_synced":true,"id":"5ba93732f92e-2","phase":"start","label":"chainsaw","score":0.9,"model":"m","alert":"2027-01-02T05:41:02.000Z"}',1,'',NULL);
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
INSERT INTO "meta" VALUES('events',2);
INSERT INTO "meta" VALUES('hardware','pi');
INSERT INTO "meta" VALUES('openings',1);
INSERT INTO "meta" VALUES('seq',3);
INSERT INTO "meta" VALUES('stream','5ba93732f92e');
CREATE INDEX open_events ON events (open) WHERE open;
CREATE INDEX outbox ON messages (topic, n) WHERE waiting
    ;
COMMIT;
PRAGMA user_version = 1;
