"""Numbers as people write them. The patterns suit both Python and DuckDB."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from planloop_workspace.tables.quoting import literal
from planloop_workspace.tables.values.codes import IDENTIFIER, first_section, first_with_letter
from planloop_workspace.tables.values.column import IS_MISSING, TextColumn, count, matches

_SPACE = " \u2009"
_MINUS = "\\-\u2212\u2013"
_GROUP = f"{_SPACE}'\u2019"
UNIT = (
    r"(?:US|CA|AU|NZ|HK|[ACRS])?\$|[€£¥￥₹₩₽₺₪₫฿₱₦₴%]|zł|Kč|kr|Ft|Rs"
    "|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|SGD|HKD|KRW|TRY|RUB|ILS|AED|RON"
)
_CREDIT, _DEBIT = r"C[Rr]\.?", r"D[RrB]\.?"
_SIGN = f"[+({_MINUS}]"
_BEFORE = rf"'?{_SIGN}?[{_SPACE}]*(?:(?:{UNIT})[{_SPACE}]*{_SIGN}?[{_SPACE}]*)?"
_AFTER = rf"[)\-]?[{_SPACE}]*(?:{UNIT})?\)?(?:[{_SPACE}]*(?:{_CREDIT}|{_DEBIT}))?"


def _spelling(mark: str, group: str) -> str:
    lakhs = rf"[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}"
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_GROUP}][0-9]{{3}})+|{lakhs}"
    return rf"{_BEFORE}(?:(?:{whole})(?:[{mark}][0-9]+)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?{_AFTER}"


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_ANY = re.compile("|".join(_SPELLINGS.values()))
_PLAIN = r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?"
_DOUBTFUL = r"-?[1-9][0-9]{0,2}\.[0-9]{3}"
_NAMES = {".": "a decimal point", ",": "a decimal comma"}
_GROUPED_MONEY = rf"{_SIGN}?(?:(?:US|CA|AU|NZ|HK|[ACS])?\$|[£¥￥₹₩]){_SIGN}?[0-9]+,[0-9]{{3}}\)?"
_OVERRIDE = "the setting decimal_mark overrides that."
_MAX_EXACT_DECIMALS = 6


def looks_numeric(values: Sequence[str]) -> bool:
    return sum(bool(_ANY.fullmatch(value)) for value in values) >= len(values) / 2


@dataclass(frozen=True)
class Numbers:
    """What a column of numbers shows of how they are written."""

    column: TextColumn
    marks: frozenset[str]
    """The decimal marks under which every value can be read."""
    punctuated: bool
    plain: bool
    """Whether DuckDB reads them as they are, given a decimal point."""
    bare: bool = True
    """Whether they have only digits, points, commas and a leading minus."""


def survey(column: TextColumn) -> Numbers | None:
    """None if the column is to stay text."""
    total, plain, punctuated = column.measure(
        "count(*)", count(_PLAIN), "count_if(contains(v, '.') OR contains(v, ','))"
    )
    is_bare = plain == total or column.measure(count("-?[0-9.,]+")) == [total]
    if code := (punctuated and first_section(column)) if is_bare else first_with_letter(column):
        column.remark(f"{code}, like a code, so the column is text, and sorts and compares as text.")
        column.remark("read as numbers for this query.", recast="v::DOUBLE")
        return None
    if plain == total:
        is_proven = "fraction" in column.stored or any(
            "." in v and not re.fullmatch(_DOUBTFUL, v) for v in column.sample
        )
        is_doubtful = not punctuated or (not is_proven and column.measure(count(_DOUBTFUL)) == [punctuated])
        return Numbers(column, frozenset(".," if is_doubtful else "."), punctuated > 0, plain=True)
    point, comma, identifiers = column.measure(*map(count, (*_SPELLINGS.values(), IDENTIFIER)))
    if identifiers:
        column.remark("read as numbers for this query.", recast="v::BIGINT")
        if column.measure("count(DISTINCT strlen(v))") != [1]:
            odd = column.first_value(matches(IDENTIFIER))
            column.remark(f"{odd}, like an identifier, so the column is text, and sorts and compares as text.")
        return None
    if total not in (point, comma) and column.measure(count(_ANY.pattern)) != [total]:
        odd = column.first_value(f"NOT {matches(_ANY.pattern)}")
        column.remark(f"{odd}, which is not a number, so the column is text, and sorts and compares as text.")
        return None
    marks = frozenset(mark for mark, readable in ((".", point), (",", comma)) if readable == total)
    if not marks:
        first, second = (column.first_value(f"NOT {matches(spelling)}") for spelling in _SPELLINGS.values())
        column.remark(f"{first}, but {second}; write them all with one decimal mark.", blocking=True)
        return None
    is_proven = "fraction" in column.stored and "." in marks
    return Numbers(column, frozenset(".") if is_proven else marks, punctuated > 0, False, is_bare)


def choose_mark(numbers: Numbers, setting: str | None, shown: set[str], usual: str | None) -> str | None:
    """`shown` holds the marks that other columns prove, and `usual` the one that the file's format implies."""
    column = numbers.column
    if len(numbers.marks) == 1 or not numbers.punctuated:
        return max(numbers.marks)
    example = column.first_value(matches(".*[.,].*"))
    if setting:
        if shown - {setting}:
            column.remark(f"{example}, read with {_NAMES[setting]} as decimal_mark says, unlike other columns.")
        return setting
    # No one writes pounds or dollars with a decimal comma and three decimals.
    is_money = column.measure(count(_GROUPED_MONEY)) != [0]
    if is_money and shown <= {"."}:
        return "."
    if len(shown) == 1:
        if is_money:
            column.remark(f"{example}, read with a decimal comma as other columns have; {_OVERRIDE}")
        return min(shown)
    if usual and not shown:
        text = f"{example}, read with {_NAMES[usual]} because files of this format usually have one; {_OVERRIDE}"
        column.remark(text, is_note=_has_commas_only_from_a_thousand(column))
        return usual
    column.remark(
        f"{example}, where the mark may separate thousands or decimals; "
        "set decimal_mark (PLANLOOP_DECIMAL_MARK) to '.' or ',', whichever comes before decimals in this file.",
        blocking=True,
    )
    return None


def _has_commas_only_from_a_thousand(column: TextColumn) -> bool:
    """As in 950, 1,200 and 14,530. Decimals would be there in every value, or would vary in length."""
    grouped, small = column.measure(count(".*,.*"), count("[^0-9]*[1-9][0-9]{0,2}[^0-9]*"))
    return grouped > 2 and small > 0


def number_sql(numbers: Numbers, mark: str, unit_column: str | None) -> str | None:
    """SQL that turns `v` into a number, or None if the values are not amounts of one thing."""
    column = numbers.column
    digits, exponents = "v", 0
    if numbers.bare and not (numbers.plain and mark == "."):
        digits = "replace(v, ',', '')" if mark == "." else "replace(replace(v, '.', ''), ',', '.')"
    elif not numbers.bare:
        # With no cents and nothing to set it against, CR is a unit of something else.
        is_counted = not numbers.punctuated and all(re.search(f"{_CREDIT}$", value) for value in column.sample)
        if is_counted or not _has_one_unit(column, unit_column):
            return None
        body = rf"regexp_extract(v, '[{mark}]?[0-9](?:.*[0-9])?')"
        bare = rf"replace(regexp_replace({body}, '[^-0-9eE{mark}]', '', 'g'), ',', '.')"
        negative = f"regexp_matches(v, {literal(f'^[^0-9]*[({_MINUS}]|-[^0-9]*$' + _negative_side(column))})"
        digits = f"(CASE WHEN {negative} THEN '-' ELSE '' END || {bare})"
        [exponents] = column.measure(count(".*[0-9][eE][-+0-9].*"))
    point = f"nullif(strpos({digits}, '.'), 0)"
    whole, decimals = column.measure(
        f"max(coalesce({point} - 1, strlen({digits})))", f"max(strlen({digits}) - {point})"
    )
    # Zeros at the end do not count. Trimming them is slow, and one value without any shows that it is not needed.
    if decimals and not column.first_value(f"strlen({digits}) - {point} = {decimals} AND NOT suffix({digits}, '0')"):
        [decimals] = column.measure(f"max(strlen(rtrim({digits}, '0')) - {point})")
    if exponents or decimals > _MAX_EXACT_DECIMALS or whole + decimals > 18:
        return f"{digits}::DOUBLE"
    # Decimals add up exactly. DuckDB reads the narrow kind fastest, and only the wide kind has room for products.
    return f"{digits}::DECIMAL(18, {decimals})::DECIMAL(38, {decimals})" if decimals else f"{digits}::BIGINT"


def _has_one_unit(column: TextColumn, unit_column: str | None) -> bool:
    """Or whether another column gives each row's currency, so that a query can keep them apart."""
    unit = f"nullif(regexp_extract(v, {literal(UNIT)}), '')"
    units, percents = column.measure(f"count(DISTINCT {unit})", count(".*%.*"))
    if units > 1:
        cells = f"SELECT {column.field_name} AS v FROM {column.table}"
        first = f"(SELECT {unit} FROM ({cells}) WHERE {unit} > '' AND NOT {IS_MISSING} LIMIT 1)"
        one, other = column.first_value(f"{unit} = {first}"), column.first_value(f"{unit} <> {first}")
        if not unit_column:
            column.remark(f"{one}, but {other}, so the column is text: amounts in different units do not add up.")
            return False
        column.remark(f"{one}, but {other}; amounts add up only within each {unit_column!r}.")
    if percents:
        bare = column.first_value("NOT contains(v, '%') AND regexp_matches(v, '[1-9]')")
        mixed = f" But {bare}, with no sign, which is read as it is." if bare else ""
        column.remark(f"percentages are read without their sign, so 12% is 12.{mixed}", is_note=not bare)
    return True


def _negative_side(column: TextColumn) -> str:
    """A further pattern for negatives, where a statement marks credits and debits."""
    total, credits, debits = column.measure("count(*)", count(f".*{_CREDIT}"), count(f".*[^A-Z]{_DEBIT}"))
    if debits:
        column.remark("amounts marked as debits (DR) are negative, and the others positive.", is_note=True)
        return f"|[^A-Z]{_DEBIT}$"
    if 0 < credits < total:
        column.remark("amounts marked as credits (CR) are negative, and the others positive.", is_note=True)
        return f"|{_CREDIT}$"
    return ""
