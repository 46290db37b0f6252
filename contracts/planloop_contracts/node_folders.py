"""Folders that stay on one node. A step that asks for the folder NAME finds its files under `@NAME/`."""

from planloop_contracts.base import Id, Message


def place_of(folder: str) -> str:
    return f"@{folder}/"


class PreviewQuery(Message):
    folder: Id
    goal: str


class FilePreview(Message):
    size: int
    start: bytes


class FolderPreview(Message):
    """Enough of it to plan with."""

    files: dict[str, FilePreview]
