"""The quality benchmark: data, a solver, a scorer and a report. docs/quality.md describes it."""
