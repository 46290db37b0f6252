"""Brings a task's changes into a user's folder, and takes them out again, without losing anything of the user's.

`operations` are the few ways in which the folder is changed, and each is safe to interrupt. The `journal` records them.
`forward` chooses and orders them for a task's changes, and `backward` reverses those that the journal holds.
"""

from planloop_workspace.write_back.backward import undo
from planloop_workspace.write_back.forward import has_written, write_back
from planloop_workspace.write_back.journal import start_journal
from planloop_workspace.write_back.moves import find_moves
from planloop_workspace.write_back.outcomes import FileOutcome

__all__ = ["FileOutcome", "find_moves", "has_written", "start_journal", "undo", "write_back"]
