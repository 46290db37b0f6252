"""`python -m planloop`."""

from planloop._cli.main import main

main()
