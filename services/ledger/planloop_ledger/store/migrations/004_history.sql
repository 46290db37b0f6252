-- For estimates: what one step spent on models, and the latest child tasks.
CREATE INDEX ON model_calls (task_id, step_id);
CREATE INDEX ON tasks (updated_at) WHERE parent IS NOT NULL AND status = 'completed';
