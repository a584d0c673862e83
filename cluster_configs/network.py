"""Where the clusters that we start may listen.

`python -m hillfold.cluster_configs.network` prints the only interface, for a batch script.
"""

import socket
import sys

import psutil

from hillfold.errors import InputError

LOOPBACK = "127.0.0.1"
# Dask serves HTTP on every interface unless given an address, even with no dashboard.
LOOPBACK_PAGE = f"{LOOPBACK}:0"


def only_interface() -> str:
    """The machine's one network. Among several, only the user knows which reaches the nodes."""
    networks = [name for name in _interfaces() if name != "lo"]
    if len(networks) != 1:
        raise InputError(
            "name the network that reaches the compute nodes: `interface` in a profile, or "
            f"HILLFOLD_INTERFACE for the batch script. This machine has: {', '.join(_interfaces())}"
        )
    return networks[0]


def check_interface(interface: str) -> None:
    """Raise InputError unless this machine has an address on the interface."""
    if interface not in _interfaces():
        raise InputError(
            f"this machine has no interface {interface!r} with an address; it has: "
            f"{', '.join(_interfaces())}"
        )


def _interfaces() -> list[str]:
    return [
        name
        for name, addresses in psutil.net_if_addrs().items()
        if any(address.family == socket.AF_INET for address in addresses)
    ]


if __name__ == "__main__":
    try:
        print(only_interface())
    except InputError as error:
        sys.exit(str(error))
