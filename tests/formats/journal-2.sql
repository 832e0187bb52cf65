BEGIN TRANSACTION;
CREATE TABLE events (
        id TEXT PRIMARY KEY, open INTEGER NOT NULL, payload TEXT NOT NULL, boot TEXT, clock_offset REAL
    );
INSERT INTO "events" VALUES('57dc47aee6cd-1',0,'{"v":1,"station":"ridge","stream":"57dc47aee6cd","seq":2,"start":"2027-01-02T05:41:00.000Z","end":"2027-01-02T05:41:09.000Z","clock_synced":true,"id":"57dc47aee6cd-1","phase":"end","label":"gibbon","score":0.9,"model":"m","alert":"2027-01-02T05:41:02.000Z"}','boot-1',NULL);
INSERT INTO "events" VALUES('4da7b91a7f83-1',1,'{"v":1,"station":"ridge","stream":"4da7b91a7f83","earlier":[["57dc47aee6cd",2]],"seq":1,"start":"2027-01-02T05:41:00.000Z","end":null,"clock_synced":false,"boot":"boot-2","clock_offset":100.0,"id":"4da7b91a7f83-1","phase":"start","label":"chainsaw","score":0.9,"model":"m","alert":"2027-01-02T05:41:02.000Z"}','boot-2',100.0);
CREATE TABLE messages (
        n INTEGER PRIMARY KEY, stream TEXT NOT NULL, seq INTEGER NOT NULL, topic TEXT NOT NULL,
        payload TEXT NOT NULL, waiting INTEGER NOT NULL, boot TEXT, clock_offset REAL, UNIQUE (stream, seq)
    );
INSERT INTO "messages" VALUES(1,'57dc47aee6cd',1,'panthoot/ridge/detection','{"v":1,"station":"ridge","stream":"57dc47aee6cd","seq":1,"start":"2027-01-02T05:41:00.000Z","end":null,"clock_synced":true,"id":"57dc47aee6cd-1","phase":"start","label":"gibbon","score":0.9,"model":"m","alert":"2027-01-02T05:41:02.000Z"}',0,'boot-1',NULL);
INSERT INTO "messages" VALUES(2,'57dc47aee6cd',2,'panthoot/ridge/detection','{"v":1,"station":"ridge","stream":"57dc47aee6cd","seq":2,"start":"2027-01-02T05:41:00.000Z","end":"2027-01-02T05:41:09.000Z","clock_synced":true,"id":"57dc47aee6cd-1","phase":"end","label":"gibbon","score":0.9,"model":"m","alert":"2027-01-02T05:41:02.000Z"}',1,'boot-1',NULL);
INSERT INTO "messages" VALUES(3,'4da7b91a7f83',1,'panthoot/ridge/detection','{"v":1,"station":"ridge","stream":"4da7b91a7f83","earlier":[["57dc47aee6cd",2]],"seq":1,"start":"2027-01-02T05:41:00.000Z","end":null,"clock_synced":false,"boot":"boot-2","clock_offset":100.0,"id":"4da7b91a7f83-1","phase":"start","label":"chainsaw","score":0.9,"model":"m","alert":"2027-01-02T05:41:02.000Z"}',1,'boot-2',100.0);
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
INSERT INTO "meta" VALUES('events',1);
INSERT INTO "meta" VALUES('hardware','pi');
INSERT INTO "meta" VALUES('identity','23f2a0d3bbd8');
INSERT INTO "meta" VALUES('stream','4da7b91a7f83');
CREATE TABLE streams (n INTEGER PRIMARY KEY, stream TEXT NOT NULL UNIQUE, top INTEGER NOT NULL);
INSERT INTO "streams" VALUES(1,'57dc47aee6cd',2);
INSERT INTO "streams" VALUES(2,'4da7b91a7f83',1);
CREATE INDEX open_events ON events (open) WHERE open;
CREATE INDEX outbox ON messages (topic, n) WHERE waiting
    ;
CREATE INDEX unset_events ON events (boot) WHERE clock_offset IS NOT NULL;
CREATE INDEX unset_messages ON messages (boot) WHERE clock_offset IS NOT NULL
    ;
COMMIT;
PRAGMA user_version = 2;
