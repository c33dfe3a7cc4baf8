"""Seeded random values of every type, held against the server's SELECT."""

from lab import assert_replays
from lab.values import load_random_values
from rendering import EFFORT, SEED


def test_random_values(version, server, db):
    start = server.position()
    load_random_values(server, db, SEED + server.version[1] + server.version[2], 200 * EFFORT)
    assert_replays(server.catch_up("--start-position", start), server, db)
