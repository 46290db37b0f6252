import pytest

from planloop_contracts.figures import figures_in, numbers_in, unfounded_figures

SOURCES = ["region,total,share\nNorth,1234567.891,0.1372\n12,345,2024-03-05", "p = 3.2e-05"]


@pytest.mark.parametrize(
    "text",
    [
        "1,234,567.89",
        "1.234.567,89 €",
        "1 234 568",
        "1.23 million",
        "1,230,000",
        "13.7%",
        "14 %",
        "12 and 345",
        "on 5.3.2024",
        "0.000032",
    ],
)
def test_a_figure_may_be_spelled_and_rounded_in_any_usual_way(text):
    assert unfounded_figures(text, SOURCES) == []


def test_numbers_are_found_with_or_without_their_signs():
    text = "From 1,200.50 take -3 on 1-2, then 4,5"
    assert (numbers_in(text), figures_in(text)) == ([1200.5, 3, 1, 2, 4, 5], {1200.5, -3, 1, 2, 4, 5})


@pytest.mark.parametrize("figure", ["1,234,567.98", "13.9", "346", "300", "2023", "1,000,000"])
def test_another_figure_is_found(figure):
    assert unfounded_figures(f"It is {figure}, of 12.", SOURCES) == [figure]
