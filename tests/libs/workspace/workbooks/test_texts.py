from planloop_workspace.workbooks.calculation import calculate
from tests.support.workbooks import made


def test_formulas_that_treat_text_in_excels_own_way_are_named_and_not_guessed():
    formulas = ["=A1<B1", '=C1&""', '=IFERROR(VALUE("$5"),0)', "=A1<>B1", "=IF(D1>1,A1,B1)&D1"]
    calculation = calculate(made([["Émile", "Zoe", 1234567890123456, 2], formulas]), "a.xlsx")
    assert list(calculation.values["S"].values()) == [True, "Émile2"]
    assert calculation.failures
