"""Stands before the API server, for the faults that a real one cannot be made to have at will."""

import contextlib
import http.client
import http.server
import json
import ssl
import threading
from typing import Callable, NamedTuple, Optional, Union

from harness import free_port

from .apiserver import ApiServer

LOSE_REPLY = "lose the reply"
ALWAYS = -1  # For `times`.


class Request(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]


class Reply(NamedTuple):
    code: int
    body: object
    headers: dict[str, str] = {}


class Proxy:
    """`intercept` answers a request itself, passes it on with None, or has its reply lost."""

    def __init__(self, server: ApiServer, prefix: str = "") -> None:
        self.server, self.prefix = server, prefix
        self.requests: list[Request] = []
        self.intercept: Callable[[Request], Union[Reply, str, None]] = lambda request: None
        port = free_port()
        self.url = f"https://127.0.0.1:{port}{prefix}"
        handler = type("Handler", (_Handler,), {"proxy": self})
        self._listener = http.server.ThreadingHTTPServer(("127.0.0.1", port), handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*server.pki.server)
        self._listener.socket = context.wrap_socket(self._listener.socket, server_side=True)
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()

    def once(self, method: str, part: str, answer: Union[Reply, str], times: int = 1) -> list:
        """Gives the answer to the first requests that have `part` in their path. Returns those."""
        hit: list[Request] = []
        others = self.intercept

        def intercept(request: Request) -> Union[Reply, str, None]:
            if request.method != method or part not in request.path or len(hit) == times:
                return others(request)
            hit.append(request)
            return answer

        self.intercept = intercept
        return hit

    def __enter__(self) -> "Proxy":
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown()
        self._listener.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    proxy: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _begin(self, code: int, headers: dict[str, str]) -> None:
        self.send_response(code)
        for name, value in {**headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, chunk: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def _forward(self, request: Request, body: Optional[bytes], lose: bool) -> None:
        assert request.path.startswith(self.proxy.prefix)
        with contextlib.closing(self.proxy.server.connect()) as upstream:
            upstream.request(request.method, request.path[len(self.proxy.prefix):], body,
                             request.headers)
            response = upstream.getresponse()
            if lose:
                self._begin(504, {})
                return
            self._begin(response.status, {})
            while chunk := response.read1():
                self._send(chunk)

    def _serve(self) -> None:
        request = Request(self.command, self.path, dict(self.headers))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        self.proxy.requests.append(request)
        answer = self.proxy.intercept(request)
        with contextlib.suppress(OSError, http.client.HTTPException):
            if isinstance(answer, Reply):
                self._begin(answer.code, answer.headers)
                self._send(json.dumps(answer.body).encode() + b"\n")
            else:
                self._forward(request, body, answer == LOSE_REPLY)
            self._send(b"")

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, *_: object) -> None:
        pass
