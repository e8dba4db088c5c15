-- The history. docs/format.md describes the packed columns.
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

-- Consecutive buckets share a dictionary of names and stacks, and expire with it. A roll-up or a
-- crowd is a dictionary with one bucket, and both have the same negative id.
CREATE TABLE dictionaries (
    id           INTEGER PRIMARY KEY,
    run          INTEGER NOT NULL REFERENCES runs,
    since_ms     INTEGER NOT NULL,
    until_ms     INTEGER NOT NULL,
    booted_ms    INTEGER NOT NULL, -- what the starts of its processes count from
    first_bucket INTEGER NOT NULL, -- these two are the fine buckets that are in it
    last_bucket  INTEGER NOT NULL,
    recorded_ms  INTEGER NOT NULL, -- all the time that had been recorded by its end
    bytes        INTEGER NOT NULL, -- roughly, with its buckets
    crowd_bytes  INTEGER NOT NULL DEFAULT 0, -- of its crowds
    level        INTEGER NOT NULL DEFAULT 0, -- 0 for fine buckets, -1 for a crowd
    parent       INTEGER,                    -- the roll-up that has it too; 0 if none ever will
    folded       INTEGER NOT NULL DEFAULT 0  -- it lacks stacks that its children have, or had
);

-- The short processes of some minutes. Roll-ups have only their sums, and share the crowd.
CREATE TABLE crowds (
    last_bucket    INTEGER PRIMARY KEY, -- it belongs to each roll-up that has this fine bucket
    first_bucket   INTEGER NOT NULL,
    dictionary     INTEGER NOT NULL UNIQUE REFERENCES dictionaries ON DELETE CASCADE,
    cpu_processes  INTEGER NOT NULL,
    wall_processes INTEGER NOT NULL,
    pids           BLOB    NOT NULL -- packed: its own, and their ancestors'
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

-- daemon/profile/profile.c says what each one counts.
CREATE TABLE counters (
    bucket INTEGER PRIMARY KEY REFERENCES buckets ON DELETE CASCADE,
    ring_full INTEGER, store_full INTEGER, mapping_events INTEGER, throttled INTEGER,
    passes_ns INTEGER, runqueue_ns INTEGER, steal_ns INTEGER, throttled_ns INTEGER,
    pressure_known_ns INTEGER, cpu_pressure_ns INTEGER, io_pressure_ns INTEGER,
    memory_pressure_ns INTEGER, user_ns INTEGER, system_ns INTEGER, interrupt_ns INTEGER,
    context_switches INTEGER, page_faults INTEGER, major_faults INTEGER,
    by_thread_ns INTEGER, user_only_ns INTEGER
);

-- Each process's CPU time. profd itself reads the packed columns instead. A sample is in one row:
-- a roll-up or a crowd gets its rows from the finer buckets, as those expire.
CREATE TABLE totals (
    bucket    INTEGER NOT NULL REFERENCES buckets ON DELETE CASCADE,
    pid       INTEGER NOT NULL,
    comm      TEXT    NOT NULL,
    samples   INTEGER NOT NULL,
    cpu_ns    INTEGER NOT NULL,
    kernel_ns INTEGER NOT NULL,
    PRIMARY KEY (bucket, pid, comm)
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

CREATE VIEW pinned AS
SELECT p.name, d.* FROM pins p JOIN dictionaries d
ON d.level BETWEEN 0 AND p.level AND d.since_ms < p.until_ms AND d.until_ms > p.since_ms;

CREATE TABLE marks (
    id    INTEGER PRIMARY KEY AUTOINCREMENT,
    at_ms INTEGER NOT NULL,
    text  TEXT    NOT NULL
);

-- How far the fine buckets have been shipped to a fleet.
CREATE TABLE shipping (
    destination TEXT PRIMARY KEY,
    bucket      INTEGER NOT NULL, -- the last that has been dealt with
    first_new   INTEGER NOT NULL  -- the first that was recorded with this destination set
);

-- For people with nothing but sqlite3.
CREATE VIEW cpu_by_process AS
SELECT datetime(b.since_ms / 1000, 'unixepoch') AS since_utc, b.since_ms, b.until_ms,
       t.pid, t.comm, t.samples, t.cpu_ns / 1e9 AS seconds, t.kernel_ns / 1e9 AS kernel_seconds
FROM buckets b JOIN totals t ON t.bucket = b.id;
