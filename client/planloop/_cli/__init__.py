"""The command line."""

import gc

# A command spends most of its life importing, which makes many objects and no garbage.
gc.set_threshold(500_000)
