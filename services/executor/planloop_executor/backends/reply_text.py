"""Turns tokens' bytes into text that is safe to send."""

import codecs


class ReplyText:
    """Holds back half a character, and whatever may turn out to be the start of a stop string."""

    def __init__(self, stops: list[str]) -> None:
        self._stops = [stop for stop in stops if stop]
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""
        self.stopped = False

    def add(self, piece: bytes) -> str:
        text = self._held + self._decoder.decode(piece)
        if found := [text.index(stop) for stop in self._stops if stop in text]:
            self.stopped, self._held = True, ""
            return text[: min(found)]
        doubtful = (at for at in range(len(text)) if any(stop.startswith(text[at:]) for stop in self._stops))
        safe = next(doubtful, len(text))
        self._held = text[safe:]
        return text[:safe]

    def rest(self) -> str:
        return self._held
