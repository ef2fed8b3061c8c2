"""A company's certificate authority, which only the system's store knows, serves for everything that is fetched."""

import datetime
import http.server
import ipaddress
import ssl
import subprocess
import sys
import threading

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.keys import write_key
from tests.project import ROOT

pytestmark = pytest.mark.tier("quick")

FETCH = """
import contextlib, os, pathlib, sys
from irforge.engine.toolchains import install
from irforge.run.downloads.download import download

folder = pathlib.Path(os.environ["IRFORGE_TOOLCHAINS"])
package = {"file": "a-1-0.conda", "subdir": "linux-64", "sha256": "00" * 32}
for fetch in (
    lambda: install._install_wheels("mo-mxnet", folder / "wheels", sys.executable),
    lambda: install.install_conda([package], folder / "conda"),
    lambda: download(f"{sys.argv[1]}/download/m.onnx", folder / "m.onnx", size=None, timeout=20, tell=print),
):
    with contextlib.suppress(Exception):  # The server has nothing.
        fetch()
os._exit(0)
"""


def certificate(subject, key, issuer, signer, *extensions):
    names = [x509.Name.from_rfc4514_string(f"CN={name}") for name in (issuer, subject)]
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(*names, key.public_key(), x509.random_serial_number(), now - day, now + day)
    identifiers = (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    )
    for extension in (*extensions, *identifiers):
        builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
    return builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def test_an_authority_that_only_the_system_knows_is_trusted(project):
    # The store is replaced in a mount namespace of the test's own, so the machine's stays as it is.
    if subprocess.run("unshare -rm mount --bind /tmp /etc/ssl/certs", shell=True, capture_output=True).returncode:
        pytest.skip("needs user namespaces, and the system's store in /etc/ssl/certs")
    authority, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    signs = x509.KeyUsage(*[False] * 5, True, True, False, False)
    root = certificate("Company", authority, "Company", authority, x509.BasicConstraints(True, None), signs)
    for name in ("ca-certificates.crt", "company.pem"):
        project.write(f"certs/{name}", root)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    context, asked = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), set()
    leaf = project.write("leaf.pem", certificate("mirror", key, "Company", authority, address))
    context.load_cert_chain(leaf, write_key(project / "leaf.key", key))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.add(self.path.split("/")[1])
            self.send_error(404)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url, tools = f"https://127.0.0.1:{server.server_port}", project.write("tools/x", "").parent
        variables = {"PIP_INDEX_URL": f"{url}/pypi", "IRFORGE_CONDA_CHANNEL": f"{url}/conda", "UV_NO_CONFIG": "1"}
        variables |= {"IRFORGE_TOOLCHAINS": tools, "HOME": tools, "PATH": "/usr/bin:/bin"}
        script = 'mount --bind "$0" /etc/ssl/certs && exec "$@"'
        command = ["unshare", "-rm", "sh", "-c", script, project / "certs", sys.executable, "-c", FETCH, url]
        done = subprocess.run(command, env=variables, cwd=ROOT, capture_output=True, text=True, timeout=120)
        server.shutdown()
    assert asked == {"pypi", "conda", "download"}, done.stderr
