"""Proxies and certificate authorities, as companies and campuses have them."""

import os
import select
import socket
import socketserver
import ssl
import threading
from pathlib import Path

import pytest
import trustme

from asyncbench.adapters.network import CA_VARIABLES
from tests.harness import arguments
from tests.running.wire import ask
from tests.server import Server

# One for each kind of client.
PROVIDERS = ["openai", "anthropic", "gemini", "vllm"]


class Relay(socketserver.BaseRequestHandler):
    """A SOCKS5 or HTTP proxy. Whatever it is asked for, it connects only to the test's own server."""

    def handle(self):
        first = self.request.recv(65536)
        self.server.greetings.append(first)
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as upstream:
            if first.startswith(b"\x05"):
                self.request.sendall(b"\x05\x00")
                self.request.recv(512)
                self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
            elif first.startswith(b"CONNECT"):
                self.request.sendall(self.server.connect_status + b"\r\n\r\n")
            else:
                upstream.sendall(first)
            other = {self.request: upstream, upstream: self.request}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name in CA_VARIABLES]:
        monkeypatch.delenv(name)


@pytest.fixture
def proxy(server):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        relay.greetings, relay.target_port, relay.connect_status = [], server.port, b"HTTP/1.1 200 OK"
        relay.address = f"127.0.0.1:{relay.server_address[1]}"
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        yield relay
        relay.shutdown()


@pytest.fixture
def secure(home):
    """A server whose certificate comes from the authority in company.pem."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("company.pem")
    with Server(tls=context) as running:
        yield running


@pytest.mark.parametrize(
    ("provider", "variable", "scheme"),
    [
        *((provider, "ALL_PROXY", "socks5://") for provider in PROVIDERS),
        ("vllm", "all_proxy", "socks://"),
        ("vllm", "HTTP_PROXY", "socks5h://"),
        ("vllm", "http_proxy", ""),
        ("openai", "HTTP_PROXY", "http://"),
    ],
)
def test_requests_go_through_the_proxy(server, proxy, monkeypatch, provider, variable, scheme):
    monkeypatch.setenv(variable, scheme + proxy.address)
    ask(server, provider)
    assert (len(server.bought), len(proxy.greetings)) == (1, 1)


@pytest.mark.parametrize("no_proxy", ["localhost, 127.0.0.1", "::1,127.0.0.0/8", "*", "127.0.0.1:{port}"])
@pytest.mark.parametrize("provider", ["openai", "vllm"])
def test_an_address_in_no_proxy_goes_direct(server, proxy, monkeypatch, provider, no_proxy):
    monkeypatch.setenv("ALL_PROXY", f"socks5://{proxy.address}")
    monkeypatch.setenv("NO_PROXY", no_proxy.format(port=server.port))
    ask(server, provider)
    assert (len(server.bought), proxy.greetings) == (1, [])


@pytest.mark.parametrize("scheme", ["socks5://", "http://me:hunter2@"])
@pytest.mark.parametrize("provider", ["openai", "vllm"])
def test_a_proxy_and_a_companys_authority_work_together(secure, proxy, monkeypatch, provider, scheme):
    proxy.target_port = secure.port
    monkeypatch.setenv("HTTPS_PROXY", scheme + proxy.address)
    assert ask(secure, provider).cause == "bad_certificate"
    monkeypatch.setenv("SSL_CERT_FILE", "company.pem")
    ask(secure, provider)
    assert (len(secure.bought), b"Proxy-Authorization" in proxy.greetings[1]) == (1, "@" in scheme)
    assert "proxy-authorization" not in secure.bought[0].headers


def test_a_proxy_that_refuses_buys_nothing_and_its_password_is_not_shown(secure, proxy, monkeypatch):
    proxy.connect_status = b"HTTP/1.1 407 Proxy Authentication Required"
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:hunter2@{proxy.address}")
    failure = ask(secure, "openai")
    assert (failure.cause, failure.maybe_billed) == ("unreachable", False)
    assert "407" in failure.message
    assert "hunter2" not in failure.message


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_companys_authority_is_trusted_through_the_usual_variables(secure, monkeypatch, provider, variable):
    monkeypatch.setenv(variable, "company.pem")
    ask(secure, provider)
    assert len(secure.bought) == 1


@pytest.mark.parametrize("provider", ["openai", "gemini"])
def test_a_certificate_that_is_not_trusted_stops_the_run_at_once(cli, secure, photos, provider):
    refused = cli("run", *arguments(photos, secure, provider=provider))
    assert (refused.code, secure.asked) == (2, [])
    assert "SSL_CERT_FILE" in refused.err


@pytest.mark.parametrize(
    ("variable", "value"), [("SSL_CERT_FILE", "gone.pem"), ("CURL_CA_BUNDLE", "photos.csv"), ("ALL_PROXY", "ftp://x")]
)
def test_a_variable_that_is_wrong_is_named(cli, secure, photos, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    refused = cli("run", *arguments(photos, secure))
    assert (refused.code, Path("run").exists()) == (2, False)
    assert variable in refused.err


@pytest.mark.parametrize("provider", ["openai", "vllm"])
def test_a_stale_authority_does_not_hinder_plain_http(server, monkeypatch, provider):
    monkeypatch.setenv("SSL_CERT_FILE", "gone.pem")
    ask(server, provider)
    assert len(server.bought) == 1
