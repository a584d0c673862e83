"""Keep one dead TLS peer from breaking a process's other connections. Also a Dask preload.

Python leaves a failed write's error in OpenSSL's queue for the thread, and raises it again on
any socket there that would block: https://github.com/python/cpython/issues/148594
"""

import contextlib
import ssl
from collections.abc import Callable
from typing import Any


def install() -> None:
    """Guard the TLS sockets that this process opens from now on."""
    ssl.SSLContext.sslsocket_class = _GuardedSocket


def dask_setup(server: object) -> None:
    """Dask calls this in a scheduler or worker that preloads the module."""
    install()


class _GuardedSocket(ssl.SSLSocket):
    def read(self, *args: Any, **kwargs: Any) -> Any:
        return self._confirm_failure(super().read, *args, **kwargs)

    def send(self, *args: Any, **kwargs: Any) -> Any:
        return self._confirm_failure(super().send, *args, **kwargs)

    def _confirm_failure(self, operation: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Try again with an empty queue: only a connection that is really lost fails twice."""
        try:
            return operation(*args, **kwargs)
        except OSError as error:
            # Dask's sockets never block, so those that do belong to other libraries.
            if isinstance(error, ssl.SSLError) or self.getblocking():
                raise
        _empty_error_queue()
        return operation(*args, **kwargs)


def _empty_error_queue() -> None:
    # Python has no call for this, but does it whenever it refuses a list of ciphers.
    with contextlib.suppress(ssl.SSLError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("")
