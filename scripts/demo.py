"""`make demo`: binlogd follows a throwaway MySQL server, is stopped, and resumes."""

import shlex
import signal
import sys

from lab import DEFAULT_VERSION, GTID, Process, Server, Unavailable

SCHEMA = """
CREATE DATABASE shop;
CREATE TABLE shop.item (id INT PRIMARY KEY, name VARCHAR(40), price DECIMAL(8,2), tags JSON)
"""


def say(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}", flush=True)


def change(server: Server, sql: str) -> None:
    print(f"\nmysql> {sql};", flush=True)
    server.sql(sql)


class Daemon:
    """`binlogd tail`, with its output shown as it comes."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.shown = 0
        print("$ binlogd", shlex.join(process.arguments), flush=True)

    def show(self, count: int) -> None:
        self.process.wait_records(self.shown + count)
        lines = self.process.text.splitlines()
        print(*lines[self.shown :], sep="\n", flush=True)
        self.shown = len(lines)

    def stop(self) -> None:
        print(self.process.stop().stderr, end="", flush=True)


def demonstrate(server: Server) -> None:
    server.sql(SCHEMA)
    state = server.scratch / "state"

    say("Starting binlogd. Each change becomes one line of JSON as it commits.")
    with server.tail("--state-dir", state) as process:
        daemon = Daemon(process)
        process.wait_until(server.dump_threads, "binlogd to connect")
        change(server, """INSERT INTO shop.item VALUES (1, 'Tea', 9.90, '["green"]')""")
        daemon.show(1)
        change(server, "UPDATE shop.item SET price = 12 WHERE id = 1")
        daemon.show(1)
        say("Stopping binlogd. Its log:")
        daemon.stop()

    say("The server moves on without it.")
    change(server, "ALTER TABLE shop.item ADD stock INT AFTER name")
    change(server, "FLUSH BINARY LOGS")
    change(server, "INSERT INTO shop.item VALUES (2, 'Café', 40, 7.50, NULL)")
    change(server, "DELETE FROM shop.item WHERE id = 1")

    say("Starting binlogd again. It delivers what it missed, and nothing twice.")
    with server.tail("--state-dir", state) as process:
        daemon = Daemon(process)
        daemon.show(3)
        say("Stopping binlogd. Its log:")
        daemon.stop()


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up then too
    say(f"Starting a throwaway MySQL {DEFAULT_VERSION} on loopback. A first run downloads it.")
    try:
        with Server(*GTID) as server:
            demonstrate(server)
    except Unavailable as reason:
        sys.exit(str(reason))
    except KeyboardInterrupt:
        sys.exit("Interrupted. The server and its files are gone.")
    say("Done. The server and its files are gone. Next: build/binlogd tail --help")


if __name__ == "__main__":
    main()
