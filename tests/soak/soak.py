"""Kills binlogd and cuts its link, at seeded moments, while writers change rows and tables.

The file output must then equal, byte for byte, what one undisturbed run gives, and that must
replay to the server's tables.
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

from lab import GTID, Process, Proxy, Server, parse_records, read_tables, replay
from lab.traffic import Writers, file_text

DDL = [
    "ALTER TABLE {t} ADD extra{n} INT AFTER id",
    "ALTER TABLE {t} DROP extra{n}",
    "TRUNCATE {t}",
    "FLUSH BINARY LOGS",
]


def assert_rebuilds(text: bytes, server: Server, db: str) -> None:
    """The columns that come and go are left aside."""
    records, kept = parse_records(text), ("id", "n", "note")
    for record in records:
        for side in record.keys() & {"before", "after"}:
            record[side] = {name: record[side][name] for name in kept}
    copies = replay(records)
    for name, table in read_tables(server, db).items():
        table.rows = [{column: row[column] for column in kept} for row in table.rows]
        table.assert_holds(copies.get((db, name), []), name)


def disturb(daemon: Process, proxy: Proxy, chance: random.Random, may_kill: bool) -> bool:
    """Gives whether the daemon is dead."""
    time.sleep(chance.uniform(0, 0.3))
    assert daemon.status is None, daemon.stderr
    fault = chance.choice(["kill"] * 3 * may_kill + ["cut", "cut in a packet", "silence"])
    if fault == "kill":
        daemon.kill()
    elif fault == "cut":
        proxy.cut()
    elif fault == "silence" and server_is_followed(daemon):
        proxy.silence()
    else:
        proxy.cut_after(chance.randrange(5000))
    return fault == "kill"


def server_is_followed(daemon: Process) -> bool:
    """A login that meets silence takes ten seconds to give up, which would only slow the soak."""
    return "following" in daemon.stderr.rstrip().rpartition("\n")[2]


def soak(server: Server, directory: Path, faults: int, seed: int) -> str:
    chance, db = random.Random(seed), server.new_database()
    start = server.position()
    server.sql(f"CREATE TABLE t {Writers.COLUMNS}; CREATE TABLE u LIKE t", db=db)
    options = ["--state-dir", directory / "state", "-o", f"file:{directory / 'out'}"]
    options += ["--start-position", str(start), "--checkpoint-interval", "0.05"]
    options += ["--heartbeat", "0.1", "--rotate-size", "300K"]
    kills, memory = 0, []
    with Writers(server, db, seed, ("t", "u"), extras=DDL), Proxy(server.port) as proxy:
        daemon = server.tail(*options, port=proxy.port)
        for fault in range(faults):
            is_last_stretch = fault >= faults * 3 // 4  # one process, so that a leak would show
            if disturb(daemon, proxy, chance, may_kill=not is_last_stretch):
                kills += 1
                daemon = server.tail(*options, port=proxy.port)
            elif is_last_stretch:
                memory.append(daemon.memory_bytes("VmRSS") / 2**20)
        daemon.kill()
    server.catch_up(*options)
    text = file_text(directory / "out")
    assert text == server.run("tail", "--start-position", start, "--stop-at-end").stdout
    assert_rebuilds(text, server, db)
    fifth = max(1, len(memory) // 5)
    early, late = statistics.median(memory[fifth : 2 * fifth]), statistics.median(memory[-fifth:])
    assert faults < 200 or late < early + 1, f"memory grew from {early:.1f} to {late:.1f} MiB"
    lines = text.count(b"\n")
    return (
        f"seed {seed}: {faults} faults, {kills} of them kills; {lines} records, each once and in"
        f" order; memory {early:.1f} MiB early in the last process, {late:.1f} MiB late"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with Server(*GTID) as server, tempfile.TemporaryDirectory() as directory:
        print(soak(server, Path(directory), arguments.faults, arguments.seed))


if __name__ == "__main__":
    main()
