"""What steps and child tasks took lately, for estimates."""

from planloop_contracts.estimates import History, Typical
from planloop_ledger.store.database import Pool

_LATEST_RUNS = 30
_TYPICAL = """
    count(*) AS runs, percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds) AS seconds,
    avg(coalesce(tokens, 0))::float AS tokens, avg(coalesce(money, 0)) AS money
"""
_SPENT = "sum(prompt_tokens + reply_tokens) AS tokens, sum(cost) AS money"
# A step's id comes back in its retries and in later plans, so a run's calls are those since the run before it.
_TOOLS = f"""
SELECT tools.name, {_TYPICAL} FROM tools,
LATERAL (
    SELECT * FROM step_runs WHERE tool = tools.name AND outcome = 'ok' AND seconds > 0 ORDER BY ended_at DESC LIMIT $1
) run,
LATERAL (
    SELECT {_SPENT} FROM model_calls call
    WHERE (task_id, step_id) = (run.task_id, run.step_id) AND ended_at <= run.ended_at AND NOT EXISTS (
        SELECT FROM step_runs other WHERE (other.task_id, other.step_id) = (run.task_id, run.step_id)
            AND other.ended_at >= call.ended_at AND other.ended_at < run.ended_at
    )
) spent
GROUP BY tools.name
"""
_CHILDREN = f"""
SELECT {_TYPICAL} FROM (
    SELECT tokens, money, coalesce(planning, 0) + coalesce(steps, 0) AS seconds
    FROM (
        SELECT id FROM tasks WHERE parent IS NOT NULL AND status = 'completed' ORDER BY updated_at DESC LIMIT $1
    ) child,
    LATERAL (
        SELECT {_SPENT}, sum(seconds) FILTER (WHERE role = 'plan') AS planning FROM model_calls WHERE task_id = child.id
    ) spent,
    LATERAL (SELECT sum(seconds) AS steps FROM step_runs WHERE task_id = child.id) worked
) children
"""


async def history(pool: Pool) -> History:
    tools = {row["name"]: Typical.model_validate(dict(row)) for row in await pool.fetch(_TOOLS, _LATEST_RUNS)}
    (children,) = await pool.fetch(_CHILDREN, _LATEST_RUNS)
    return History(tools=tools, children=Typical.model_validate(dict(children)) if children["runs"] else None)
