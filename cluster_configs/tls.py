"""Mutual TLS with a key that lasts for one run.

`python -m hillfold.cluster_configs.tls FOLDER` writes the key files for a batch script.
"""

import sys
from pathlib import Path
from typing import Any

from distributed import Security

CERTIFICATE, KEY = "certificate.pem", "key.pem"
OWNER_ONLY = 0o600


def write_keys(folder: Path) -> None:
    """Write a new self-signed certificate and its key, readable by this user alone."""
    fresh = Security.temporary()
    for name, content in ((CERTIFICATE, fresh.tls_worker_cert), (KEY, fresh.tls_worker_key)):
        (folder / name).touch(mode=OWNER_ONLY, exist_ok=False)
        (folder / name).write_text(content)


def security(folder: Path) -> Any:
    """Dask settings under which every role presents the folder's key and trusts no other."""
    files = {"tls_ca_file": str(folder / CERTIFICATE)}
    for role in ("client", "scheduler", "worker"):
        files[f"tls_{role}_cert"] = str(folder / CERTIFICATE)
        files[f"tls_{role}_key"] = str(folder / KEY)
    return Security(require_encryption=True, **files)


if __name__ == "__main__":
    write_keys(Path(sys.argv[1]))
