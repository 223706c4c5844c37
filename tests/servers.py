"""A loopback HTTP server that plays whatever part a test gives it."""

import json
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl


@dataclass
class Call:
    """A request that the server got. `flying` counts the calls it had in hand then, this one included."""

    path: str
    headers: dict[str, str]
    json: Any
    at: float
    flying: int

    @property
    def question(self):
        return self.json["messages"][-1]["content"]


@dataclass
class Answer:
    """A body is bytes, an iterator of bytes (sent in chunks), or else a JSON value."""

    status: int = 200
    body: Any = b""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Raw:
    """Bytes to send in place of HTTP, after which the connection is closed."""

    chunks: Any = ()


DROP = Raw()


def completion(content, finish_reason="stop", usage=(7, 3), **message):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content, **message},
        "finish_reason": finish_reason,
    }
    body = {"id": "chatcmpl-1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]}
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": 10}
    return Answer(200, body)


def failure(status, code=None, message="Something went wrong.", headers=None, **error):
    return Answer(status, {"error": {"message": message, "code": code, **error}}, headers or {})


def event(data, name=None):
    """One server-sent event. Data that is not a string goes as JSON."""
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    return (f"event: {name}\n" if name else "").encode() + f"data: {text}\n\n".encode()


def stream(*events, kind="text/event-stream", **headers):
    """An answer in chunks, good for one call. An event is bytes, or else the data of one with no name."""
    chunks = [item if isinstance(item, bytes) else event(item) for item in events]
    return Answer(200, iter(chunks), {"content-type": kind, **headers})


def cut_stream(*events):
    """A stream whose connection drops after these events."""
    body = b"".join(stream(*events).body)
    head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
    return Raw([head, b"%x\r\n%b\r\n" % (len(body), body)])


def echo(call):
    return completion(f"You said: {call.question}")


def in_turn(*answers):
    """A part that gives these answers in order, and then the last one for ever."""
    left = list(answers)
    return lambda call: left.pop(0) if len(left) > 1 else left[0]


def closed_port():
    """A loopback port on which nothing listens."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, play, port):
        super().__init__(("127.0.0.1", port), _Handler)
        self.play = play
        self.calls = []
        self.flying = 0
        self.lock = threading.Lock()
        self.connections = []
        self.closing = threading.Event()  # A part that never answers waits for this.
        self.port = self.server_address[1]
        self.root = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.root}/v1"

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


def _form(content):
    return dict(parse_qsl(content.decode()))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections.append(self.connection)

    def handle_one_request(self):
        # A TLS greeting need not hold the line end that the base class would wait for.
        if self.rfile.peek(1).startswith(b"\x16"):
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            self.close_connection = True
        else:
            super().handle_one_request()

    def do_POST(self):
        server, length = self.server, int(self.headers["content-length"])
        if len(content := self.rfile.read(length)) < length:
            raise ConnectionAbortedError
        headers = {name.lower(): value for name, value in self.headers.items()}
        parse = _form if "urlencoded" in headers.get("content-type", "") else json.loads
        with server.lock:
            server.flying += 1
            call = Call(self.path, headers, parse(content), time.monotonic(), server.flying)
            server.calls.append(call)
        try:
            answer = server.play(call)
        finally:
            with server.lock:
                server.flying -= 1
        if isinstance(answer, Raw):
            self.close_connection = True
            for chunk in answer.chunks:
                self.wfile.write(chunk)
        else:
            self._send(answer)

    def _send(self, answer):
        body = answer.body
        if not isinstance(body, bytes | Iterator):
            body = json.dumps(body).encode()
        size = {"content-length": len(body)} if isinstance(body, bytes) else {"transfer-encoding": "chunked"}
        self.send_response_only(answer.status)
        for name, value in ({"content-type": "application/json"} | size | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if isinstance(body, bytes):
            self.wfile.write(body)
            return
        for chunk in body:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")


@contextmanager
def serve(play=echo, *, port=0, tls=None):
    """Answer each call with `play(call)`, or always with one answer. `tls` is a server's SSLContext."""
    server = Server(play if callable(play) else lambda call: play, port)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
        for connection in server.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        server.closing.set()
