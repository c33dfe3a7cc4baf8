"""A stream that keeps up: the delay from commit to record, and the cost of idling."""

import os
import re
import statistics
import subprocess
import threading
import time
from datetime import datetime, timezone
from pathlib import Path

from lab import BINLOGD, Process, Server, execute, wait_for
from rig import DRAIN, PLAIN, Rig, table

COMMIT_TIME = re.compile(rb'"ts":"([^"]+)Z"')


def commit_steadily(server: Server, per_second: int, count: int) -> None:
    with server.connect("live") as session:
        started = time.perf_counter()
        for number in range(count):
            time.sleep(max(0, started + number / per_second - time.perf_counter()))
            execute(session, "INSERT INTO t (note) VALUES ('a row')")


def delay_ms(commit_time: bytes, arrival: float) -> float:
    committed = datetime.fromisoformat(commit_time.decode()).replace(tzinfo=timezone.utc)
    return (arrival - committed.timestamp()) * 1000


def delays_ms(server: Server, program: Path, *options: object) -> list[float]:
    count, arrivals = 10_000, []
    start = ("--start-position", server.position())
    arguments = ("tail", *server.login(), *PLAIN, *start, *options)
    others = set(server.dump_threads())
    with Process(*arguments, program=program, stdout=subprocess.PIPE) as reader:
        wait_for(lambda: set(server.dump_threads()) - others)
        time.sleep(0.5)
        writer = threading.Thread(target=commit_steadily, args=(server, 2000, count))
        writer.start()
        assert reader.popen.stdout
        while count > 0:
            lines = os.read(reader.popen.stdout.fileno(), 1 << 20)
            arrivals.append((time.time(), lines))
            count -= lines.count(b"\n")
        writer.join()
    return [delay_ms(ts, at) for at, lines in arrivals for ts in COMMIT_TIME.findall(lines)]


def cpu_ms(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e6


def latency(rig: Rig) -> None:
    server = rig.server()
    server.sql("CREATE DATABASE live; CREATE TABLE live.t (id SERIAL, note TEXT)")
    runs: dict[str, list[list[float]]] = {"bare socket reader": [], "binlogd": []}
    for _ in range(rig.rounds):
        runs["bare socket reader"].append(delays_ms(server, DRAIN))
        runs["binlogd"].append(delays_ms(server, BINLOGD, "--state-dir", rig.fresh("state")))
    rows = []
    for name, rounds in runs.items():
        cuts = [statistics.quantiles(delays, n=100) for delays in rounds]
        rows.append([name, *(f"{statistics.median(c[i] for c in cuts):.2f} ms" for i in (49, 98))])
    table("Commit to record, at 2,000 commits a second", ["reader", "median", "p99"], rows)

    load = rig.stock[1]
    with load.server.tail(
        "--state-dir", rig.fresh("state", like=load.state), stdout=subprocess.DEVNULL
    ) as daemon:
        time.sleep(15)
        before = cpu_ms(daemon.pid)
        time.sleep(20)
        share = (cpu_ms(daemon.pid) - before) / 20_000
        print(
            f"\nIdle, after catching up: {share:.3%} of a core, {daemon.memory_bytes('VmRSS') / 2**20:.1f} MiB"
        )
    server.close()
