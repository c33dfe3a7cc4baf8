"""The maxwell and debezium formats. The encodings are those that each project documents and tests."""

import base64
import json
import re
import struct
from decimal import Decimal

import pytest

from lab.values import load_random_values


def encoded(data):
    return base64.b64encode(data).decode()


POINT = encoded(struct.pack("<BIdd", 1, 1, 3, 2))
LINE = encoded(struct.pack("<BIIdddd", 1, 2, 2, 0, 1, 1, 2))

# The column, the value, and what Maxwell and Debezium make of it.
VALUES = [
    ("BIGINT UNSIGNED", "18446744073709551615", 2**64 - 1, 2**64 - 1),
    ("DECIMAL(6,2)", "12.34", Decimal("12.34"), "BNI="),
    ("DECIMAL(6,2)", "-1", Decimal("-1.00"), "nA=="),
    ("DECIMAL(6,2)", "0", Decimal("0.00"), "AA=="),
    ("DECIMAL(65,0)", "128", 128, "AIA="),
    ("DOUBLE", "1", Decimal("1.0"), Decimal("1.0")),
    ("FLOAT", "0.1", Decimal("0.1"), Decimal("0.1")),
    ("BIT(1)", "1", 1, True),
    ("BIT(10)", "513", 513, "AQI="),
    ("BIT(64)", "23989979", 23989979, encoded(bytes([219, 14, 110, 1, 0, 0, 0, 0]))),
    ("VARCHAR(9) CHARSET gbk", "'产品'", "产品", "产品"),
    ("BINARY(3)", "'a'", "YQAA", "YQAA"),
    ("ENUM('a','b')", "'b'", "b", "b"),
    ("SET('a','b','c')", "'c,a'", ["a", "c"], "a,c"),
    ("SET('a')", "''", [], ""),
    ("JSON", """'{"a": [1, null]}'""", {"a": [1, None]}, '{"a":[1,null]}'),
    ("DATE", "'2014-09-08'", "2014-09-08", 16321),
    ("DATE", "'0000-00-00'", "0000-00-00", None),
    ("TIME", "'-13:14:50'", "-13:14:50", -47690000000),
    ("TIME(6)", "'-838:59:58.999999'", "-838:59:58.999999", -3020398999999),
    ("DATETIME(2)", "'2014-09-08 17:51:04.777'", "2014-09-08 17:51:04.78", 1410198664780),
    ("DATETIME(6)", "'1969-12-31 23:59:59.5'", "1969-12-31 23:59:59.500000", -500000),
    (
        "TIMESTAMP(2) NULL",
        "'2014-09-08 17:51:04.78'",
        "2014-09-08 17:51:04.78",
        "2014-09-08T17:51:04.78Z",
    ),
    ("YEAR", "2024", 2024, 2024),
    ("POINT", "POINT(3, 2)", "POINT (3 2)", {"x": 3, "y": 2, "wkb": POINT, "srid": None}),
    (
        "GEOMETRY",
        "LINESTRING(POINT(0, 1), POINT(1, 2))",
        "LINESTRING (0 1, 1 2)",
        {"wkb": LINE, "srid": None},
    ),
    ("INT DEFAULT 5", "NULL", None, None),
]


def messages(server, form, start, *options, **keywords):
    arguments = (
        "--stop-at-end",
        "--start-position",
        start,
        "--format",
        form,
        "--topic-prefix",
        "p",
    )
    lines = server.run("tail", *arguments, *options, **keywords).stdout.splitlines()
    return [json.loads(line, parse_float=Decimal) for line in lines]


def test_values(server, db):
    start = server.position()
    columns = ", ".join(f"c{number} {case[0]}" for number, case in enumerate(VALUES))
    server.sql(
        f"SET sql_mode = ''; CREATE TABLE t ({columns}); INSERT INTO t VALUES ({', '.join(c[1] for c in VALUES)})",
        db=db,
    )
    for form, member, place in (("maxwell", "data", 2), ("debezium", "after", 3)):
        (message,) = messages(server, form, start)
        for case, value in zip(VALUES, message[member].values(), strict=True):
            assert (value, type(value)) == (case[place], type(case[place])), (form, case[0])


def test_random_decimals_and_bits_decode_to_the_json_formats(server, db):
    start = server.position()
    load_random_values(server, db, 5, 100)
    types = [
        row[0]
        for row in server.sql(
            "SELECT CAST(column_type AS CHAR) FROM information_schema.columns WHERE table_schema = %s ORDER BY ordinal_position",
            db,
        )
    ]
    plain = server.catch_up("--start-position", start)[1:]
    for record, message in zip(plain, messages(server, "debezium", start), strict=True):
        for kind, ours, theirs in zip(
            types, record["after"].values(), message["after"].values(), strict=True
        ):
            if ours is not None and kind.startswith("decimal"):
                assert int.from_bytes(base64.b64decode(theirs), "big", signed=True) == int(
                    ours.replace(".", "")
                )
            elif ours is not None and re.match(r"bit\((?!1\))", kind):
                assert int.from_bytes(base64.b64decode(theirs), "little") == ours


@pytest.fixture
def changes(server, db):
    server.sql("CREATE TABLE t (id INT KEY, v TEXT)", db=db)
    start = server.position()
    server.sql(
        "BEGIN; INSERT INTO t VALUES (1, NULL), (2, 'x'); UPDATE t SET v = 'b' WHERE id = 1; DELETE FROM t WHERE id = 2; COMMIT",
        db=db,
    )
    return start, server.catch_up("--start-position", start)[0]


def test_maxwell_envelopes(server, db, changes):
    start, record = changes
    first, _, update, delete = messages(server, "maxwell", start)
    head = {"database": db, "table": "t", "type": "insert", "ts": first["ts"], "xid": record["xid"]}
    assert list(first.items()) == [*head.items(), ("xoffset", 0), ("data", {"id": 1, "v": None})]
    assert (update["data"], update["old"], update["xoffset"]) == (
        {"id": 1, "v": "b"},
        {"v": None},
        2,
    )
    assert list(delete.items())[-2:] == [("commit", True), ("data", {"id": 2, "v": "x"})]
    copied = messages(server, "maxwell", server.position(), "--snapshot", "--include", f"{db}.t")
    assert [(m["type"], m["data"], "xid" in m) for m in copied] == [
        ("bootstrap-start", {}, False),
        ("bootstrap-insert", {"id": 1, "v": "b"}, False),
        ("bootstrap-complete", {}, False),
    ]


def test_debezium_envelopes(server, db, changes):
    start, record = changes
    (copied,) = messages(
        server, "debezium", server.position(), "--snapshot", "--include", f"{db}.t"
    )
    assert (copied["op"], copied["source"]["snapshot"], copied["after"]) == (
        "r",
        "true",
        {"id": 1, "v": "b"},
    )
    server.sql("TRUNCATE t", db=db)
    found = messages(server, "debezium", start)
    assert [(m["op"], m["before"], m["after"]) for m in found] == [
        ("c", None, {"id": 1, "v": None}),
        ("c", None, {"id": 2, "v": "x"}),
        ("u", {"id": 1, "v": None}, {"id": 1, "v": "b"}),
        ("d", {"id": 2, "v": "x"}, None),
        ("t", None, None),
    ]
    assert list(found[1]) == "before after source transaction op ts_ms ts_us ts_ns".split()
    source = found[1]["source"]
    members = "version connector name ts_ms snapshot db sequence ts_us ts_ns table server_id gtid file pos row thread query"
    assert list(source) == members.split()
    listing = server.sql("SHOW BINLOG EVENTS IN %s FROM %s", *start)
    rows_event = next(row[1] for row in listing if row[2] == "Write_rows")
    expected = {
        "name": "p",
        "db": db,
        "table": "t",
        "gtid": record["gtid"],
        "pos": rows_event,
        "row": 1,
    }
    assert expected.items() <= source.items() and source["server_id"] == server.port


@pytest.mark.parametrize("form", ["maxwell", "debezium"])
def test_a_statement_write_stops_them(form, server, db, changes):
    server.sql("SET binlog_format = STATEMENT; DELETE FROM t", db=db)
    assert len(messages(server, form, changes[0], status=3)) == 4
