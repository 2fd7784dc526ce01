"""A stand-in for an OpenAI-compatible server, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def answer(content, finish_reason="stop"):
    """The status and the body of a reply."""
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": content}}
    return 200, {"id": "1", "object": "chat.completion", "created": 0, "model": "stand-in", "choices": [choice]}


@contextmanager
def chat_server(respond, prefix, monkeypatch):
    """Serve `respond`, from messages to a status and a body. The variables that start with `prefix` lead to it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            assert (self.path, request["model"]) == ("/v1/chat/completions", "stand-in")
            status, fields = respond(request["messages"])
            body = json.dumps(fields).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv(f"{prefix}_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv(f"{prefix}_API_KEY", "none")
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.setenv(name, "127.0.0.1")
        try:
            yield
        finally:
            server.shutdown()
