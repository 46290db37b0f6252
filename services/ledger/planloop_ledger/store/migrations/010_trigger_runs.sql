-- The table `schedules` now holds watches too. It keeps the name under which backups have it.
CREATE TABLE trigger_runs (
    trigger text NOT NULL REFERENCES schedules ON DELETE CASCADE,
    id text NOT NULL,
    number bigint NOT NULL,
    -- A watch's file, or '' for a schedule.
    path text NOT NULL,
    stamp text,
    outputs text[] NOT NULL,
    is_open boolean NOT NULL,
    has_failed boolean NOT NULL,
    revision integer NOT NULL,
    run text NOT NULL,
    PRIMARY KEY (trigger, id),
    UNIQUE (trigger, number)
);
CREATE INDEX ON trigger_runs (trigger, path, number);
CREATE INDEX ON trigger_runs (trigger, stamp);
CREATE INDEX ON trigger_runs USING gin (outputs);
CREATE INDEX ON trigger_runs (number) WHERE is_open;
CREATE INDEX ON trigger_runs (trigger) WHERE has_failed;

-- Each schedule's last run may be under way, or not yet written back.
INSERT INTO trigger_runs
SELECT name, id, 1, '', NULL, '{}', true, false, 0,
       json_build_object('id', id, 'trigger', name, 'state', 'running', 'has_task', true,
                         'as_of', created_at, 'started_at', created_at)
FROM schedules JOIN tasks ON id = substring(schedule FROM '.*"last_task":"([A-Za-z0-9_-]+)","last_run":');
