CREATE TABLE tokens (name text PRIMARY KEY, digest text NOT NULL UNIQUE, token text NOT NULL);

-- Positions in the table of events.
CREATE TABLE bookmarks (name text PRIMARY KEY, position bigint NOT NULL);
