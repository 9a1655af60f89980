"""A stand-in for OpenAI's API, which lists one model."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Api(BaseHTTPRequestHandler):
    """A subclass names its `model`, and gives `answer(request)`: a status and a body."""

    def do_GET(self):
        self.reply(200, {"data": [{"id": self.model}]})

    def do_POST(self):
        self.reply(*self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

    def reply(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(api):
    with ThreadingHTTPServer(("127.0.0.1", 0), api) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
