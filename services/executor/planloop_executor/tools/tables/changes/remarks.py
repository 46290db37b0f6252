"""What a request says beside the change. A small model makes a condition of every figure, and SQL of a question."""

from planloop_executor.tools.texts.passages import sentences_of
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt

_FEWEST_SENTENCES = 3
_GIST_TOKENS = 120
_QUESTION_TOKENS = 40


class Remarks:
    """A request, from which they can be left out."""

    def __init__(self, request: str, model: Model) -> None:
        self.request = request.strip()
        self.left_out: list[str] = []
        self._model = model
        self._question: str | None = None

    async def question(self) -> str:
        """The request's last words, if they ask to be told something. The planner has that answered afterwards."""
        if self._question is None:
            prompt = load_prompt(__package__, "last_question").fill(request=self.request)
            reply = await self._model.ask(prompt, role="judge", max_tokens=_QUESTION_TOKENS, pattern=r"[^\n]+")
            self._question = reply.text.strip()
        return self._question if self.request.removesuffix(self._question) not in ("", self.request) else ""

    async def leave_out(self) -> bool:
        """Whether there were any."""
        self.request, self.left_out = await _without_figures(self.request, self._model)
        if not self.left_out and (question := await self.question()):
            self.request, self.left_out = self.request.removesuffix(question).strip(), [question]
        return bool(self.left_out)


async def _without_figures(request: str, model: Model) -> tuple[str, list[str]]:
    """The rest of the request, and the sentences of whose figures the model's gist has half at most.

    The gist itself is not used, since a small model may turn an exception round as it shortens.
    """
    sentences = sentences_of(request)
    with_figures = [sentence for sentence in sentences if _figures(sentence)]
    if len(sentences) < _FEWEST_SENTENCES or not with_figures:
        return request, []
    prompt = load_prompt(__package__, "gist").fill(request=request)
    gist = await model.ask(prompt, role="judge", max_tokens=_GIST_TOKENS)
    remarks = [sentence for sentence in with_figures if _share_kept(sentence, gist.text) <= 1 / 2]
    if gist.truncated or not 0 < len(remarks) < len(sentences):
        return request, []
    for remark in remarks:
        request = request.replace(remark, "")
    return request.strip(), remarks


def _share_kept(sentence: str, gist: str) -> float:
    return len(_figures(sentence) & _figures(gist)) / len(_figures(sentence))


def _figures(text: str) -> set[str]:
    return set("".join(char if char.isdigit() else " " for char in text).split())
