"""Stand-ins for Pulumi's Node.js and Go hosts, which no registry offers: `python hosts.py LANGUAGE ENGINE`.

A stand-in only starts a program that is already compiled, and tells it what the real host would. It does not
install, compile or generate anything, and it names no plugin that the program needs.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from pulumi.runtime.proto import language_pb2, language_pb2_grpc, plugin_pb2

GO_PROGRAM = "./program"


class Host(language_pb2_grpc.LanguageRuntimeServicer):
    def __init__(self, language: str, engine: str) -> None:
        self._language, self._engine = language, engine

    def GetPluginInfo(self, request: Any, context: Any) -> Any:
        return plugin_pb2.PluginInfo()

    def GetRequiredPackages(self, request: Any, context: Any) -> Any:
        return language_pb2.GetRequiredPackagesResponse()

    def Run(self, request: Any, context: Any) -> Any:
        settings = {
            "monitor": request.monitor_address,
            "engine": self._engine,
            "organization": request.organization,
            "project": request.project,
            "stack": request.stack,
            "parallel": str(request.parallel),
            "dry-run": json.dumps(request.dryRun),
        }
        env = os.environ | {
            "PULUMI_CONFIG": json.dumps(dict(request.config)),
            "PULUMI_CONFIG_SECRET_KEYS": json.dumps(list(request.configSecretKeys)),
        }
        if self._language == "go":
            argv = [GO_PROGRAM]
            env |= {f"PULUMI_{name.upper().replace('-', '_')}": value for name, value in settings.items()}
        else:
            flags = (f"--{name}={value}" for name, value in settings.items())
            argv = ["node", "node_modules/@pulumi/pulumi/cmd/run", *flags, "."]
        status = subprocess.run(argv, cwd=request.pwd, env=env).returncode
        # Both SDKs end with 32 once they have reported the error themselves.
        failure = "" if status in (0, 32) else f"the program ended with status {status}"
        return language_pb2.RunResponse(error=failure, bail=status == 32)


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor())
    language_pb2_grpc.add_LanguageRuntimeServicer_to_server(Host(sys.argv[1], sys.argv[-1]), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    try:
        server.wait_for_termination()
    except KeyboardInterrupt:
        server.stop(None)
