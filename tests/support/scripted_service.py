"""An HTTP server on loopback whose routes a test supplies, and the events of two documented protocols.

A route takes the request's JSON and returns a `Response`, or a document to send under status 200.
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Response:
    body: object
    """A document, or an iterator of texts, each sent as it comes."""
    status: int = 200
    headers: dict = field(default_factory=dict)


def lines(documents):
    return Response(json.dumps(document, ensure_ascii=False) + "\n" for document in documents)


def events(documents):
    texts = (f"data: {document if isinstance(document, str) else json.dumps(document)}\n\n" for document in documents)
    return Response(texts, headers={"Content-Type": "text/event-stream"})


class ScriptedService:
    def __init__(self, routes, *, key=None, wrong_key_status=401):
        self.routes = routes
        self.key = key
        self.wrong_key_status = wrong_key_status
        self.requests = []
        """Each is a path and its JSON."""
        self.disconnected = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.service = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def sent(self, ending):
        return [body for path, body in self.requests if path.endswith(ending)]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        service = self.server.service
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        service.requests.append((self.path, body))
        if service.key and (given := self.headers["Authorization"]) != f"Bearer {service.key}":
            reply = Response({"error": f"not a valid key: {given}"}, service.wrong_key_status)
        elif route := service.routes.get(self.path):
            reply = route(body)
        else:
            reply = Response({"error": "no such route"}, 404)
        try:
            self._send(reply if isinstance(reply, Response) else Response(reply))
        except ConnectionError:
            service.disconnected.set()

    do_POST = do_GET

    def _send(self, reply):
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for text in [json.dumps(reply.body)] if isinstance(reply.body, dict) else reply.body:
            self.wfile.write(text.encode())


def openai_events(pieces, reason="stop"):
    for piece in pieces:
        yield {"choices": [{"delta": {"content": piece}}]}
    yield {"choices": [{"delta": {}, "finish_reason": reason}]}
    yield "[DONE]"


def anythingllm_events(pieces):
    for piece in pieces:
        yield {"type": "textResponseChunk", "textResponse": piece, "close": False, "error": False}
    yield {"type": "textResponseChunk", "textResponse": "", "close": True, "error": False}
    metrics = {"prompt_tokens": 11, "completion_tokens": 2}
    yield {"type": "finalizeResponseStream", "close": True, "error": False, "metrics": metrics}
