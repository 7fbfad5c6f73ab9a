"""Writing files, Parquet both ways, and watched folders."""

import gzip
import json
import os
import signal

import pytest

from lab import ddl

QUICK = {"sink.rolling-policy.rollover-interval": "100ms"}


def files(columns="id INT", by="", name="sink", **options):
    text = ddl.table(name, columns, {"connector": "filesystem", "path": "out", "format": "json"} | options)
    return text.replace(") WITH (", f") PARTITIONED BY ({by}) WITH (") if by else text


def numbers(count, rate=10**9):
    ends = {"fields.id.kind": "sequence", "fields.id.start": 0, "fields.id.end": count - 1}
    return ddl.table("src", "id INT", {"connector": "datagen", "rows-per-second": rate, **ends})


def parts(millrace):
    return sorted((millrace.folder / "out").rglob("part-*"))


def read(millrace, table, where=""):
    return millrace.run(millrace.write(f"{table} SELECT * FROM sink {where}", "read.sql")).rows


@pytest.mark.parametrize("kind", ["json", "parquet"])
def test_writes_every_row_once_across_kills(millrace, kind):
    sink = files("id INT, p INT", "p", format=kind, **QUICK)
    script = numbers(30_000, 15_000) + sink + "INSERT INTO sink SELECT id, id % 3 FROM src"
    for _ in range(3):
        before, run = len(parts(millrace)), millrace.start(script)
        run.wait_until(lambda before=before: len(parts(millrace)) > before)
        run.kill()
    millrace.run(script)
    assert sorted(int(row[0]) for row in read(millrace, sink)) == list(range(30_000))


def test_workers_share_a_folder_and_roll_by_size(millrace):
    script = millrace.write(numbers(1000) + files(**{"sink.rolling-policy.file-size": "1kb"}) + ddl.COPY)
    for run in [millrace.start(script, "--worker", f"{n}/2") for n in range(2)]:
        run.wait()
    assert max(path.stat().st_size for path in parts(millrace)) < 1040
    assert sorted(int(row[0]) for row in read(millrace, files())) == list(range(1000))


def test_a_successor_publishes_what_a_frozen_worker_staged(millrace):
    script = millrace.write(numbers(3000, 1500) + files(**{"sink.rolling-policy.check-interval": "50ms"}) + ddl.COPY)
    old = millrace.start(script, "--worker", "0/1")
    old.wait_until(lambda: list((millrace.folder / "out").rglob(".journal")))
    old.send_signal(signal.SIGSTOP)
    millrace.run(script, "--worker", "0/1")
    assert sum(path.read_text().count("\n") for path in parts(millrace)) == 3000
    old.send_signal(signal.SIGCONT)
    old.wait(None)
    assert sorted(int(row[0]) for row in read(millrace, files())) == list(range(3000))


def test_escapes_commits_and_prunes_partitions(millrace):
    sink = files("id INT, p STRING", "p", format="csv", **{"sink.partition-commit.policy.kind": "success-file"})
    millrace.run(sink + "INSERT INTO sink VALUES (1, '../a'), (2, CAST(NULL AS STRING))")
    marked = sorted(path.parent.name for path in (millrace.folder / "out").rglob("_SUCCESS"))
    assert marked == ["p=..%2Fa", "p=__DEFAULT_PARTITION__"]
    millrace.write("not a number", "out/p=b/bad")
    assert read(millrace, sink, "WHERE p = '../a'") == [["1", "../a"]]
    assert "255 bytes" in millrace.run(sink + "INSERT INTO sink VALUES (1, REPEAT('/', 99))", status=1).stderr


@pytest.mark.parametrize("kind", ["json", "parquet"])
def test_each_partition_keeps_the_order_of_its_rows(millrace, kind):
    """Rows of many partitions alternate, then one has whole batches. NULL and empty text share a folder."""
    sink = files("id INT, p STRING", "p", format=kind)
    value = "IF(id / 10000 = 2, '2', IF(id % 7 = 1, '', NULLIF(CAST(id % 7 AS STRING), '0')))"
    millrace.run(numbers(40_000) + sink + f"INSERT INTO sink SELECT id, {value} FROM src")
    found, expected = {}, {}
    for number, partition in read(millrace, sink):
        found.setdefault(partition, []).append(int(number))
    for number in range(40_000):
        rest = 2 if number // 10_000 == 2 else number % 7
        expected.setdefault(str(rest) if rest > 1 else None, []).append(number)
    assert found == expected


def test_overwrites_only_its_partitions(millrace):
    sink = files("id INT, p STRING", "p")
    millrace.run(sink + "INSERT INTO sink VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    millrace.run(sink + "INSERT OVERWRITE sink SELECT id + 10, p FROM sink WHERE id = 1")
    millrace.run(sink + "INSERT OVERWRITE sink PARTITION (p = 'b') SELECT id FROM sink WHERE id = 0")
    assert sorted(read(millrace, sink)) == [["11", "a"], ["3", "c"]]
    endless = ddl.table("src", "id INT", {"connector": "datagen"}) + files()
    assert "never ends" in millrace.run(endless + "INSERT OVERWRITE sink SELECT * FROM src", status=1).stderr


def test_a_job_that_adds_to_its_source_never_reads_its_own_rows(millrace):
    sink = files(**{"sink.rolling-policy.file-size": "1"})
    script = sink + "INSERT INTO sink SELECT id + 10 FROM sink"
    millrace.write('{"id":1}\n', "out/a")
    millrace.write("broken\n", "out/b")
    millrace.run(script, status=1)
    millrace.write('{"id":2}\n', "out/b")
    millrace.run(script)
    assert sorted(int(row[0]) for row in read(millrace, sink)) == [1, 2, 11, 12]


def test_parquet_agrees_with_clickhouse_both_ways(millrace, clickhouse):
    values = """toInt32(number) id, if(id % 3 = 0, NULL, toString(id)) s, toDecimal64(id, 2) - 7 d,
        id % 2 = 0 ? true : false b,
        toDate32(id) dt, toDateTime64(id - 9.5, 3, 'UTC') ts, arrayMap(n -> range(n), range(id % 4)) a,
        map('k', s) m, CAST((id / 2, s), 'Tuple(x Float64, y Nullable(String))') r"""
    columns = """id INT, s STRING, d DECIMAL(18, 2), b BOOLEAN, dt DATE, ts TIMESTAMP(3), a ARRAY<ARRAY<INT>>,
        m MAP<STRING, STRING>, r ROW<x DOUBLE, y STRING>"""
    theirs = millrace.folder / "in.parquet"
    clickhouse.sql(f"INSERT INTO FUNCTION file('{theirs}', Parquet) SELECT {values} FROM numbers(5000)")
    options = {"format": "parquet", "parquet.utc-timezone": True}
    millrace.run(files(columns, name="src", path=theirs, **options) + files(columns, **options) + ddl.COPY)
    (ours,) = parts(millrace)
    select = "SELECT * REPLACE (toUnixTimestamp64Milli(ts) AS ts) FROM file('{}', Parquet) ORDER BY id"
    assert clickhouse.rows(select.format(ours)) == clickhouse.rows(select.format(theirs))
    assert read(millrace, files("id INT, ts TIMESTAMP(3)", **options))[0] == ["0", "1969-12-31 23:59:50.500"]


def test_names_what_is_wrong_with_a_parquet_file(millrace):
    millrace.run(files(format="parquet") + "INSERT INTO sink VALUES (300)")

    def error(columns):
        return millrace.run(files(columns, format="parquet") + "SELECT * FROM sink", status=1).stderr

    assert "row 1: column id: 300 does not fit TINYINT" in error("id TINYINT")
    assert "column id holds INT32, which cannot be read as DATE" in error("id DATE")
    assert "none of the table's columns" in error("other INT")
    os.truncate(parts(millrace)[0], 50)
    assert "is damaged" in error("id INT")


def test_takes_the_options_that_flink_passes_to_parquets_library(millrace):
    tuning = {"dictionary.page.size": 1048576, "validation": False, "writer.max-padding": 0, "writer.version": "v1"}
    options = {f"parquet.{key}": value for key, value in tuning.items()}
    sink = files(
        "id INT, p INT", "p", format="parquet", **options, **{"sink.partition-commit.policy.kind": "SUCCESS-FILE"}
    )
    millrace.run(sink + "INSERT INTO sink VALUES (1, 2)")
    assert read(millrace, sink) == [["1", "2"]]
    assert (millrace.folder / "out/p=2/_SUCCESS").exists()


def test_a_parquet_footer_that_counts_too_few_rows_is_damaged(millrace):
    millrace.run(numbers(50) + files(format="parquet") + ddl.COPY)
    (part,) = parts(millrace)
    # In Thrift's compact form: the file's count of rows, and the start of its list of one row group.
    part.write_bytes(part.read_bytes().replace(b"\x16\x64\x19\x1c", b"\x16\x02\x19\x1c"))
    assert "is damaged" in millrace.run(files(format="parquet") + "SELECT * FROM sink", status=1).stderr


def test_reads_long_parquet_values_that_a_dictionary_holds_once(millrace):
    sink = files("id INT, s STRING", format="parquet")
    millrace.run(numbers(100) + sink + "INSERT INTO sink SELECT id, REPEAT('x', 100000) FROM src")
    assert read(millrace, sink, "WHERE id = 99 OR s NOT LIKE 'x%'") == [["99", "x" * 100_000]]


def test_watches_a_folder_and_resumes(millrace):
    def add(n):
        os.utime(millrace.write(gzip.compress(json.dumps({"id": n}).encode()), f"in/{n}.gz"), (0, 0))

    script = files(name="src", path="in", **{"source.monitor-interval": "50ms"}) + files(**QUICK) + ddl.COPY
    for first in (0, 300):
        add(first)
        run = millrace.start(script)
        for n in range(first + 1, first + 300):
            add(n)
        run.wait_until(lambda n=first + 300: sum(path.read_text().count("\n") for path in parts(millrace)) >= n)
        run.kill()
    assert sorted(int(row[0]) for row in read(millrace, files())) == list(range(600))


def test_names_the_separator_of_a_file_that_would_read_as_one_column(millrace):
    millrace.write("a;b\nc;d\n", "out")
    error = millrace.run(files("s STRING", format="csv") + "SELECT * FROM sink", status=1).stderr
    assert "set 'csv.field-delimiter' = ';'" in error


def test_does_not_take_a_header_under_a_title_for_a_row(millrace):
    millrace.write("Report,\nName,City\nAnn,Rome\n", "out")
    table = files("name STRING, city STRING", format="csv", **{"csv.ignore-first-line": True})
    assert "line 2 is a header" in millrace.run(table + "SELECT * FROM sink", status=1).stderr
