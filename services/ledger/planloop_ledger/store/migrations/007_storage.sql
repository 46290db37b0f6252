-- A large blob is a row of smaller ones, which other blobs may share: `parts` holds their digests, 32 bytes each.
-- A blob without `parts` has rows in blob_pieces: one, or if format 1 stored it, one for every 4 MiB.
ALTER TABLE blobs ADD COLUMN parts bytea, ALTER COLUMN parts SET STORAGE EXTERNAL;
ALTER TABLE blob_pieces
    ADD COLUMN compressed boolean NOT NULL DEFAULT false,
    DROP COLUMN stored_at,
    ALTER COLUMN data SET STORAGE EXTERNAL;
DELETE FROM blob_pieces WHERE NOT EXISTS (SELECT FROM blobs WHERE blobs.digest = blob_pieces.digest);

-- A task's manifest, unless it is small enough to stay in the task's first event. Each id is a hash of the content.
CREATE TABLE snapshot_pages (id uuid PRIMARY KEY, entries text NOT NULL, digests bytea[] NOT NULL);
CREATE TABLE snapshots (id uuid PRIMARY KEY, pages uuid[] NOT NULL);
CREATE TABLE task_snapshots (task_id text PRIMARY KEY, snapshot uuid NOT NULL);

-- Which files' contents a task still holds: 'all', only its 'changes', or 'none'.
-- A task of format 1 holds all, and is 'exempt' from pruning that nobody asked for.
ALTER TABLE tasks ADD COLUMN contents text NOT NULL DEFAULT 'exempt';
ALTER TABLE tasks ALTER COLUMN contents SET DEFAULT 'all';
