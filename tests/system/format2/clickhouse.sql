-- The tables as profd 0.2 makes them.

-- Up to 256 rows of one profile of one bucket. Read it with FINAL, and choose one kind. Beside `cpu`
-- and `wall` there are `KIND/thinned`, a few rows that stand for all, and `KIND/processes`, which has
-- only the labels of each process.
CREATE TABLE IF NOT EXISTS samples (
    hour         UInt32,
    sender       UInt32,
    kind         String,
    since_ms     UInt64,
    bucket       UInt64,
    part         UInt32,
    until_ms     UInt64,
    host         String,
    tags         Array(String),  -- the host's labels, as KEY=VALUE
    frequency_hz UInt32,
    counters     Array(UInt64),  -- in part 0, ordered as in the table `counters` of the history
    processes    Array(UInt64),  -- in part 0: those of all parts, to be counted cheaply
    label_ids    Array(UInt64),
    stack_ids    Array(UInt64),
    leaf_ids     Array(UInt64),  -- only in the rows of format 1
    classes      Array(UInt8),   -- 1 if the leaf is the kernel's, plus twice why the stack was cut
    counts       Array(UInt32),
    weights      Array(UInt64),
    spreads      Array(Float32)  -- the samples' squared weights, summed, over the row's
) ENGINE = ReplacingMergeTree PARTITION BY hour ORDER BY (kind, since_ms, bucket, part)
SETTINGS index_granularity = 256;

CREATE TABLE IF NOT EXISTS labels (
    hour       UInt32,
    sender     UInt32,
    id         UInt64,
    process    UInt64,
    exec_count UInt32,
    pid        UInt32,
    line       Array(UInt32),  -- its pid, and its ancestors'
    comm       String,
    thread     String,
    uid        UInt32,
    cgroup     String,
    host       String,
    privileged UInt32,
    tid        UInt32,
    cause      UInt32,
    state      String,
    iowait     UInt32,
    syscall    String,
    wchan      String,
    target     String,
    episode    UInt32,
    container_name String,
    image      String,
    pod        String,
    namespace  String,
    workload   String
) ENGINE = ReplacingMergeTree PARTITION BY hour ORDER BY id;

CREATE TABLE IF NOT EXISTS stacks (
    hour      UInt32,
    sender    UInt32,
    id        UInt64,
    frame_ids Array(UInt64)  -- from the leaf to the root
) ENGINE = ReplacingMergeTree PARTITION BY hour ORDER BY id
SETTINGS index_granularity = 128;

CREATE TABLE IF NOT EXISTS frames (
    hour     UInt32,
    sender   UInt32,
    id       UInt64,
    name     String,
    file     String,
    line     UInt32,
    flags    UInt8,   -- 1 inferred, 2 inlined, 4 unnamed
    cut      UInt8,   -- of the mark at the root of an unfinished stack
    code     UInt8,   -- 0 user, 1 kernel, 2 such a mark, 3 Python, 4 made at run time, and other runtimes from 5
    identity String,  -- of the object
    path     String,
    first_line UInt32 -- of its function, or 0
) ENGINE = ReplacingMergeTree PARTITION BY hour ORDER BY id;
