"""--output kafka://, over the wire against librdkafka's mock cluster. No real broker runs."""

import json
import random
import time
from collections import defaultdict

import pytest

from lab import parse_json, read_table
from lab.brokers import Kafka
from lab.traffic import Writers, count_to, read_status

NOT_LEADER, TIMED_OUT, TOO_LARGE, NOT_ENOUGH_REPLICAS, NOT_AUTHORIZED = 6, 7, 10, 19, 29


@pytest.fixture
def kafka():
    with Kafka() as cluster:
        cluster.order("topic changes 5")
        yield cluster


def murmur2(data):
    """Kafka's own, as its Java client computes it."""
    mix, mask = 0x5BD1E995, 0xFFFFFFFF
    state, whole = 0x9747B28C ^ len(data), len(data) & ~3
    for at in range(0, whole, 4):
        word = int.from_bytes(data[at : at + 4], "little") * mix & mask
        state = (state * mix & mask) ^ ((word ^ word >> 24) * mix & mask)
    if data[whole:]:
        state = (state ^ int.from_bytes(data[whole:], "little")) * mix & mask
    state = (state ^ state >> 13) * mix & mask
    return state ^ state >> 15


def test_keys_partitions_and_topics(server, db, kafka, tmp_path):
    start = server.position()
    server.sql("CREATE TABLE `é t` (v INT, k VARCHAR(9), id INT, PRIMARY KEY (id, k))", db=db)
    server.sql(f"INSERT INTO `é t` SELECT 0, 'é', i FROM {count_to(50)}", db=db)
    kafka.order(f"topic p.{db}.__t 7")
    server.catch_up(
        "--state-dir", tmp_path, "-o", kafka.output("p.{db}.{table}"), "--start-position", start
    )
    ddl, *inserts = server.catch_up("--start-position", start)
    assert [parse_json(m.value()) for m in kafka.messages(f"p.{db}._statements")] == [ddl]
    messages = sorted(kafka.messages(f"p.{db}.__t"), key=lambda m: json.loads(m.key())["id"])
    assert [parse_json(message.value()) for message in messages] == inserts
    assert messages[0].key() == '{"id":1,"k":"é"}'.encode()
    assert all(m.partition() == (murmur2(m.key()) & 0x7FFFFFFF) % 7 for m in messages)


def test_at_least_once_and_in_order_through_errors_outages_and_kills(server, db, kafka, tmp_path):
    server.sql(f"CREATE TABLE t {Writers.COLUMNS}", db=db)
    start = server.position()
    options = ("--state-dir", tmp_path, "-o", kafka.output(), "--start-position", start)
    chance = random.Random(1)
    with Writers(server, db, 1, pause_s=0.01):
        for error in (NOT_LEADER, TIMED_OUT, NOT_ENOUGH_REPLICAS, None, NOT_LEADER):
            with server.tail(*options, "--checkpoint-interval", 0.05) as daemon:
                daemon.wait_log("following")
                kafka.order(f"refuse {error} 2" if error else "down")
                time.sleep(chance.uniform(0.4, 1))
                kafka.order("up")
                assert daemon.status is None
    server.catch_up(*options)

    def identity(record):
        return record["pos"], record["seq"]

    firsts, rows = defaultdict(dict), {}
    for message in kafka.messages():
        record = parse_json(message.value())
        firsts[message.key()].setdefault(identity(record), record)
        is_gone = record["op"] == "delete" or "binlogd.newkey" in dict(message.headers() or ())
        rows[message.key()] = None if is_gone else record["after"]
    assert all(list(seen) == sorted(seen) for seen in firsts.values())
    delivered = {key: record for seen in firsts.values() for key, record in seen.items()}
    assert delivered == {identity(r): r for r in server.catch_up("--start-position", start)}
    read_table(server, db, "t").assert_holds(filter(None, rows.values()))


def test_the_checkpoint_waits_for_the_broker(server, db, kafka, tmp_path):
    server.sql("CREATE TABLE t (id INT KEY)", db=db)
    daemon = server.tail(
        "--state-dir", tmp_path, "-o", kafka.output(), "--checkpoint-interval", 0.02
    )
    daemon.wait_log("following")
    before = read_status(tmp_path)["pos"]
    kafka.order("down")
    server.sql("INSERT INTO t VALUES (1)", db=db)
    daemon.wait_log("Kafka: ")
    time.sleep(0.3)
    assert read_status(tmp_path)["pos"] == before
    kafka.order("up")
    daemon.wait_until(
        lambda: read_status(tmp_path)["pos"] == server.position().pos, "the checkpoint"
    )
    assert len(kafka.messages()) == 1
    daemon.stop()


def test_refusals_name_the_record_and_lose_nothing(server, db, kafka, tmp_path):
    server.sql("CREATE TABLE t (id INT KEY, v LONGTEXT)", db=db)
    config = tmp_path / "binlogd.conf"
    options = (
        "tail",
        "-c",
        config,
        "--stop-at-end",
        "--state-dir",
        tmp_path / "state",
        "-o",
        kafka.output(),
    )

    def deliver(settings="", status=0):
        config.write_text(f"[binlogd]\n[kafka]\n{settings}")
        return server.run(*options, status=status).stderr

    deliver()
    server.sql("INSERT INTO t VALUES (1, REPEAT('x', 1100000))", db=db)
    roomy = "message.max.bytes = 2000000\nCompression.Type = zstd"
    logs = [deliver(status=2)]
    for error in (TOO_LARGE, NOT_AUTHORIZED):
        kafka.order(f"refuse {error} 1")
        logs.append(deliver(roomy, status=2))
    assert all(f'"{db}.t"' in log and str(server.position()) in log for log in logs)
    assert ["message.max.bytes" in log for log in logs] == [True, True, False]
    assert "is binlogd's to set" in deliver("acks = 1", status=2)
    assert "no such setting" in deliver("linger = 1", status=2)
    assert "hunter2" not in deliver("security.protocol = hunter2", status=2)
    deliver(roomy)
    assert len(kafka.messages()) == 1


def test_debezium_tombstones_and_key_changes(server, db, kafka, tmp_path):
    server.sql("CREATE TABLE t (ID INT KEY)", db=db)
    start = server.position()
    server.sql("INSERT INTO t VALUES (1); UPDATE t SET id = 2; DELETE FROM t", db=db)
    for form in ("debezium", "maxwell"):
        kafka.order(f"topic {form} 1")
        places = (
            "--state-dir",
            tmp_path / form,
            "-o",
            kafka.output(form),
            "--start-position",
            start,
        )
        server.catch_up(*places, "--format", form, "--topic-prefix", "p")
    one, two = b'{"ID":1}', b'{"ID":2}'
    assert [
        (m.key(), m.value() and json.loads(m.value())["op"], m.headers())
        for m in kafka.messages("debezium")
    ] == [
        (one, "c", None),
        (one, "d", [("__debezium.newkey", two)]),
        (one, None, [("__debezium.newkey", two)]),
        (two, "c", [("__debezium.oldkey", one)]),
        (two, "d", None),
        (two, None, None),
    ]
    keys = [json.loads(message.key()) for message in kafka.messages("maxwell")]
    assert keys == [{"database": db, "table": "t", "pk.id": number} for number in (1, 2, 2)]
