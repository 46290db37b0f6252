"""The certificates that the executor's HTTP clients trust."""

import ssl
from functools import cache

import httpx


@cache
def tls_context() -> ssl.SSLContext:
    """Reading the certificates is slow."""
    return httpx.create_ssl_context()
