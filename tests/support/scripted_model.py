"""An OpenAI-compatible server on loopback that says what a test tells it to.

    with ScriptedModel(lambda request: "Hello") as model:
        ...  # model.url, model.requests, model.reply, model.disconnected

`reply(request)` returns one of:
- a str;
- an iterable of pieces, each sent as it comes: a str, a dict (sent as that event), `Finish("length")` or `Cut()`;
- `HttpError(status, message)`, or `Raw(body)` for any other response.

It answers the planner's question on a goal's parts by itself.
"""

import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from planloop_planner.turns.checks.closed import question_on


@dataclass
class Finish:
    """Ends a reply with this finish reason."""

    reason: str = "stop"


class Cut:
    """Closes the connection in the middle of a reply."""


@dataclass
class HttpError:
    status: int
    message: str = "scripted failure"


@dataclass
class Raw:
    """A whole response: a str as it is, anything else as JSON."""

    body: object
    status: int = 200
    content_type: str = "application/json"


def wanted_fields(request):
    """Of the schema that its reply must have."""
    schema = request.get("response_format", {}).get("json_schema", {}).get("schema", {})
    return {name: each for form in schema.get("anyOf", [schema]) for name, each in form.get("properties", {}).items()}


class ScriptedModel:
    def __init__(self, reply, *, models=("scripted",), port=0):
        self.reply = reply
        self.models = models
        """The names for GET /models, or an HttpError or Raw to answer that with."""
        self.requests = []
        self.headers = []
        self.disconnected = threading.Event()
        """Set when a client closes its connection before its reply has ended."""
        self.stopping = threading.Event()
        """Set on exit. A reply that should hang can wait for it."""
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.model = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True
    ended = False

    def log_message(self, *_):
        pass

    def do_GET(self):
        models = self.server.model.models if self.path == "/v1/models" else HttpError(404, "no such route")
        if not isinstance(models, HttpError | Raw):
            models = Raw({"object": "list", "data": [{"id": name, "object": "model"} for name in models]})
        self._send_whole(models)

    def do_POST(self):
        model = self.server.model
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            self._send_whole(HttpError(404, "no such route"))
            return
        model.requests.append(request)
        model.headers.append(self.headers)
        threading.Thread(target=self._watch_client, daemon=True).start()
        is_on_parts = request["messages"][0].get("content") == question_on("", "parts").messages[0].content
        reply = "answer it: tell" if is_on_parts else model.reply(request)
        pieces = [reply] if isinstance(reply, str) else reply
        try:
            if isinstance(reply, HttpError | Raw):
                self._send_whole(reply)
            elif request.get("stream"):
                self._stream(request, pieces)
            else:
                self._send_joined(request, list(pieces))
        except ConnectionError:
            model.disconnected.set()
        finally:
            self.ended = True
            with suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)

    def _watch_client(self):
        with suppress(OSError):
            self.connection.recv(1)
        if not self.ended:
            self.server.model.disconnected.set()

    def _send_whole(self, reply):
        if isinstance(reply, HttpError):
            reply = Raw({"error": {"message": reply.message}}, reply.status)
        body = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.ended = True
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _send_joined(self, request, pieces):
        text = "".join(piece for piece in pieces if isinstance(piece, str))
        reason = next((piece.reason for piece in pieces if isinstance(piece, Finish)), "stop")
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": reason}
        self._send_whole(Raw({"choices": [choice], "usage": _usage(request, text)}))

    def _stream(self, request, pieces):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        text, reason = "", "stop"
        for piece in pieces:
            if isinstance(piece, Cut) or self.server.model.stopping.is_set():
                return
            if isinstance(piece, Finish):
                reason = piece.reason
                break
            if isinstance(piece, str):
                text += piece
                piece = {"choices": [{"index": 0, "delta": {"content": piece}, "finish_reason": None}]}
            self._send_event(piece)
        self.ended = True
        self._send_event({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
        self._send_event({"choices": [], "usage": _usage(request, text)})
        self.wfile.write(b"data: [DONE]\n\n")

    def _send_event(self, event):
        self.wfile.write(f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode())


def _usage(request, text):
    """One token a word."""
    prompt = sum(len(message["content"].split()) for message in request["messages"])
    return {"prompt_tokens": prompt, "completion_tokens": len(text.split())}
