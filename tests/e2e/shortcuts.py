"""Settings that spare each run of the Pulumi CLI its fixed costs. The tests run it hundreds of times."""

import contextlib
import json
import shlex
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class KeyService(BaseHTTPRequestHandler):
    """Vault's transit API, wrapping a stack's key as itself. Pulumi still encrypts secrets with that key."""

    def do_PUT(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = request.get("plaintext") or request["ciphertext"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": {"plaintext": key, "ciphertext": key}}).encode())

    def log_message(self, *_):
        pass


def python_that_remembers_its_packages(folder):
    question, answer, python = "-m pip list -v --format json", folder / "packages.json", folder / "python"
    answer.write_bytes(subprocess.check_output([sys.executable, *question.split()]))
    python.write_text(
        "#!/bin/sh\n"
        f'[ "$*" = "{question}" ] && exec cat {shlex.quote(str(answer))}\n'
        f'exec {shlex.quote(sys.executable)} "$@"\n'
    )
    python.chmod(0o755)
    return str(python)


@contextlib.contextmanager
def shortcuts(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), KeyService) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield {
            # Stretching a passphrase takes up to a second and a half, in every run.
            "PULUMI_OPTION_SECRETS_PROVIDER": "hashivault://stack",
            "VAULT_SERVER_URL": f"http://127.0.0.1:{server.server_port}",
            "VAULT_SERVER_TOKEN": "test",
            # So does `pip list`, by which Pulumi finds the plugins that a program needs.
            "PULUMI_PYTHON_CMD": python_that_remembers_its_packages(folder),
            # The CLI and the provider end before their garbage matters.
            "GOGC": "400",
        }
        server.shutdown()
