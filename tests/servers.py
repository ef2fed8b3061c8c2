"""Servers on loopback: plain HTTP with ranges and faults, SeaweedFS as a real S3, and a Dask cluster."""

import asyncio
import contextlib
import http.client
import http.server
import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import filelock

from irforge.engine.toolchains import table
from tests.project import wait_until

S3_KEYS = {"AWS_ACCESS_KEY_ID": "irforge-test-key", "AWS_SECRET_ACCESS_KEY": "irforge-test-secret"}


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def _listening(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class _Quiet(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve(folder, faults=(), absent=404, logins=None):
    """Yields the address and the list of (path, Range) asked for. It also answers as a proxy, from the same files.

    Each request takes the next of `faults`, where an address is a redirect, and adds its Authorization to `logins`.
    """
    faults, asked, logins = list(faults), [], [] if logins is None else logins

    class Handler(_Quiet):
        def do_GET(self):
            asked.append((self.path, self.headers["Range"]))
            logins.append(self.headers["Authorization"])
            fault, path = faults.pop(0) if faults else None, Path(folder, urlsplit(self.path).path.lstrip("/"))
            if fault == "stall":
                time.sleep(20)
            if "/" in str(fault):
                self.send_response(307)
                self.send_header("Location", fault)
                return self.end_headers()
            if isinstance(fault, int) or not path.is_file():
                return self.send_error(fault if isinstance(fault, int) else absent)
            start = int((self.headers["Range"] or "bytes=0-")[6:].split("-")[0])
            content = path.read_bytes()[start:]
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(content[: len(content) // 2] if fault == "drop" else content)
            return None

    with _listening(Handler) as address:
        yield address, asked


@contextlib.contextmanager
def without_listing(endpoint, region="us-east-1"):
    """Stands before an S3 server, and answers as AWS does in `region` to a user who lacks s3:ListBucket."""

    class Handler(_Quiet):
        protocol_version = "HTTP/1.1"

        def relay(self):
            sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
            with contextlib.closing(http.client.HTTPConnection(urlsplit(endpoint).netloc)) as connection:
                connection.request(self.command, self.path, sent, dict(self.headers))
                answer = connection.getresponse()
                status, headers, body = answer.status, dict(answer.headers), answer.read()
            if status == 404 or "list-type" in self.path:
                status, headers = 403, {}
                body = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
            if f"/{region}/s3/" not in self.headers.get("Authorization", ""):
                status, headers, body = 301, {"x-amz-bucket-region": region}, b""
            headers.pop("Transfer-Encoding", None)
            self.send_response_only(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_HEAD = do_PUT = relay

    with _listening(Handler) as address:
        yield address


def _install(spec, prefix):
    import rattler

    records = asyncio.run(rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect()))
    asyncio.run(rattler.install(records, prefix, show_progress=False))
    Path(prefix, "ready").touch()
    os._exit(0)


def conda_program(package, program):
    """Installs a conda-forge package beside the toolchains, once."""
    prefix = table.home().with_name("test-tools") / package
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{prefix}.lock"):
        if not (prefix / "ready").exists():
            code = f"from tests.servers import _install; _install({package!r}, {str(prefix)!r})"
            subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parent.parent)
    return prefix / "bin" / program


@contextlib.contextmanager
def s3(folder):
    """Yields the environment variables that reach it. It has a bucket named `store`."""
    import botocore.session

    identity = {"accessKey": S3_KEYS["AWS_ACCESS_KEY_ID"], "secretKey": S3_KEYS["AWS_SECRET_ACCESS_KEY"]}
    config = Path(folder, "s3.json")
    config.write_text(json.dumps({"identities": [{"name": "test", "credentials": [identity], "actions": ["Admin"]}]}))
    weed = conda_program("seaweedfs", "weed")
    flags = subprocess.run([weed, "server", "-h"], capture_output=True, text=True).stderr
    names = [f"{part}.port{grpc}" for part in ("s3", "master", "volume", "filer") for grpc in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", f"-s3.config={config}"]
    command += ["-master.volumeSizeLimitMB=256", "-volume.max=40", *(f"-{name}={port}" for name, port in ports.items())]
    optional = ("-master.telemetry=false", "-s3.port.iceberg=0", "-s3.port.lance=0")
    command += [flag for flag in optional if flag.partition("=")[0] in flags]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    keys = {name.lower(): value for name, value in S3_KEYS.items()}
    client = botocore.session.get_session().create_client("s3", "us-east-1", endpoint_url=endpoint, **keys)

    def ready():
        with contextlib.suppress(Exception):
            socket.create_connection(("127.0.0.1", ports["s3.port"]), 1).close()
            if not client.list_buckets().get("Buckets"):
                client.create_bucket(Bucket="store")
            for _ in range(2):  # The first write waits for a volume, and the second until the server is 15 s old.
                client.put_object(Bucket="store", Key="ready", Body=bytes(1 << 20))
            return True
        return False

    with open(Path(folder, "log"), "w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server:
        try:
            wait_until(ready, 120)
            yield S3_KEYS | {
                "AWS_ENDPOINT_URL": endpoint,
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
        finally:
            server.kill()


@contextlib.contextmanager
def dask(folder, names, *options):
    """Yields a client and the workers' processes by name. Each worker has one thread, and a folder of its name."""
    from distributed import Client

    with contextlib.ExitStack() as stack:

        def start(cwd, *arguments):
            command = [Path(sys.executable).with_name("dask"), *arguments]
            command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            cwd.mkdir(exist_ok=True)
            process = subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        told = folder / "scheduler.json"  # A port that was chosen beforehand could be taken by a worker.
        start(folder, "scheduler", "--port", "0", "--scheduler-file", told)
        wait_until(lambda: told.exists() and told.read_text().rstrip().endswith("\n}"), 60)
        address = json.loads(told.read_text())["address"]
        options = ("--no-nanny", "--nthreads", "1", "--local-directory", ".", *options)
        workers = {name: start(folder / name, "worker", address, *options) for name in names}
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=60)
            yield client, workers
