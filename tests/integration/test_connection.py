"""Logging in: addresses, TLS, each password method, and refusals."""

import socket
import struct
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest

from lab import PASSWORD, Proxy, Server, free_port, run

pytestmark = pytest.mark.client_library

GRANTS = "REPLICATION SLAVE, REPLICATION CLIENT, SELECT"


def certify(directory, name, authority=None, names="DNS:nowhere.invalid"):
    files = ["-keyout", directory / f"{name}.key", "-out", directory / f"{name}.pem"]
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
    if authority:
        command += ["-CA", directory / f"{authority}.pem", "-CAkey", directory / f"{authority}.key"]
        command += ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run([*command, *files], check=True, capture_output=True)


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pki")
    certify(directory, "ca")
    certify(directory, "other")
    certify(directory, "server", "ca", "DNS:localhost")
    certify(directory, "client", "ca")
    return directory


def has_ipv6():
    with suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


@pytest.fixture(scope="module")
def server(pki):
    files = {"ca": "ca.pem", "cert": "server.pem", "key": "server.key"}
    tls = [f"--ssl-{option}={pki / name}" for option, name in files.items()]
    addresses = "127.0.0.1,::1" if has_ipv6() else "127.0.0.1"
    with Server(*tls, f"--bind-address={addresses}") as started:
        started.sql("CREATE DATABASE d; CREATE TABLE d.t (id INT); INSERT INTO d.t VALUES (1)")
        yield started


def account(
    server, name, method="caching_sha2_password", password=PASSWORD, rest="", grants=GRANTS
):
    server.sql(f"DROP USER IF EXISTS {name}")
    server.sql(f"CREATE USER {name} IDENTIFIED WITH {method} BY %s {rest}", password)
    server.sql(f"GRANT {grants} ON *.* TO {name}")
    return ("--user", name)


def follow(server, *options, status=0, password=PASSWORD):
    """Uses both connections: the names of d.t come over SQL."""
    address = [] if "--socket" in options else ["--port", server.port]
    whole = ("--start", "earliest", "--stop-at-end", "--include", "d.t", "--no-state")
    result = run(
        "tail", "-u", "cdc", *address, *whole, *options, status=status, env={"MYSQL_PWD": password}
    )
    if status == 0:
        assert result.records[-1]["after"] == {"id": 1}
    else:
        assert result.stderr.count("binlogd: error:") == 1 and PASSWORD not in result.stderr
    return result.stderr


def test_addresses(server):
    follow(server, "--host", "localhost")
    follow(server, "--socket", server.socket)
    follow(server, "--host", f"127.0.0.1:{free_port()},127.0.0.1")
    assert "Connection refused" in follow(server, "--port", free_port(), status=1)


@pytest.mark.skipif(not has_ipv6(), reason="no IPv6 on loopback")
def test_ipv6(server):
    assert "[::1]" in follow(server, "--host", "::1")


@pytest.mark.parametrize("mode", ["preferred", "required", "verify-ca", "verify-identity"])
def test_both_connections_use_tls(mode, server, pki):
    user = account(server, "only_tls", rest="REQUIRE SSL")
    follow(server, *user, "-h", "localhost", "--ssl-mode", mode, "--ssl-ca", pki / "ca.pem")
    plain = ("--ssl-mode", "disabled", "--get-server-public-key")
    assert "Access denied" in follow(server, *user, *plain, status=2)


def test_untrusted_certificates(server, pki):
    trusted, other = ("--ssl-ca", pki / "ca.pem"), ("--ssl-ca", pki / "other.pem")
    assert "not trusted" in follow(server, "--ssl-mode", "verify-ca", *other, status=2)
    assert "mismatch" in follow(server, "--ssl-mode", "verify-identity", *trusted, status=2)
    assert "needs --ssl-ca" in follow(server, "--ssl-mode", "verify-ca", status=2)
    assert "cannot load --ssl-ca" in follow(server, "--ssl-ca", pki / "none.pem", status=2)
    follow(server, "--ssl-mode", "verify-ca", *trusted)
    follow(server, "--ssl-mode", "required", *other)


def test_client_certificates(server, pki):
    user = account(server, "certified", rest="REQUIRE SUBJECT '/CN=client'")
    follow(server, *user, "--ssl-cert", pki / "client.pem", "--ssl-key", pki / "client.key")
    assert "Access denied" in follow(server, *user, status=2)
    foreign = ("--ssl-cert", pki / "other.pem", "--ssl-key", pki / "other.key")
    assert "refuses the client's certificate" in follow(server, *user, *foreign, status=2)


@pytest.mark.parametrize(
    "method", ["caching_sha2_password", "sha256_password", "mysql_native_password"]
)
def test_password_methods(method, server, tmp_path, monkeypatch):
    (tmp_path / "leaks").write_text("leak:mysql_optionsv\n")  # MariaDB's never frees the key's path
    monkeypatch.setenv("LSAN_OPTIONS", f"suppressions={tmp_path / 'leaks'}")
    plain = ("--ssl-mode", "disabled")
    own_key = ("--server-public-key-path", server.datadir / "public_key.pem")
    for options in ((), (*plain, "--get-server-public-key"), (*plain, *own_key)):
        user = account(server, "member", method)  # anew, so that the server's cache is cold
        follow(server, *user, *options)
        assert "Access denied" in follow(server, *user, *options, password="wrong", status=2)
    if method == "sha256_password":
        assert "--get-server-public-key" in follow(server, *user, *plain, status=2)
    else:
        follow(server, *user, *plain)
    follow(server, *account(server, "member", method, password=""), *plain, password="")


def test_a_cold_cache_needs_a_secure_way(server):
    user = account(server, "cold")
    assert "--get-server-public-key" in follow(server, *user, "--ssl-mode", "disabled", status=2)


@pytest.mark.parametrize("grants", ["REPLICATION CLIENT, SELECT", "REPLICATION SLAVE, SELECT"])
def test_a_missing_grant(grants, server):
    assert "GRANT REPLICATION SLAVE" in follow(
        server, *account(server, "weak", grants=grants), status=2
    )


def test_a_server_without_a_log_or_tls(private_server):
    server = private_server("--skip-log-bin", "--tls-version=")
    plain = ("--get-server-public-key",)
    assert "binary log is off" in follow(server, *plain, status=2)
    assert "does not offer TLS" in follow(server, "--ssl-mode", "required", status=2)


def packet(sequence, payload):
    return struct.pack("<I", len(payload))[:3] + bytes([sequence]) + payload


def greeting(version):
    capabilities = struct.pack("<HBHHB", 0xF7FF, 255, 2, 0xDFFF, 21)  # all but TLS
    nonce = (b"12345678\0", b"123456789012\0caching_sha2_password\0")
    return packet(
        0, b"\x0a%s\0\1\0\0\0%s%s%s%s" % (version, nonce[0], capabilities, bytes(10), nonce[1])
    )


@contextmanager
def pretender(*script):
    """A server that sends these packets, each after hearing one. Gives its port and all it heard."""
    heard = bytearray()

    def serve():
        with suppress(OSError), listener.accept()[0] as client:
            for data in script:
                client.sendall(data)
                heard.extend(client.recv(1 << 16))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield listener.getsockname()[1], heard
        thread.join()


@pytest.mark.parametrize(
    "version", [b"5.5.5-10.11.6-MariaDB-0+deb12u1", b"11.4.2-MariaDB", b"5.7.44-log"]
)
def test_other_servers_are_refused_unheard(version, server):
    with pretender(greeting(version)) as (port, heard):
        assert "follows MySQL 8.0 and later" in follow(server, "--port", port, status=2)
    assert not heard


@pytest.mark.parametrize("options", [(), ("--enable-cleartext-plugin",)])
def test_clear_text_never_crosses_a_plain_link(options, server):
    with pretender(greeting(b"8.0.33"), packet(2, b"\xfemysql_clear_password\0")) as (port, heard):
        assert "clear text" in follow(server, "--port", port, *options, status=2)
    assert heard and PASSWORD.encode() not in heard


def test_clear_text_goes_over_a_socket_only_when_enabled(server, tmp_path):
    heard = []

    def serve():
        for _ in range(2):
            with listener.accept()[0] as client:
                for data in (greeting(b"8.0.33"), packet(2, b"\xfemysql_clear_password\0")):
                    client.sendall(data)
                    heard.append(client.recv(1 << 16))
                with suppress(OSError):
                    client.sendall(packet(4, b"\xff\x15\x04#28000Access denied"))

    with socket.create_server(str(tmp_path / "s"), family=socket.AF_UNIX) as listener:
        threading.Thread(target=serve, daemon=True).start()
        assert "clear text" in follow(server, "--socket", tmp_path / "s", status=2)
        follow(server, "--socket", tmp_path / "s", "--enable-cleartext-plugin", status=2)
    assert [PASSWORD.encode() in data for data in heard] == [False, False, False, True]


class Turncoat(Proxy):
    """Leads to the real server once, and after that to another port."""

    def __init__(self, target, then):
        super().__init__(target)
        self.then = then

    def _pump(self, link, source):
        self.target = self.then
        super()._pump(link, source)


@pytest.mark.parametrize("mode", ["required", "verify-ca", "verify-identity"])
def test_the_client_library_cannot_be_talked_out_of_tls(mode, server, pki):
    tls = ("-h", "localhost", "--ssl-mode", mode, "--ssl-ca", pki / "ca.pem")
    with pretender(greeting(b"8.0.33")) as (port, heard), Turncoat(server.port, port) as proxy:
        follow(server, "--port", proxy.port, *tls, status=1)
        assert proxy.connection_count == 2
    assert b"cdc" not in heard
