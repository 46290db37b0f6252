"""The outside world of the chaos benchmark: one loopback server that counts calls, and stands in for a model."""

import json
import threading
import time
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL_REPLY = "One piece after another."
_PLAN = json.dumps({"steps": [{"id": "answer", "tool": "ask", "args": {"prompt": "{{goal}}"}}]})
_REPLY_SECONDS = 0.2


class World(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        """The attempt behind each call, by task and step."""
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: World

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        self._begin("application/json")
        self.wfile.write(b'{"data": [{"id": "scripted"}]}')

    def do_POST(self) -> None:
        # Callers are killed at any moment.
        with suppress(ConnectionError, ValueError):
            request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            if self.path == "/count":
                self.server.calls[request["task"], request["step"]].append(request["attempt"])
                self._begin("text/plain")
            else:
                self._stream(_PLAN if '"steps"' in json.dumps(request.get("response_format")) else MODEL_REPLY)

    def _begin(self, content_type: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def _stream(self, text: str) -> None:
        self._begin("text/event-stream")
        for piece, reason in ((text[:4], None), (text[4:], "stop")):
            time.sleep(_REPLY_SECONDS / 2)
            event = {"choices": [{"index": 0, "delta": {"content": piece}, "finish_reason": reason}]}
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")
