"""A scripted model that plans, and writes the SQL that it is told to."""

import json

from tests.support.planning import planner
from tests.support.scripted_model import wanted_fields


def teacher(*turns, sql=None, same=None):
    """`sql` maps words of a question to its statement, and `same` is its verdict on a recipe for a goal."""

    def otherwise(request):
        wanted, asked = wanted_fields(request), request["messages"][-1]["content"]
        if "same" in wanted:
            return json.dumps({"difference": "", "same": False, "values": {}} | (same or {}))
        if "from" in wanted:
            return json.dumps({"asks": "it", "from": wanted["from"]["enum"][0]})
        return next((statement for words, statement in (sql or {}).items() if words in asked), "yes")

    return planner(*turns, otherwise=otherwise)
