"""Loopback stand-ins for an API server and for the proxies in front of one."""

import base64
import contextlib
import json
import select
import socket
import ssl
import subprocess
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from websocket import ABNF, frame_buffer


@dataclass
class Seen:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes
    common_name: str | None
    handler: BaseHTTPRequestHandler


def status(code, message="", reason="", **more):
    body = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code}
    return code, {**body, "message": message, "reason": reason, **more}


class Server(ThreadingHTTPServer):
    """`answer(request)` gives a status, a body and perhaps headers, or None if it has written the reply."""

    def __init__(self, answer=lambda request: (200, {"metadata": {}}), tls=None, handler=None):
        super().__init__(("127.0.0.1", 0), handler or Handler)
        self.answer, self.tls, self.seen = answer, tls, []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, request, address):
        with contextlib.suppress(OSError):
            if self.tls:
                request = self.tls.wrap_socket(request, server_side=True)
            with request:
                super().finish_request(request, address)

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        url = urlsplit(self.path)
        certificate = self.connection.getpeercert() if self.server.tls else None
        name = certificate["subject"][-1][0][1] if certificate else None
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Seen(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body, name, self)
        self.server.seen.append(request)
        if reply := self.server.answer(request):
            self.reply(*reply)
        else:
            self.close_connection = True

    do_GET = do_POST = do_PATCH = do_DELETE = do_CONNECT = serve

    def reply(self, code, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(code)
        for key, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(key, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Tunnel(Server):
    """An HTTP and SOCKS5 proxy. It leads to one loopback port, whatever address it is asked for."""

    def __init__(self, port, login=None, tls=None):
        super().__init__(tls=tls, handler=_TunnelHandler)
        self.port, self.login, self.address = port, login, f"127.0.0.1:{self.server_port}"


class _TunnelHandler(Handler):
    rbufsize = 0

    def handle(self):
        if not self.server.tls and self.connection.recv(1, socket.MSG_PEEK) == b"\5":
            self.socks()
        else:
            self.handle_one_request()

    def do_CONNECT(self):
        login = base64.b64decode(self.headers.get("Proxy-Authorization", "")[6:]).decode() or None
        if login != self.server.login:
            return self.reply(407, b"")
        return self.relay(f"connect {self.path.rpartition(':')[0]}", b"HTTP/1.1 200 OK\r\n\r\n")

    def socks(self):
        read, write = self.rfile.read, self.wfile.write
        read(read(2)[1])
        write(b"\5\2" if self.server.login else b"\5\0")
        if self.server.login:
            is_right = (read(read(2)[1]) + b":" + read(read(1)[0])).decode() == self.server.login
            write(b"\1\0" if is_right else b"\1\1")
            if not is_right:
                return
        host = socket.inet_ntoa(read(4)) if read(4)[3] == 1 else read(read(1)[0]).decode()
        read(2)
        self.relay(f"socks {host}", b"\5\0\0\1" + bytes(6))

    def relay(self, route, greeting):
        self.server.seen.append(route)
        with socket.create_connection(("127.0.0.1", self.server.port)) as upstream:
            self.wfile.write(greeting)
            other = {self.connection: upstream, upstream: self.connection}
            while data := (end := select.select(list(other), [], [])[0][0]).recv(2**16):
                other[end].sendall(data)


class Authority:
    """A CA without key identifiers, as older EKS and GKE clusters have. It needs the openssl command."""

    def __init__(self, folder, name="ca"):
        self.folder, self.file, self._key = folder, folder / f"{name}.crt", folder / f"{name}.key"
        self._make(name, "basicConstraints=critical,CA:true", "-signkey", self._key)
        self.data = base64.b64encode(self.file.read_bytes()).decode()

    def issue(self, name, hosts="IP:127.0.0.1,IP:0.0.0.0,DNS:localhost"):
        return self._make(name, f"subjectAltName={hosts}", "-CA", self.file, "-CAkey", self._key)

    def serving(self, *name_and_hosts):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(*name_and_hosts))
        context.load_verify_locations(self.file)
        context.verify_mode = ssl.CERT_OPTIONAL
        return context

    def _make(self, name, extension, *signer):
        certificate, key, request, extensions = (
            self.folder / f"{name}.{e}" for e in ("crt", "key", "csr", "ext")
        )
        extensions.write_text(f"{extension}\nsubjectKeyIdentifier=none\nauthorityKeyIdentifier=none\n")
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", key]
        for command in (
            ["req", "-new", *new_key, "-subj", f"/CN={name}", "-out", request],
            ["x509", "-req", "-in", request, "-extfile", extensions, *signer, "-out", certificate],
        ):
            subprocess.run(["openssl", *command], check=True, capture_output=True)
        return certificate, key


def plugin(code, **more):
    """A user whose exec plugin runs Python `code`, in which `give(...)` prints an ExecCredential."""
    prelude = (
        "import json, os, sys; info = json.loads(os.environ['KUBERNETES_EXEC_INFO'])\n"
        "def give(**status): print(json.dumps({**info, 'spec': {}, 'status': status}))\n"
    )
    version = "client.authentication.k8s.io/v1beta1"
    return {
        "exec": {"apiVersion": version, "command": sys.executable, "args": ["-ISc", prelude + code], **more}
    }


def id_token(name, expires):
    claims = base64.urlsafe_b64encode(json.dumps({"sub": name, "exp": expires}).encode())
    return f"e30.{claims.decode().rstrip('=')}.c2ln"


def frame(data, opcode=ABNF.OPCODE_BINARY):
    return ABNF(1, 0, 0, 0, opcode, 0, data).format()


def kubelet(first=b"", closed=None):
    """Sends the handshake and the first frames in one write. Given an event `closed`, it then echoes."""

    def answer(request):
        stream, port = request.handler, int(request.query["ports"]).to_bytes(2, "little")
        opening = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
        stream.wfile.write(opening + frame(b"\0" + port) + frame(b"\1" + port) + first)

        def read(size):
            if not (data := stream.rfile.read1(size)):
                raise ConnectionError
            return data

        frames = frame_buffer(read, True)
        while closed and (got := frames.recv_frame()).opcode != ABNF.OPCODE_CLOSE:
            stream.wfile.write(frame(got.data))
        if closed:
            closed.set()

    return answer


def kubeconfig(server, cluster=None, user=None, context=None, name="a"):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": server, **(cluster or {})}}],
        "users": [{"name": name, "user": user or {}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **(context or {})}}],
    }
