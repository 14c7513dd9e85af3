-- A ledger as the release with format version 1 stored it. Every later release must open it whole, so never edit this.
CREATE SCHEMA tamp;
SET search_path = tamp;
CREATE TABLE migrations (version integer PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now());
CREATE TABLE tasks (id text PRIMARY KEY, datasource text NOT NULL, start_ms bigint NOT NULL, end_ms bigint NOT NULL,
    mode text NOT NULL, runner text NOT NULL, reason text, payload text, inputs text, config_hash text, inputs_hash
    text, input_segments bigint, input_bytes bigint, timeout_ms bigint, request_id bigint, slots integer, may_drop_rows
    boolean, state text NOT NULL, outcome text, created_ms bigint NOT NULL, started_ms bigint, finished_ms bigint, error
    text, finding text, runner_note text, report text);
CREATE TABLE marks (datasource text, start_ms bigint, end_ms bigint NOT NULL, failures integer, not_before_ms bigint,
    quarantined boolean, outcome text, cause text, task_id text, config_hash text, inputs_hash text, declined_by text,
    minor_touched boolean, finding text, PRIMARY KEY (datasource, start_ms));
CREATE TABLE speeds (datasource text, runner text, samples bigint, mean_bytes float8, mean_ms float8, mean_bytes_squared
    float8, mean_bytes_ms float8, PRIMARY KEY (datasource, runner));
CREATE TABLE accounts (datasource text PRIMARY KEY, paused boolean, bytes_rewritten bigint, bytes_ingested bigint,
    slot_ms float8);
CREATE TABLE outages (since_ms bigint PRIMARY KEY, next_probe_ms bigint, probes integer);
CREATE TABLE requests (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, kind text NOT NULL CHECK (kind IN ('run',
    'cancel', 'retry', 'pause', 'resume')), datasource text NOT NULL, start_ms bigint NOT NULL, end_ms bigint NOT NULL,
    mode text CHECK (mode IN ('major', 'minor')), task_id text, created_ms bigint NOT NULL, sender text NOT NULL DEFAULT
    session_user, accepted boolean, answer text);

INSERT INTO migrations VALUES (1);
INSERT INTO tasks VALUES
    ('done', 'wiki', 0, 10, 'major', 'druid', 'never compacted', NULL, NULL, 'c0', 'i0', 3, 300, 0, 0, 2, false,
     'settled', 'no_progress', 100, 101, 102, 'an error', 'a finding', NULL, '{"phase":"done"}'),
    ('open', 'wiki', 10, 20, 'minor', 'embedded', 'late data', '{"type":"compact"}',
     '[[10,20,"v1",4,500,60,6],[10,20,"v1",5,0,-1,9]]', 'c1', 'i1', 1, 500, 9000, 1, 1, true,
     'committing', NULL, 200, 201, 0, NULL, NULL, '{"placeholder":"p","outputs":["o"]}', NULL);
INSERT INTO marks VALUES ('wiki', 0, 10, 2, 300, true, 'no_progress', 'a cause', 'done', 'c0', 'i0', 'embedded', true, 'a finding');
INSERT INTO speeds VALUES ('wiki', 'druid', 7, 1.5, 2.5, 3.5, 4.5);
INSERT INTO accounts VALUES ('wiki', true, 800, 900, 0.25);
INSERT INTO outages VALUES (400, 500, 3);
INSERT INTO requests (kind, datasource, start_ms, end_ms, mode, created_ms) VALUES ('run', 'wiki', 10, 20, 'minor', 150);
RESET search_path;
