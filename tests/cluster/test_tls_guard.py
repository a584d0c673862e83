"""A lost TLS peer fails its own connection and no other."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from hillfold.cluster_configs import tls, tls_guard


@pytest.fixture
def connected_pair(tmp_path, monkeypatch):
    monkeypatch.setattr(ssl.SSLContext, "sslsocket_class", ssl.SSLSocket)
    tls_guard.dask_setup(None)
    tls.write_keys(tmp_path)
    security = tls.security(tmp_path)
    server = security.get_listen_args("scheduler")["ssl_context"]
    client = security.get_connection_args("worker")["ssl_context"]

    def connect():
        near, far = socket.socketpair()
        accepted = pool.submit(server.wrap_socket, near, server_side=True)
        far = sockets.enter_context(client.wrap_socket(far))
        near = sockets.enter_context(accepted.result())
        near.setblocking(False)
        return near, far

    with ThreadPoolExecutor(1) as pool, ExitStack() as sockets:
        yield connect
    tls_guard._empty_error_queue()


def write_to_a_dead_peer(connected_pair):
    near, far = connected_pair()
    far.close()
    with pytest.raises((ConnectionError, ssl.SSLEOFError)):
        near.send(b"lost")


def test_reading_goes_on_after_another_peer_dies(connected_pair):
    near, far = connected_pair()
    write_to_a_dead_peer(connected_pair)
    with pytest.raises(ssl.SSLWantReadError):
        near.recv(5)
    far.send(b"alive")
    assert near.recv(5) == b"alive"


def test_writing_goes_on_after_another_peer_dies(connected_pair):
    near, far = connected_pair()
    write_to_a_dead_peer(connected_pair)
    with pytest.raises(ssl.SSLWantWriteError):
        while True:
            near.send(b"alive" * 1000)
    assert far.recv(5) == b"alive"
