"""Stand-ins for the providers' APIs, on loopback. Each refuses what the real one does, and asks a scripted model.

The model sees every request in the shape of OpenAI's Chat API, with three more keys: `is_forced`, `is_thinking`,
and `wire`, which is the body as it came.
"""

from __future__ import annotations

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ..model import Model, Reply, Request
from . import anthropic, chat, google, responses
from .common import RefusedError

_APIS = {"anthropic": anthropic, "chat": chat, "responses": responses, "google": google}


class Providers(ThreadingHTTPServer):
    def __init__(self, model: Model) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model
        self.refusals: list[str] = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, api: str) -> str:
        return f"http://127.0.0.1:{self.server_port}/{api}"

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Providers

    def do_POST(self) -> None:
        api = _APIS[self.path.split("/")[1]]
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            request = Request(api.read(body) | {"wire": body})
        except RefusedError as refusal:
            self.server.refusals.append(str(refusal))
            reply = Reply(str(refusal), status=400)
        else:
            reply = self.server.model.reply_to(request)
        if reply.status == 200:
            events = api.events(reply, request.body["is_thinking"])
            frames = [f"event: {e.get('type')}\n" * ("type" in e) + f"data: {json.dumps(e)}\n\n" for e in events]
            kind, text = "text/event-stream", "".join(frames[:-1] if reply.is_cut else frames)
        else:
            kind, text = "application/json", json.dumps(api.error(reply.status, reply.text))
        self.send_response(reply.status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass
