"""A loopback proxy in front of the sandbox's API server, which spoils requests on demand."""

import contextlib
import json
import re
import select
import socket
import ssl
import threading
from collections import Counter
from http.client import HTTPException, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import yaml


class Proxy(ThreadingHTTPServer):
    """`spoil(method, path, user_agent)` returns a status to answer with, or None to pass the request on."""

    def __init__(self, sandbox, kubeconfig):
        super().__init__(("127.0.0.1", 0), _Handler)
        config = yaml.safe_load(sandbox.kubeconfig.read_text())
        self.upstream = urlsplit(config["clusters"][0]["cluster"]["server"])
        self.token = config["users"][0]["user"]["token"]
        self.tls = ssl.create_default_context(cafile=sandbox.state.certificate)
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{self.server_port}"}
        kubeconfig.write_text(yaml.safe_dump(config))
        self.kubeconfig, self.spoiled = kubeconfig, Counter()
        self.spoil = lambda method, path, user_agent: None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status = self.server.spoil(self.command, self.path, self.headers.get("User-Agent", ""))
        with contextlib.suppress(OSError, HTTPException):
            if status:
                self.server.spoiled[status] += 1
                self._refuse(status)
            elif "Upgrade" in self.headers:
                self._tunnel()
            else:
                self._pass_on(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def _refuse(self, status):
        reply = {
            "kind": "Status",
            "apiVersion": "v1",
            "status": "Failure",
            "code": status,
            "message": "spoiled",
        }
        # A watch learns that it has expired from an event within a successful reply.
        self._begin(200 if status == 410 else status, "application/json")
        self.wfile.write(
            json.dumps({"type": "ERROR", "object": reply} if status == 410 else reply).encode() + b"\n"
        )

    def _tunnel(self):
        """A port-forward. One thread serves both ways, since a TLS socket takes no two."""
        upstream, local = self.server.upstream, self.connection
        headers = dict(self.headers) | {"Authorization": f"Bearer {self.server.token}"}
        lines = [f"GET {self.path} HTTP/1.1", *(f"{key}: {value}" for key, value in headers.items()), "", ""]
        plain = socket.create_connection((upstream.hostname, upstream.port))
        with self.server.tls.wrap_socket(plain, server_hostname=upstream.hostname) as remote:
            remote.sendall("\r\n".join(lines).encode())
            remote.settimeout(0.1)  # A session ticket makes it readable, and is no data.
            while True:
                for source in select.select([local, remote], [], [])[0]:
                    with contextlib.suppress(TimeoutError):
                        if not (data := source.recv(2**16)):
                            return
                        (remote if source is local else local).sendall(data)

    def _pass_on(self, body):
        upstream = self.server.upstream
        with contextlib.closing(
            HTTPSConnection(upstream.hostname, upstream.port, context=self.server.tls)
        ) as server:
            headers = {
                key: self.headers[key]
                for key in ("Accept", "Content-Type", "User-Agent")
                if key in self.headers
            }
            # Short watches, so that many are opened and some can be spoiled.
            path = re.sub(r"timeoutSeconds=\d+", "timeoutSeconds=1", self.path)
            server.request(
                self.command, path, body, headers | {"Authorization": f"Bearer {self.server.token}"}
            )
            response = server.getresponse()
            self._begin(response.status, response.getheader("Content-Type", ""))
            while chunk := response.read1():
                self.wfile.write(chunk)

    def _begin(self, status, content_type):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def log_message(self, *_):
        pass
