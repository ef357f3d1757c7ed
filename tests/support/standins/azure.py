"""Azurite, behind a proxy that adds the Data Lake calls which it lacks: making a folder and renaming a file."""

import base64
import http.client
import http.server
import os
import secrets
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

from azure.storage.blob import BlobServiceClient

from tests.support.servers import eventually, free_port, require_program

ACCOUNT = "lake"
ROOT = Path(__file__).parents[3]
INSTALLED = ROOT / ".ci" / "node_modules" / ".bin"


class _Proxy(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if source := self.headers.get("x-ms-rename-source"):
            return self.rename(source)
        if "resource=directory" in self.path:
            self.server.folders.add(unquote(urlsplit(self.path).path))
            return self.reply(201, {"Content-Length": 0}, b"")
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.azurite_port)
        upstream.request(self.command, self.path, body or None, dict(self.headers))
        answer = upstream.getresponse()
        content = answer.read()
        headers = {name: value for name, value in answer.getheaders() if name.lower() != "transfer-encoding"}
        upstream.close()
        return self.reply(
            answer.status,
            headers if answer.getheader("Content-Length") else {**headers, "Content-Length": len(content)},
            content,
        )

    def rename(self, source):
        target = unquote(urlsplit(self.path).path).removeprefix(f"/{ACCOUNT}")
        old, new = (self.server.blobs.get_blob_client(*path[1:].split("/", 1)) for path in (unquote(source), target))
        assert self.headers["If-None-Match"] == "*" and f"/{ACCOUNT}{target}".rpartition("/")[0] in self.server.folders
        new.upload_blob(old.download_blob().readall())
        old.delete_blob()
        self.reply(201, {"Content-Length": 0}, b"")

    def reply(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass

    do_GET = do_PUT = do_HEAD = do_DELETE = do_POST = forward


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@contextmanager
def azurite():
    found = shutil.which("azurite-blob") or shutil.which("azurite-blob", path=INSTALLED)
    program, port = require_program(found, "Azurite is not installed"), free_port()
    key = base64.b64encode(secrets.token_bytes(32)).decode()
    options = ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    command = [program, "--blobHost", "127.0.0.1", "--blobPort", str(port), *options]
    environment = {**os.environ, "AZURITE_ACCOUNTS": f"{ACCOUNT}:{key}"}

    with ExitStack() as running:

        def start(command, **options):
            process = running.enter_context(subprocess.Popen(command, **options))
            running.callback(process.kill)
            return process

        start(command, env=environment, stdout=subprocess.DEVNULL)
        # Apart, since delta-rs holds the interpreter's lock while it waits for some answers.
        proxy = start([sys.executable, "-m", __name__, str(port), key], cwd=ROOT, stdout=subprocess.PIPE)
        text = _connection_string(int(proxy.stdout.readline()), key)
        eventually(lambda: _listens(port), 60)
        yield SimpleNamespace(connection_string=text, key=key, blobs=BlobServiceClient.from_connection_string(text))


def _connection_string(port, key):
    return f"AccountName={ACCOUNT};AccountKey={key};BlobEndpoint=http://127.0.0.1:{port}/{ACCOUNT}"


if __name__ == "__main__":
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Proxy) as server:
        server.azurite_port, server.folders = int(sys.argv[1]), set()
        server.blobs = BlobServiceClient.from_connection_string(_connection_string(*sys.argv[1:]))
        print(server.server_port, flush=True)
        server.serve_forever()
