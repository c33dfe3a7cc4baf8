"""Waiting on conditions instead of on the clock, and ports to listen on."""

import os
import secrets
import socket
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PATIENCE_SECONDS = 60.0
# Parallel workers draw from separate ports, since one is free until its server has started.
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_given: set[int] = set()


def wait_for(
    condition: Callable[[], T], what: str = "the condition", seconds: float = PATIENCE_SECONDS
) -> T:
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)
    return result


def free_port() -> int:
    """A port below the ephemeral range, so that no client takes it while its server restarts."""
    while True:
        port = 10000 + 20 * secrets.randbelow(1100) + WORKER % 20
        if port in _given:
            continue
        _given.add(port)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
