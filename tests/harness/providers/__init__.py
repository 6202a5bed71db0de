"""Stand-ins for the providers' APIs, on loopback. Each refuses what the real one does, and asks a scripted model.

The model sees every request in the shape of OpenAI's Chat API, with three more keys: `is_forced`, `is_thinking`,
and `wire`, which is the body as it came.
"""

from __future__ import annotations

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from ..model import Json, Model, Reply, Request
from . import anthropic, bedrock, chat, codex, google, kimi, mistral, responses
from .common import RefusedError

_APIS = {
    "anthropic": anthropic,
    "bedrock": bedrock,
    "chat": chat,
    "codex": codex,
    "google": google,
    "kimi": kimi,
    "mistral": mistral,
    "responses": responses,
}
# For a Pi that talks to the stand-in for Bedrock: it speaks no HTTP/2, and AWS's SDK must look for no real account.
BEDROCK_ENV = {
    "AWS_ACCESS_KEY_ID": "none",
    "AWS_SECRET_ACCESS_KEY": "none",
    "AWS_BEDROCK_FORCE_HTTP1": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_MAX_ATTEMPTS": "1",
}
# Pi compresses its requests to Codex. Node has zstd, which Python lacks before 3.14.
_UNZSTD = """readline.createInterface({ input: process.stdin })
  .on("line", (line) => console.log(String(zlib.zstdDecompressSync(Buffer.from(line, "hex")))))"""


class Providers(ThreadingHTTPServer):
    def __init__(self, model: Model) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model
        self.refusals: list[str] = []
        self._node = subprocess.Popen(["node", "-e", _UNZSTD], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._decompressing = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, api: str) -> str:
        return f"http://127.0.0.1:{self.server_port}/{api}"

    def decompress(self, data: bytes) -> bytes:
        assert self._node.stdin and self._node.stdout
        with self._decompressing:
            self._node.stdin.write(f"{data.hex()}\n".encode())
            self._node.stdin.flush()
            return self._node.stdout.readline()

    def close(self) -> None:
        self._node.communicate()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Providers

    def do_POST(self) -> None:
        api = _APIS[self.path.split("/")[1]]
        body = self._body()
        if api is bedrock:
            body["model"] = unquote(self.path.split("/")[-2])
        try:
            request = Request(api.read(body) | {"wire": body})
        except RefusedError as refusal:
            self.server.refusals.append(str(refusal))
            reply = Reply(str(refusal), status=400)
        else:
            reply = self.server.model.reply_to(request)
        if reply.status == 200:
            kind = "application/vnd.amazon.eventstream" if api is bedrock else "text/event-stream"
            frame = bedrock.frame if api is bedrock else _server_sent
            frames = [frame(event) for event in api.events(reply, request.body["is_thinking"])]
            content = b"".join(frames[:-1] if reply.is_cut else frames)
        else:
            kind, content = "application/json", json.dumps(api.error(reply.status, reply.text)).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(content)

    def _body(self) -> Json:
        data = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "zstd":
            data = self.server.decompress(data)
        body: Json = json.loads(data)
        return body

    def log_message(self, format: str, *args: object) -> None:
        pass


def _server_sent(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()
