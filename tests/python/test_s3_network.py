"""Proxies and certificates, as the environment and the AWS profile name them."""

import base64
import os
import select
import socket
import ssl

import pytest

import lakesift
from s3_proxy import Exchange, Proxy
from support import cli, dead_address, line, make_certificate


class Tunnel(Exchange):
    """Also takes CONNECT, to ports of this machine."""

    def do_CONNECT(self):
        self.server.tunnels.append((self.path, self.headers["Proxy-Authorization"]))
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
            self.send_response_only(200)
            self.end_headers()
            other_end = {far: self.connection, self.connection: far}
            while True:
                source = select.select([*other_end], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    break
                other_end[source].sendall(data)
        self.close_connection = True


@pytest.fixture
def forward(minio):
    """A forward proxy, which takes plain requests to MinIO whatever host they are for."""
    with Proxy(minio) as proxy:
        proxy.RequestHandlerClass, proxy.tunnels = Tunnel, []
        yield proxy


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture(scope="module")
def secure(minio, certificate):
    """MinIO's endpoint under TLS."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key.pem"))
    front = Proxy(minio)
    front.socket = context.wrap_socket(front.socket, server_side=True)
    with front:
        yield front.endpoint.replace("http:", "https:")


@pytest.fixture(scope="module")
def count(minio):
    """Counts a table's rows at an endpoint, with only the given network variables set."""
    uri = minio.new_uri()
    lakesift.create(uri, line(range(3)), storage=minio.storage)
    endings = ("_PROXY", "_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")
    plain = {
        name: value for name, value in os.environ.items() if not name.upper().endswith(endings)
    }

    def run(endpoint, status=0, **variables):
        env = plain | minio.env | {name: str(value) for name, value in variables.items()}
        flags = [f"--storage=s3.endpoint={endpoint}", "--storage=s3.attempts.maximum=2"]
        done = cli("count", uri, *flags, status=status, env=env)
        return done.stderr if status else int(done.stdout)

    return run


@pytest.mark.parametrize(
    ("variables", "is_used"),
    [
        ({"HTTP_PROXY": "http://{proxy}"}, True),
        ({"http_proxy": "{proxy}", "HTTP_PROXY": "http://127.0.0.1:1"}, True),
        ({"http_proxy": "http://{proxy}/", "NO_PROXY": "127.0.0.1:1,27.0.0.1,example.com"}, True),
        ({"http_proxy": "{proxy}", "no_proxy": "", "NO_PROXY": "*"}, True),
        ({"HTTP_PROXY": "{proxy}", "http_proxy": ""}, False),
        ({"HTTP_PROXY": "{proxy}", "REQUEST_METHOD": "GET"}, False),
        ({"HTTPS_PROXY": "{proxy}"}, False),
        ({"HTTP_PROXY": "{proxy}", "NO_PROXY": "example.com, 127.0.0.1"}, False),
        ({"HTTP_PROXY": "{proxy}", "no_proxy": "127.0.0.1:{port}"}, False),
        ({"HTTP_PROXY": "socks5://{proxy}", "no_proxy": "*"}, False),
    ],
    ids=str,
)
def test_proxy_variables(variables, is_used, count, forward, minio):
    address = forward.endpoint.removeprefix("http://")
    env = {name: text.format(proxy=address, port=minio.port) for name, text in variables.items()}
    assert count(minio.endpoint, **env) == 3
    assert bool(forward.take()) == is_used


def test_https_goes_through_a_tunnel_with_the_proxys_password(count, forward, secure, certificate):
    proxy = forward.endpoint.replace("//", "//me:p%40ss@")
    assert count(secure, HTTPS_PROXY=proxy, AWS_CA_BUNDLE=certificate) == 3
    login = f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert set(forward.tunnels) == {(secure.removeprefix("https://"), login)}


def test_errors_name_the_proxy_but_not_its_password(count, minio):
    with dead_address() as address:
        unreachable = count(minio.endpoint, 1, HTTP_PROXY=f"http://me:hidden@{address}")
        malformed = count(minio.endpoint, 1, HTTP_PROXY=f"socks5://me:hidden@{address}")
    assert f"through the proxy {address}" in unreachable
    assert "HTTP_PROXY must look like" in malformed
    assert "hidden" not in unreachable + malformed


@pytest.mark.parametrize("variable", ["AWS_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_certificates_from_a_variable(variable, count, secure, certificate, minio):
    assert count(secure, **{variable: certificate}) == 3
    assert f"{variable} names /absent" in count(secure, 1, **{variable: "/absent"})
    assert count(minio.endpoint, **{variable: "/absent"}) == 3


def test_the_variable_of_pythons_requests_is_the_last_resort(count, secure, certificate, tmp_path):
    other = make_certificate(tmp_path)
    assert count(secure, SSL_CERT_FILE=certificate, REQUESTS_CA_BUNDLE=other) == 3


def test_certificates_from_a_profile(count, secure, certificate, tmp_path):
    other = make_certificate(tmp_path)
    config = tmp_path / "config"
    config.write_text(
        f"[default]\nca_bundle = {other}\n[profile work]\nca_bundle = {certificate}\n"
    )
    assert count(secure, AWS_CONFIG_FILE=config, AWS_PROFILE="work", SSL_CERT_FILE=other) == 3
    assert count(secure, AWS_CONFIG_FILE=config, AWS_CA_BUNDLE=certificate) == 3
    untrusted = count(secure, 1, AWS_CONFIG_FILE=config)
    assert "AWS_CA_BUNDLE names the certificates to trust" in untrusted
    assert "tries" not in untrusted
