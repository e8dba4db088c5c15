-- The history. docs/storage.md describes the packed columns.
-- Times that end in _ms count from the Unix epoch, and spans leave out their end.

-- One start of the daemon.
CREATE TABLE runs (
    id           INTEGER PRIMARY KEY,
    started_ms   INTEGER NOT NULL,
    host         TEXT    NOT NULL,
    boot         INTEGER NOT NULL, -- the first 64 bits of the kernel's boot id
    version      TEXT    NOT NULL,
    capture      TEXT    NOT NULL,
    frequency_hz INTEGER NOT NULL, -- 0 if CPUs were not sampled
    wait_hz      INTEGER NOT NULL, -- 0 if waits were not
    cpus         INTEGER NOT NULL
);

-- Consecutive buckets share a dictionary of names and stacks, and expire with it. A roll-up is a
-- dictionary with one bucket, and both have the same negative id.
CREATE TABLE dictionaries (
    id          INTEGER PRIMARY KEY,
    run         INTEGER NOT NULL REFERENCES runs,
    since_ms    INTEGER NOT NULL,
    until_ms    INTEGER NOT NULL,
    last_bucket INTEGER NOT NULL, -- the last fine bucket that is in it
    recorded_ms INTEGER NOT NULL, -- all the time that had been recorded by its end
    bytes       INTEGER NOT NULL, -- roughly, with its buckets
    level       INTEGER NOT NULL DEFAULT 0, -- 0 for fine buckets
    parent      INTEGER,                    -- the roll-up that has it too; 0 if none ever will
    folded      INTEGER NOT NULL DEFAULT 0, -- it lacks stacks that its children have, or had
    thinned     INTEGER NOT NULL DEFAULT 1  -- its children, if any, no longer add up to it
);

-- The objects that each dictionary refers to, by their hash.
CREATE TABLE mentions (
    dictionary INTEGER NOT NULL REFERENCES dictionaries ON DELETE CASCADE,
    object     INTEGER NOT NULL,
    PRIMARY KEY (dictionary, object)
) WITHOUT ROWID;

CREATE TABLE buckets (
    id         INTEGER PRIMARY KEY,
    dictionary INTEGER NOT NULL REFERENCES dictionaries ON DELETE CASCADE,
    since_ms   INTEGER NOT NULL,
    until_ms   INTEGER NOT NULL,
    words      BLOB, -- packed: what this bucket added to its dictionary
    usage      BLOB  -- packed: the kernel's own accounting, by labels
);
CREATE INDEX buckets_by_dictionary ON buckets (dictionary);

CREATE TABLE profiles (
    bucket  INTEGER NOT NULL REFERENCES buckets ON DELETE CASCADE,
    kind    TEXT    NOT NULL,
    unit    TEXT    NOT NULL, -- of the weight
    samples INTEGER NOT NULL,
    weight  INTEGER NOT NULL,
    stacks  BLOB    NOT NULL, -- packed: samples and weight by labels and stack
    PRIMARY KEY (bucket, kind)
);

-- Only counters that are not zero have a row.
CREATE TABLE counters (
    bucket INTEGER NOT NULL REFERENCES buckets ON DELETE CASCADE,
    name   TEXT    NOT NULL,
    value  INTEGER NOT NULL,
    PRIMARY KEY (bucket, name)
) WITHOUT ROWID;

-- One program run by one process. A row with no comm was not sampled itself: it is an ancestor.
CREATE TABLE processes (
    dictionary INTEGER NOT NULL REFERENCES dictionaries ON DELETE CASCADE,
    id         INTEGER NOT NULL,
    parent     INTEGER NOT NULL, -- an id in the same dictionary, or 0
    pid        INTEGER NOT NULL,
    start_ns   INTEGER NOT NULL, -- since boot
    exec_count INTEGER NOT NULL,
    comm       TEXT,
    PRIMARY KEY (dictionary, id)
) WITHOUT ROWID;

-- Of CPU time only: of wall time, every process would have a row in every bucket.
CREATE TABLE totals (
    bucket        INTEGER NOT NULL REFERENCES buckets ON DELETE CASCADE,
    kind          TEXT    NOT NULL,
    process       INTEGER NOT NULL, -- an id in the bucket's dictionary
    samples       INTEGER NOT NULL,
    weight        INTEGER NOT NULL,
    kernel_weight INTEGER NOT NULL,
    PRIMARY KEY (bucket, kind, process)
) WITHOUT ROWID;

-- What debug info says about the sampled addresses of each ELF file.
CREATE TABLE objects (
    identity TEXT    NOT NULL UNIQUE, -- the build id or a hash, and "@UID" unless root owns the file
    path     TEXT    NOT NULL,
    hash     INTEGER NOT NULL, -- of the identity
    used     INTEGER NOT NULL, -- the bucket that was open when it was last written
    notes    BLOB    NOT NULL  -- packed: names, lines, inlined calls, and where they came from
);

-- The machine code of sampled functions, for annotation. It expires with its object.
CREATE TABLE code (
    identity TEXT    NOT NULL,
    start    INTEGER NOT NULL,
    size     INTEGER NOT NULL,
    sources  INTEGER NOT NULL, -- a fingerprint of the debug info that it was kept with, or 0
    piece    BLOB    NOT NULL, -- packed: its bytes, lines and the names of its calls' targets
    UNIQUE (identity, start)
);

CREATE TRIGGER code_goes_with_its_object AFTER DELETE ON objects
BEGIN
    DELETE FROM code WHERE identity = old.identity;
END;

-- A pin keeps the dictionaries that overlap it, up to its level.
CREATE TABLE pins (
    name     TEXT PRIMARY KEY,
    since_ms INTEGER NOT NULL,
    until_ms INTEGER NOT NULL,
    level    INTEGER NOT NULL
);

CREATE VIEW unpinned AS
SELECT * FROM dictionaries d
WHERE NOT EXISTS (SELECT 1 FROM pins p
                  WHERE d.level <= p.level AND d.since_ms < p.until_ms AND d.until_ms > p.since_ms);

CREATE TABLE marks (
    id    INTEGER PRIMARY KEY AUTOINCREMENT,
    at_ms INTEGER NOT NULL,
    text  TEXT    NOT NULL
);

-- The buckets that have everything once, as finely as it is still kept.
CREATE VIEW finest_buckets AS
WITH RECURSIVE reached (id, thinned) AS (
    SELECT id, thinned FROM dictionaries WHERE NOT coalesce(parent, 0)
    UNION ALL
    SELECT d.id, d.thinned FROM dictionaries d JOIN reached r ON d.parent = r.id AND NOT r.thinned
)
SELECT b.id, b.dictionary, b.since_ms, b.until_ms
FROM reached r JOIN buckets b ON b.dictionary = r.id WHERE r.thinned;

-- For people with nothing but sqlite3.
CREATE VIEW cpu_by_process AS
SELECT datetime(b.since_ms / 1000, 'unixepoch') AS since_utc, b.since_ms, b.until_ms,
       p.pid, p.comm, t.samples, t.weight / 1e9 AS seconds, t.kernel_weight / 1e9 AS kernel_seconds
FROM finest_buckets b
JOIN totals t ON t.bucket = b.id AND t.kind = 'cpu'
JOIN processes p ON p.dictionary = b.dictionary AND p.id = t.process;
