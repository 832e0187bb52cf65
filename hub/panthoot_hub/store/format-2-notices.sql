-- The alerts that rang lately, by which the rest of a chorus is known.
CREATE TABLE rung (route TEXT NOT NULL, label TEXT NOT NULL, station TEXT NOT NULL, at REAL NOT NULL);
CREATE INDEX rung_by_time ON rung (at);

-- What each station had already sent when this store first heard of it. A store that knew it before has NULL.
CREATE TABLE first_health (station TEXT PRIMARY KEY, health TEXT) WITHOUT ROWID;
INSERT INTO first_health SELECT name, NULL FROM stations;
INSERT INTO meta VALUES ('first_health_since', (julianday('now') - 2440587.5) * 86400);
