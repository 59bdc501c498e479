"""A stand-in for a member's gateway, for what a real server cannot be made to do on cue."""

import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import free_port


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hook = self.server.hooks.get(self.path.removeprefix("/v3/"), lambda _, forward: forward())
        reply = hook(request, lambda: self.forward(request))
        if reply is None:
            self.close_connection = True
            return
        status, body = reply
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def forward(self, request):
        connection = http.client.HTTPConnection("127.0.0.1", self.server.backend, timeout=120)
        try:
            connection.request(self.command, self.path, request)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def log_message(self, *_):
        pass


class Relay(ThreadingHTTPServer):
    """Passes calls on to the port `backend`, except those in `hooks`.

    hooks["kv/range"] gets the request's body and a function that passes it on and returns
    (status, body). The hook returns such a pair, or None to hang up.
    """

    def __init__(self, backend):
        super().__init__(("127.0.0.1", free_port()), Handler)
        self.backend = backend
        self.hooks = {}
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def edit_status(self, edit):
        """edit() changes the decoded reply in place."""
        def hook(_, forward):
            status, body = forward()
            reply = json.loads(body)
            edit(reply)
            return status, json.dumps(reply).encode()

        self.hooks["maintenance/status"] = hook

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
