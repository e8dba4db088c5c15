-- A fleet's tables on a sharded cluster. On each server, first run clickhouse.sql in a database
-- `profd_shard`, and then this in `profd`. The cluster is `profd` in the servers' remote_servers.
--
-- All of a host's rows go to one shard, so that a row which is sent again meets its twin.

CREATE TABLE IF NOT EXISTS samples AS profd_shard.samples
ENGINE = Distributed(profd, profd_shard, samples, sender);

CREATE TABLE IF NOT EXISTS labels AS profd_shard.labels
ENGINE = Distributed(profd, profd_shard, labels, sender);

CREATE TABLE IF NOT EXISTS stacks AS profd_shard.stacks
ENGINE = Distributed(profd, profd_shard, stacks, sender);

CREATE TABLE IF NOT EXISTS frames AS profd_shard.frames
ENGINE = Distributed(profd, profd_shard, frames, sender);
