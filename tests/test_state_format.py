"""Every version resumes the state folders that earlier ones wrote.

Each folder under state_folders/ is what `leave_rows` or `leave_keyed_state` left under one format version. None is ever
changed: a new format adds its own.
"""

import json
import shutil
from pathlib import Path

import pytest

from lab import ddl
from lab.distributed_front import TOKEN

FOLDERS = sorted(Path(__file__).parent.glob("state_folders/version-?"))
KEYED_FOLDERS = sorted(Path(__file__).parent.glob("state_folders/version-?-keyed"))
# By name: the job's type, ClickHouse's, and a value. Wide decimals and far timestamps have their own stored form.
COLUMNS = {
    "flag": ("BOOLEAN", "Nullable(Bool)", True),
    "tiny": ("TINYINT", "Nullable(Int8)", -128),
    "short": ("SMALLINT", "Nullable(Int16)", 300),
    "big": ("BIGINT", "Nullable(Int64)", 2**63 - 1),
    "single": ("FLOAT", "Nullable(Float32)", 0.5),
    "twice": ("DOUBLE", "Nullable(Float64)", -1e300),
    "price": ("DECIMAL(9, 2)", "Nullable(Decimal(9, 2))", "-12.34"),
    "wide": ("DECIMAL(38, 4)", "Nullable(Decimal(38, 4))", "123456789012345678901234567890.1234"),
    "code": ("CHAR(2)", "Nullable(String)", "ab"),
    "note": ("STRING", "Nullable(String)", "né 水"),
    "raw_bytes": ("BYTES", "Nullable(String)", "AEE="),
    "due": ("DATE", "Nullable(Date32)", "2024-02-29"),
    "clock": ("TIME(0)", "Nullable(String)", "23:59:58"),
    "near": ("TIMESTAMP(9)", "Nullable(DateTime64(9))", "2024-02-29 01:02:03.123456789"),
    "far": ("TIMESTAMP(3)", "Nullable(String)", "9999-12-31 23:59:59.999"),
    "instant": ("TIMESTAMP_LTZ(3)", "Nullable(DateTime64(3))", "1969-12-31 23:59:59.5Z"),
    "list": ("ARRAY<ARRAY<INT>>", "Array(Array(Nullable(Int32)))", [[1, None], []]),
    "pairs": ("MAP<STRING, DOUBLE>", "Map(String, Nullable(Float64))", {"a": 1.5, "b": None}),
    "bag": ("MULTISET<STRING>", "Map(String, Int32)", {"a": 2}),
    "parts": ("ARRAY<ROW<n INT, s STRING>>", "Array(Tuple(n Nullable(Int32), s Nullable(String)))", [{"n": 1}]),
}


def declared(side):
    return ", ".join(["id INT", *(f"`{name}` {column[side]}" for name, column in COLUMNS.items())])


def write_input(millrace, rows):
    """Rows with an even id are NULL but for it."""
    values = {name: value for name, (_, _, value) in COLUMNS.items()}
    lines = (json.dumps({"id": n} | (values if n % 2 else {})) + "\n" for n in range(1, rows + 1))
    millrace.write("".join(lines), "in.json")


@pytest.fixture
def script(clickhouse, proxy):
    clickhouse.sql("DROP TABLE IF EXISTS kept SYNC")
    clickhouse.create("kept", declared(1), settings="non_replicated_deduplication_window = 100")
    source = ddl.table("src", declared(0), {"connector": "filesystem", "path": "in.json", "format": "json"})
    sink = ddl.clickhouse_sink(proxy, "kept", declared(0))
    return ddl.settings({"table.local-time-zone": "UTC"}) + source + sink + ddl.COPY


def leave_rows(millrace, proxy, script):
    """Leaves rows 1 and 2 in a sealed delivery, and 3 and 4 waiting behind it."""
    proxy.refuse(times=None)
    for rows in (2, 4):
        write_input(millrace, rows)
        run = millrace.start(script)
        run.wait_until(lambda n=rows: f"{n} rows in" in millrace.launch("state", "show", "job.sql").wait(None).stdout)
        run.kill()
    proxy.heal()


@pytest.mark.parametrize("folder", [*FOLDERS, None], ids=lambda folder: folder.name if folder else "current")
def test_a_state_folder_is_resumed(millrace, clickhouse, proxy, script, folder):
    if folder:
        shutil.copytree(folder, millrace.folder / ".millrace/job")
    else:
        leave_rows(millrace, proxy, script)
    (record,) = (file.read_bytes() for file in millrace.folder.glob(".millrace/job/*.millrace-epoch"))
    write_input(millrace, 5)
    proxy.requests.clear()
    assert "read 1 row, wrote 5" in millrace.run(script).stderr
    assert proxy.inserts[0].params[TOKEN].encode() in record

    resumed = clickhouse.sql("SELECT * FROM kept ORDER BY id")
    clickhouse.sql("TRUNCATE TABLE kept")
    millrace.run(script, "--fresh")
    assert resumed == clickhouse.sql("SELECT * FROM kept ORDER BY id")
    assert clickhouse.column("SELECT id FROM kept WHERE note = 'né 水' ORDER BY id") == [1, 3, 5]


KEYED_QUERIES = {
    "totals": "SELECT k, COUNT(DISTINCT n) + SUM(n) + MAX(n) FROM src GROUP BY k",
    "nested": "SELECT 'least', MIN(total) FROM (SELECT k, SUM(n) AS total FROM src GROUP BY k)",
    "top": "SELECT k, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY n DESC) AS r FROM src) WHERE r <= 2",
    "running": "SELECT k, SUM(n) OVER (PARTITION BY k ORDER BY ts ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) FROM src",
    "joined": "SELECT a.k, a.n * b.n FROM src AS a LEFT JOIN src AS b ON a.k = b.k AND a.n < b.n",
    "hopping": "SELECT k, SUM(n) FROM HOP(TABLE src, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '10' SECOND) "
    "GROUP BY k, window_start, window_end",
}
KEYED_LINES = [f"{'xy'[n % 2]},{n * 7 % 10},2024-01-01 00:00:{n:02}\n" for n in range(16)]


def keyed_script():
    columns = "k STRING, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND"
    text = ddl.table("src", columns, {"connector": "filesystem", "path": "in.csv", "format": "csv"})
    for name in KEYED_QUERIES:
        text += ddl.table(f"to_{name}", "k STRING, v BIGINT", {"connector": "print", "print-identifier": name})
    inserts = "".join(f"INSERT INTO to_{name} {query};\n" for name, query in KEYED_QUERIES.items())
    return f"{text} EXECUTE STATEMENT SET BEGIN {inserts} END;"


def leave_keyed_state(millrace):
    millrace.write("".join(KEYED_LINES[:8]) + "bad\n", "in.csv")
    assert "line 9" in millrace.run(keyed_script(), status=1).stderr
    millrace.write("".join(KEYED_LINES), "in.csv")


@pytest.mark.parametrize("folder", KEYED_FOLDERS, ids=lambda folder: folder.name)
def test_state_by_key_is_resumed(millrace, folder):
    leave_keyed_state(millrace)
    current = millrace.run(keyed_script()).stdout.splitlines()
    assert {line.split(">")[0] for line in current} == set(KEYED_QUERIES)
    shutil.copytree(folder, millrace.folder / "kept")
    assert sorted(millrace.run(keyed_script(), "--state-dir", "kept").stdout.splitlines()) == sorted(current)


def state(millrace, *words, status=0):
    return millrace.launch("state", *words, "job.sql").wait(status)


def flip_last_bit(data):
    return data[:-1] + bytes([data[-1] ^ 1])


def test_a_damaged_savepoint_does_not_replace_sound_state(millrace):
    leave_keyed_state(millrace)
    state(millrace, "save", "old")
    file = next(millrace.folder.glob(".millrace/job/savepoints/old/*.millrace-state"))
    spoiled = flip_last_bit(file.read_bytes())
    file.unlink()  # It may be a link to the job's own.
    file.write_bytes(spoiled)
    assert f"savepoints/old/{file.name}: its checksum is wrong" in state(millrace, "restore", "old", status=1).stderr
    assert "resuming from epoch" in millrace.run(keyed_script()).stderr


@pytest.mark.parametrize("spoil", [lambda data: data[:-1], flip_last_bit])
def test_a_damaged_log_of_state_by_key_is_refused(millrace, spoil):
    leave_keyed_state(millrace)
    files = list(millrace.folder.glob(".millrace/job/*.millrace-state"))
    size = sum(file.stat().st_size for file in files)
    assert f"sound; read {size:,} bytes" in state(millrace, "verify").stdout
    files[0].write_bytes(spoil(files[0].read_bytes()))
    for run in state(millrace, "verify", status=1), millrace.check(keyed_script(), status=1):
        assert "state is damaged" in run.stderr
        assert files[0].name in run.stderr
    for _ in range(2):
        assert "state is damaged" in millrace.run(keyed_script(), status=1).stderr


@pytest.mark.parametrize(
    ("kind", "spoil", "message"),
    [
        ("epoch", lambda data: data.replace(b"state\n\x01", b"state\n\x7f", 1), "Run the newer Millrace"),
        ("epoch", lambda data: b"", "state is damaged"),
        ("rows", lambda data: data[:-1], "state is damaged"),
        ("rows", lambda data: None, "state is damaged"),
    ],
    ids=["newer", "empty record", "cut rows", "missing rows"],
)
def test_a_damaged_or_newer_folder_is_refused(millrace, clickhouse, script, kind, spoil, message):
    folder = shutil.copytree(FOLDERS[0], millrace.folder / ".millrace/job")
    for file in folder.glob(f"*.millrace-{kind}"):
        data = spoil(file.read_bytes())
        file.unlink() if data is None else file.write_bytes(data)
    write_input(millrace, 4)
    for _ in range(2):  # The refusal must not clear the way for a silent new start.
        assert message in millrace.run(script, status=1).stderr
    assert message in state(millrace, "verify", status=1).stderr
    assert clickhouse.count("kept") == 0
