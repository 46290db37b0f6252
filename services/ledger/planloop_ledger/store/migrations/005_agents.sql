-- Every version of each agent, team and made tool, deletions included.
CREATE TABLE registry (
    kind text NOT NULL,
    name text NOT NULL,
    version integer NOT NULL,
    entry text NOT NULL,
    PRIMARY KEY (kind, name, version)
);

-- The scratch and team folders. In task_blobs, each holds its blobs under 'folder:' and a digest of its key.
CREATE TABLE folders (project text NOT NULL, name text NOT NULL, files text NOT NULL, PRIMARY KEY (project, name));

-- A projection of the events, for the tasks that have an agent or a conversation.
CREATE TABLE task_parties (
    task_id text PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    agent text,
    team text,
    conversation text,
    handover text
);
CREATE INDEX ON task_parties (agent);
CREATE INDEX ON task_parties (conversation);
