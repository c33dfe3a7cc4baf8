"""--exclude-column and --hash-column hide values everywhere, or stop."""

import base64
import hmac
import json

import pytest

from lab import run
from lab.brokers import Kafka

KEY = "0123456789abcdef" * 4
SECRET = "4111111111111111"
TABLE = "CREATE TABLE t (email VARCHAR(40) CHARSET latin1 PRIMARY KEY, card VARCHAR(40) CHARSET ascii, doc JSON, n INT)"


def digest(text):
    return hmac.new(KEY.encode(), text.encode(), "sha256").hexdigest()


@pytest.fixture
def masks(server, db, tmp_path):
    server.sql(TABLE, db=db)
    (tmp_path / "key").write_text(KEY + "\n")
    hidden = ("--exclude-column", f"{db}.t.card", "--exclude-column", f"{db}.t.DOC")
    hashed = ("--hash-column", f"{db}.t.email", "--hash-key-file", tmp_path / "key")
    return (*hidden, *hashed, "--start-position", server.position(), "--include", f"{db}.*")


def write_secrets(server, db):
    server.sql(
        f"""SET binlog_rows_query_log_events = ON, binlog_row_value_options = PARTIAL_JSON;
        INSERT INTO t VALUES ('é{SECRET}', '{SECRET}', JSON_ARRAY('{SECRET}x', SPACE(99)), NULL);
        UPDATE IGNORE t SET n = 1, card = _ascii X'{SECRET.encode().hex()}80';
        SET binlog_row_image = MINIMAL; UPDATE t SET n = 2, doc = JSON_SET(doc, '$[0]', '{SECRET}')""",
        db=db,
    )


def assert_hidden(data):
    plain = SECRET.encode()
    assert data and not any(
        form in data for form in (plain, plain.hex().encode(), base64.b64encode(plain)[:16])
    )


@pytest.mark.parametrize("form", ["json", "maxwell", "debezium", "text", "events", "sql"])
def test_no_format_shows_a_masked_value(form, server, db, masks):
    write_secrets(server, db)
    snapshot = ["--snapshot"] * (form not in ("events", "sql"))
    result = server.run(
        "tail", "--stop-at-end", *masks, *snapshot, "--format", form, "--topic-prefix", "p"
    )
    assert_hidden(result.stdout + result.stderr.encode())
    assert form == "events" or digest(f"é{SECRET}") in result.text


def test_records_and_message_keys(server, db, masks, tmp_path):
    write_secrets(server, db)
    records = server.catch_up(*masks)
    assert records[0]["after"] == {"email": digest(f"é{SECRET}"), "n": None}
    assert not any(record.keys() & {"query", "raw", "json_diff"} for record in records)
    assert {"query", "json_diff"} <= {key for r in server.catch_up(*masks[-4:]) for key in r}
    with Kafka() as kafka:
        server.catch_up(*masks, "--state-dir", tmp_path / "state", "-o", kafka.output())
        assert [json.loads(m.key()) for m in kafka.messages()] == [
            {"email": digest(f"é{SECRET}")}
        ] * 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("ALTER TABLE t RENAME COLUMN card TO pan", "is renamed to"),
        ("ALTER TABLE t CHANGE card n VARCHAR(40), CHANGE n card INT", "is renamed to"),
        ("RENAME TABLE t TO u; RENAME TABLE u TO t", "goes on as"),
        ("CREATE TABLE u LIKE t", "goes on as"),
        (
            f"SET binlog_format = STATEMENT; UPDATE t SET card = '{SECRET}'",
            "may hold masked values",
        ),
        ("SET sql_log_bin = 0; ALTER TABLE t RENAME COLUMN card TO pan, ADD z INT", "card"),
    ],
)
def test_it_stops_where_a_value_could_escape(change, cause, server, db, masks, tmp_path):
    state = ("--state-dir", tmp_path / "state")
    server.catch_up(*masks, *state)
    server.sql(change, db=db)
    values = {
        "email": "'a'",
        "pan" if "pan" in change else "n" if "CHANGE" in change else "card": f"'{SECRET}'",
    }
    server.sql(f"INSERT INTO t ({', '.join(values)}) VALUES ({', '.join(values.values())})", db=db)
    for _ in range(2):
        stopped = server.run("tail", "--stop-at-end", *masks, *state, status=3)
        assert stopped.records == [] and cause in stopped.stderr
        assert_hidden(stopped.stderr.encode())


def test_a_histogram_is_not_shown(server, db, masks):
    server.sql(f"INSERT INTO t (email, card) VALUES ('a', '{SECRET}')", db=db)
    server.sql("ANALYZE LOCAL TABLE t UPDATE HISTOGRAM ON card", db=db)
    histogram = server.value(
        f"SELECT histogram FROM information_schema.column_statistics WHERE schema_name = '{db}'"
    )
    server.sql(f"ANALYZE TABLE t UPDATE HISTOGRAM ON card USING DATA '{histogram}'", db=db)
    listing = ("tail", "--stop-at-end", "--format", "events")
    assert base64.b64encode(SECRET.encode()) in server.run(*listing, *masks[-4:]).stdout
    assert_hidden(server.run(*listing, *masks).stdout)
    stopped = server.run("tail", "--stop-at-end", *masks, status=3)
    assert "may hold masked values" in stopped.stderr
    assert_hidden(stopped.stdout + stopped.stderr.encode())


def test_an_online_migration_keeps_its_masks(server, db, masks, tmp_path):
    server.catch_up(*masks, "--state-dir", tmp_path / "state")
    write_secrets(server, db)
    server.sql(
        """CREATE TABLE _t_gho LIKE t; INSERT INTO _t_gho TABLE t; RENAME TABLE t TO _t_del, _t_gho TO t;
        DELETE FROM t; DELETE FROM _t_del""",
        db=db,
    )
    result = server.run("tail", "--stop-at-end", *masks, "--state-dir", tmp_path / "state")
    assert_hidden(result.stdout)
    assert result.records[-1]["table"] == "_t_del"


def test_unknown_names_and_idle_patterns(server, db, masks):
    server.sql("FLUSH BINARY LOGS")
    write_secrets(server, db)
    assert run("decode", *masks[:-4], server.binlogs()[-1], status=3).stdout == b""
    assert (
        "matches no column"
        in server.run("tail", "--stop-at-end", "--exclude-column", "no.such.column").stderr
    )
    assert (
        "primary key"
        in server.run("tail", *masks[-4:], "--exclude-column", f"{db}.t.email", status=3).stderr
    )
