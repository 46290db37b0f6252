"""Sums up each model's latest calls, and what came of them."""

from planloop_contracts.improvement import REPLAY_PROJECT
from planloop_contracts.outcomes import BAD_REPLIES, NOT_THE_MODELS_FAULT, Availability, ModelOutcomes, RoleOutcomes
from planloop_ledger.store.database import Pool

_NO_VERDICT = ["budget_exceeded", "conflict", "rejected", "timeout", "worker_lost", "model_unavailable"]

# The recursion steps through the index from one (executor, model, role) to the next, and so skips the history between.
_LATEST = """
WITH RECURSIVE kinds AS (
    (SELECT executor, model, role FROM model_calls ORDER BY 1, 2, 3 LIMIT 1)
    UNION ALL
    SELECT next.* FROM kinds, LATERAL (
        SELECT executor, model, role FROM model_calls
        WHERE (executor, model, role) > (kinds.executor, kinds.model, kinds.role) ORDER BY 1, 2, 3 LIMIT 1
    ) next
), latest AS (
    SELECT kinds.*, calls.*, outcome = 'ok' OR outcome = ANY($2) AS answered,
           power(0.5, least(greatest(extract(epoch FROM now() - ended_at), 0) / (14 * 86400), 50))::float AS weight
    FROM kinds, LATERAL (
        SELECT position, task_id, step_id, outcome, seconds, cost, ended_at FROM model_calls
        WHERE (executor, model, role) = (kinds.executor, kinds.model, kinds.role) AND outcome <> ALL($1)
        ORDER BY position DESC LIMIT 100
    ) calls
)"""
_AVAILABILITY = f"""{_LATEST}, newest_first AS (
    SELECT *, row_number() OVER history AS place, NOT bool_or(answered) OVER history AS in_outage
    FROM latest WINDOW history AS (PARTITION BY executor, model ORDER BY position DESC)
)
SELECT executor, model,
       sum(weight * power(0.8, place - 1)) AS tries,
       sum(weight * power(0.8, place - 1) * answered::int) AS answers,
       count(*) FILTER (WHERE in_outage) AS failures_in_a_row,
       min(outcome) FILTER (WHERE place = 1) AS last_outcome,
       coalesce(extract(epoch FROM max(ended_at))
                - min(extract(epoch FROM ended_at) - seconds) FILTER (WHERE in_outage), 0) AS failing_seconds,
       extract(epoch FROM now() - max(ended_at)) AS idle_seconds
FROM newest_first GROUP BY executor, model
"""
_BY_ROLE = f"""{_LATEST}, ancestors AS (
    SELECT DISTINCT task_id, task_id AS id, 0 AS height FROM latest
    UNION ALL
    SELECT task_id, parent, height + 1 FROM ancestors JOIN tasks USING (id) WHERE parent IS NOT NULL
), ratings AS (
    -- A child task that has no rating of its own has that of the nearest task above it.
    SELECT DISTINCT ON (task_id) task_id, id AS rated, rated_good FROM ancestors JOIN tasks USING (id)
    WHERE rated_good IS NOT NULL ORDER BY task_id, height
), judged AS (
    SELECT latest.*,
           -- The call that reads a correction had no part in what was rated.
           CASE WHEN role = 'plan' OR step_id IS NOT NULL THEN ratings.rated_good END AS rated_good,
           CASE WHEN latest.outcome <> 'ok' OR run.outcome <> 'ok' THEN 'failed'
                WHEN role = 'plan' AND tasks.status = 'failed' THEN 'failed'
                WHEN role = 'plan' AND tasks.outcome = 'partial' THEN 'partial'
                WHEN run.checked AND tasks.outcome = 'done' THEN 'passed'
                WHEN run.outcome = 'ok' OR role = 'plan' AND tasks.status = 'completed' THEN 'unjudged' END AS verdict,
           -- What is known only of a whole task counts once, however many calls it made.
           weight / count(*) OVER (PARTITION BY executor, model, role, task_id) AS share,
           weight / count(*) OVER (PARTITION BY executor, model, role, rated) AS share_of_rating
    FROM latest JOIN tasks ON tasks.id = task_id LEFT JOIN ratings USING (task_id) LEFT JOIN LATERAL (
        -- For a step, the attempt that made the call. For a plan, a later failure if there is one.
        SELECT outcome, checked FROM step_runs
        WHERE task_id = latest.task_id AND ended_at >= latest.ended_at AND outcome <> ALL($3)
              AND (latest.role = 'plan' OR step_id = latest.step_id)
        ORDER BY latest.role = 'plan' AND outcome = 'ok', ended_at LIMIT 1
    ) run ON true
    WHERE answered AND tasks.project <> $4
)
SELECT executor, model, role, count(*) AS calls,
       coalesce(sum(weight) FILTER (WHERE verdict = 'passed'), 0) AS passed,
       coalesce(sum(share) FILTER (WHERE verdict = 'passed'), 0) AS checked,
       coalesce(sum(CASE verdict WHEN 'failed' THEN weight WHEN 'partial' THEN share END), 0) AS failed,
       coalesce(sum(CASE verdict WHEN 'unjudged' THEN weight WHEN 'partial' THEN weight - share END), 0) AS unjudged,
       coalesce(sum(share_of_rating) FILTER (WHERE rated_good), 0) AS liked,
       coalesce(sum(share_of_rating) FILTER (WHERE NOT rated_good), 0) AS disliked,
       sum(weight * seconds) / sum(weight) AS mean_seconds,
       sum(weight * cost) / sum(weight) AS mean_cost
FROM judged GROUP BY executor, model, role
"""


async def by_model(pool: Pool) -> list[ModelOutcomes]:
    codes = list(NOT_THE_MODELS_FAULT), list(BAD_REPLIES)
    by_role = await pool.fetch(_BY_ROLE, *codes, _NO_VERDICT, REPLAY_PROJECT)
    return [
        ModelOutcomes(
            executor=row["executor"],
            model=row["model"],
            availability=Availability.model_validate(dict(row)),
            roles={
                found["role"]: RoleOutcomes.model_validate(dict(found))
                for found in by_role
                if (found["executor"], found["model"]) == (row["executor"], row["model"])
            },
        )
        for row in await pool.fetch(_AVAILABILITY, *codes)
    ]
