-- How far an ended task met its goal, and the parts that it left, as a JSON list.
ALTER TABLE tasks ADD COLUMN outcome text, ADD COLUMN parts_left text;
UPDATE tasks SET outcome = CASE status WHEN 'completed' THEN 'done' ELSE 'not_done' END
    WHERE status IN ('completed', 'failed', 'cancelled');
-- Earlier tasks recorded a step that failed under `on_error: continue` only as this warning.
UPDATE tasks SET outcome = 'partial'
    WHERE id IN (SELECT task_id FROM events
                 WHERE type = 'planning.plan_completed' AND fact LIKE '%"step % failed, and the plan went on: %')
    AND id NOT IN (SELECT task_id FROM events WHERE type = 'planning.answer_given');
