-- Records are found by terms that the ledger works out, since Postgres's own parsers each know one language.
DELETE FROM records WHERE kind = 'lesson';
ALTER TABLE records
    DROP COLUMN words,
    ADD COLUMN terms text[] NOT NULL DEFAULT '{}',
    ADD COLUMN task_id text REFERENCES tasks ON DELETE CASCADE,
    ADD COLUMN newest boolean NOT NULL DEFAULT true,
    ADD COLUMN stored_at timestamptz NOT NULL DEFAULT now();
CREATE INDEX ON records USING gin (terms);
CREATE INDEX ON records (task_id);
