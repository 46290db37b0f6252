# planloop run "Fix the bug that makes the tests fail" --workspace examples/repair --read-only tests/
setup: python -m pip install --ignore-installed -r requirements.txt
test: python -m unittest discover -s tests
