"""The way to an address, by the environment's proxies and certificate authorities."""

import os
import ssl
import urllib.request
from contextlib import suppress
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import aiohttp
import aiohttp_socks
import httpx2

from asyncbench.core.errors import SetupError

CA_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyTimeoutError,
)
_SOCKS = {"socks": "socks5", "socks5": "socks5", "socks5h": "socks5", "socks4": "socks4", "socks4a": "socks4"}
# uvicorn, which serves vLLM and SGLang, hangs up after 5 s. A request sent just then would be lost.
_KEEP_ALIVE_S = 4


def open_session(address: str, connect_timeout_s: float) -> aiohttp.ClientSession:
    """A pool of any size. The runner times each attempt, and a limit on connecting tells what was never sent."""
    target = urlsplit(address)
    proxy = _proxy_for(target)
    is_secure = target.scheme == "https" or (proxy is not None and proxy.scheme == "https")
    pool: dict[str, Any] = {"limit": 0, "keepalive_timeout": _KEEP_ALIVE_S, "ssl": _trusted() if is_secure else True}
    if proxy and proxy.scheme in _SOCKS:
        url, proxy = proxy._replace(scheme=_SOCKS[proxy.scheme]).geturl(), None
        connector: aiohttp.TCPConnector = aiohttp_socks.ProxyConnector.from_url(url, **pool)
    else:
        connector = aiohttp.TCPConnector(**pool)
    return aiohttp.ClientSession(
        connector=connector,
        proxy=proxy.geturl() if proxy else None,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(connect=connect_timeout_s, sock_connect=connect_timeout_s),
    )


def _proxy_for(target: SplitResult) -> SplitResult | None:
    proxies = urllib.request.getproxies()
    name = next((name for name in (target.scheme, "all") if proxies.get(name)), None)
    if name is None or _goes_direct(target, proxies.get("no", "")):
        return None
    with suppress(ValueError):
        proxy = urlsplit(proxies[name] if "://" in proxies[name] else f"http://{proxies[name]}")
        if proxy.hostname and (proxy.scheme in ("http", "https") or proxy.scheme in _SOCKS):
            return proxy if proxy.port or proxy.scheme not in _SOCKS else proxy._replace(netloc=f"{proxy.netloc}:1080")
    raise SetupError(f"{name.upper()}_PROXY must be an address such as http://host:3128 or socks5://host:1080.")


def _goes_direct(target: SplitResult, no_proxy: str) -> bool:
    host = target.hostname or ""
    for entry in map(str.strip, no_proxy.split(",")):  # urllib knows names and ports, but not ranges of addresses.
        with suppress(ValueError):
            if entry == "*" or ip_address(host) in ip_network(entry, strict=False):
                return True
    return bool(urllib.request.proxy_bypass(target.netloc))


def _trusted() -> ssl.SSLContext:
    """The authorities that the variables name, or else the system's."""
    paths = {name: Path(os.environ[name]) for name in CA_VARIABLES if os.environ.get(name)}
    if not paths:
        return httpx2.create_ssl_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for name, path in paths.items():
        try:
            context.load_verify_locations(*((None, path) if path.is_dir() else (path, None)))
        except OSError as error:
            reason = "it holds no certificate in PEM format" if isinstance(error, ssl.SSLError) else error.strerror
            raise SetupError(
                f"Cannot read {path}, which {name} names: {reason}. Correct {name}, or unset it."
            ) from None
    return context
