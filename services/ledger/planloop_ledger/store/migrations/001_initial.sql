-- Users' text can hold NUL, which text and jsonb refuse. So documents are JSON kept as text, where it is escaped.

-- The truth, and the outbox. A rejected goal has a fact but no task.
CREATE TABLE events (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    task_id text,
    sequence integer NOT NULL,
    id text NOT NULL,
    type text NOT NULL,
    traceparent text NOT NULL,
    reply_to text,
    fact text NOT NULL,
    UNIQUE (task_id, sequence)
);

CREATE TABLE outbox (published bigint NOT NULL);
INSERT INTO outbox VALUES (0);

-- A projection of the events, for lists and for finding unfinished work.
CREATE TABLE tasks (
    id text PRIMARY KEY,
    parent text,
    project text NOT NULL,
    goal bytea NOT NULL,
    priority integer NOT NULL,
    status text NOT NULL,
    settled boolean NOT NULL,
    unpulled boolean NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    rated_good boolean
);
CREATE INDEX ON tasks (created_at);
CREATE INDEX ON tasks (parent) WHERE parent IS NOT NULL;
CREATE INDEX ON tasks (priority DESC, created_at) WHERE NOT settled;

-- A blob has its row here only once all its pieces are stored and its digest is verified.
CREATE TABLE blobs (
    digest text PRIMARY KEY,
    size bigint NOT NULL,
    touched_at timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE blob_pieces (
    digest text NOT NULL,
    index integer NOT NULL,
    data bytea NOT NULL,
    stored_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (digest, index)
);
CREATE TABLE task_blobs (
    task_id text NOT NULL,
    digest text NOT NULL,
    PRIMARY KEY (task_id, digest)
);
CREATE INDEX ON task_blobs (digest);

-- The empty blob belongs to no task and is never collected: it stands in for protected files.
INSERT INTO blobs VALUES (encode(sha256(''), 'hex'), 0, 'infinity');
INSERT INTO blob_pieces VALUES (encode(sha256(''), 'hex'), 0, '');

CREATE TABLE model_calls (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text NOT NULL UNIQUE,
    task_id text NOT NULL,
    step_id text,
    role text NOT NULL,
    executor text NOT NULL,
    model text NOT NULL,
    outcome text NOT NULL,
    prompt_tokens integer NOT NULL,
    reply_tokens integer NOT NULL,
    seconds float NOT NULL,
    cost float NOT NULL,
    ended_at timestamptz NOT NULL,
    record text NOT NULL
);
CREATE INDEX ON model_calls (task_id);
CREATE INDEX ON model_calls (executor, model, role, position);

-- A projection of the events: each attempt at a step that ended with a verdict. The outcome is 'ok' or an error's code.
CREATE TABLE step_runs (
    task_id text NOT NULL,
    step_id text NOT NULL,
    plan_version integer NOT NULL,
    tool text,
    outcome text NOT NULL,
    checked boolean NOT NULL,
    seconds float NOT NULL,
    expected_seconds float,
    ended_at timestamptz NOT NULL
);
CREATE INDEX ON step_runs (task_id);
CREATE INDEX ON step_runs (tool, ended_at);

CREATE TABLE records (
    kind text NOT NULL,
    project text NOT NULL,
    key text NOT NULL,
    version integer NOT NULL,
    words tsvector NOT NULL,
    record text NOT NULL,
    PRIMARY KEY (kind, project, key, version)
);

CREATE TABLE tools (name text PRIMARY KEY, backend text NOT NULL, spec text NOT NULL);
CREATE TABLE saved_plans (name text NOT NULL, version integer NOT NULL, plan text, PRIMARY KEY (name, version));
CREATE TABLE schedules (name text PRIMARY KEY, schedule text NOT NULL);
CREATE TABLE trust (project text NOT NULL, kind text NOT NULL, approvals integer NOT NULL, PRIMARY KEY (project, kind));
