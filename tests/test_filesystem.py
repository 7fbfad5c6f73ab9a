"""The filesystem source: which files it reads, how it splits them into lines, and where it resumes."""

import gzip
import json
import os
import re

import pytest

MIB = 1 << 20


def table(columns="id INT", path="in", partitioned="", **options):
    entries = {"connector": "filesystem", "path": path, "format": "json"} | options
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in entries.items())
    return f"CREATE TABLE t ({columns}) {partitioned and f'PARTITIONED BY ({partitioned})'} WITH ({listed});\n"


def select(*args, **options):
    return table(*args, **options) + "SELECT * FROM t;"


def copy(**options):
    """A job that keeps state, and prints each id."""
    return table(**options) + "CREATE TABLE p (id INT) WITH ('connector' = 'print'); INSERT INTO p SELECT * FROM t;"


def lines(ids):
    return "".join(f'{{"id":{n}}}\n' for n in ids)


def ids(run):
    return [int(row[0]) for row in run.rows]


def printed(run):
    return [int(line[3:-1]) for line in run.stdout.split("\n")[:-1] if line.startswith("+I[")]


def test_reads_a_folder_at_any_depth_without_hidden_files(millrace):
    for n, name in enumerate(["b/c/d.json", "a.json", "_SUCCESS", ".part-1.inprogress", "_temporary/e.json"]):
        millrace.write(lines([n]), f"in/{name}")
    millrace.write("", "in/empty.json")
    assert ids(millrace.run(select(), "-p", "1")) == [1, 0]


@pytest.mark.parametrize("prefix", ["", "file:", "file://", "file://localhost"])
def test_reads_a_file_by_path_or_url_even_if_hidden(millrace, prefix):
    path = millrace.write(lines([7]), "my data/_t.json")
    assert ids(millrace.run(select(path=f"{prefix}{path}"))) == [7]


def test_follows_links_and_stops_at_a_broken_one_or_a_loop(millrace):
    millrace.write(lines([1]), "elsewhere/a.json")
    folder = millrace.write(lines([2]), "in/b.json").parent
    (folder / "a").symlink_to("../elsewhere")
    run = millrace.run(select("id INT, path STRING METADATA FROM 'file.path'", "./in/"), "-p", "1")
    assert [list(row) for row in run.rows] == [["1", f"{folder}/a/a.json"], ["2", f"{folder}/b.json"]]
    for target, reason in [("nowhere", "No such file"), (".", "Too many levels of symbolic links")]:
        (folder / "c").symlink_to(target)
        assert re.search(f"cannot read in/[abc/]+: {reason}", millrace.run(select(), status=1).stderr)
        (folder / "c").unlink()


def test_chooses_files_by_pattern(millrace):
    millrace.write(lines([1]), "in/a1.json")
    millrace.write("not json", "in/a1.json.txt")
    assert ids(millrace.run(select(**{"source.path.regex-pattern": r"/.*/a\d\.json"}))) == [1]
    assert "no file to read" in millrace.run(select(**{"source.path.regex-pattern": "a1.json"})).stderr
    assert "regular expression" in millrace.run(select(**{"source.path.regex-pattern": "*.json"}), status=1).stderr


def test_divides_files_among_workers(millrace):
    for n in range(7):
        millrace.write(lines(range(n * 5000, (n + 1) * 5000)), f"in/{n}.json")
    assert sorted(ids(millrace.run(select(), "-p", "3"))) == list(range(35000))


def test_gives_metadata(millrace):
    path = millrace.write(lines([1]), "in/a.json")
    os.utime(path, ns=(0, 86_400_123_456_789))
    columns = """id INT, p STRING METADATA FROM 'file.path', n STRING METADATA FROM 'file.name',
        s BIGINT METADATA FROM 'file.size', m TIMESTAMP_LTZ(3) METADATA FROM 'file.modification-time'"""
    run = millrace.run(select(columns), env={"TZ": "UTC"})
    assert run.rows == [["1", str(path), "a.json", "9", "1970-01-02 00:00:00.123"]]


def test_takes_partition_columns_from_folder_names(millrace):
    millrace.write('{"id":1,"city":"ignored"}', "in/dt=2024-03-15/city=a%2Fb/1.json")
    millrace.write(lines([2]), "in/dt=__DEFAULT_PARTITION__/city=北京/1.json")
    source = table("city STRING, id INT, dt DATE", partitioned="dt, city")
    assert millrace.run(source + "SELECT * FROM t", "-p", "1").rows == [["a/b", "1", "2024-03-15"], ["北京", "2", None]]
    assert millrace.run(source + "SELECT city FROM t", "-p", "1").rows == [["a/b"], ["北京"]]


@pytest.mark.parametrize(
    ("name", "message"), [("n=x/1.json", "partition column n: 'x' cannot be read as INT"), ("1.json", "n=VALUE")]
)
def test_refuses_a_file_outside_the_partitions(millrace, name, message):
    millrace.write(lines([1]), f"in/{name}")
    assert message in millrace.run(select("id INT, n INT", partitioned="n"), status=1).stderr


def test_reads_lines_as_windows_saves_them(millrace):
    millrace.write("\ufeffa\r\n\r\n b".encode(), "in")
    assert millrace.run(select("s STRING", format="raw")).rows == [["a"], [""], [" b"]]


def test_reads_lines_longer_than_its_buffer(millrace):
    texts = ["a", "b" * (3 * MIB), "c", "d" * MIB]
    millrace.write("\n".join(json.dumps({"s": text}) for text in texts), "in")
    assert millrace.run(select("s STRING")).rows == [[text] for text in texts]


def test_refuses_or_skips_a_line_past_the_limit(millrace):
    millrace.write(lines([1]) + '{"s":"' + "x" * (70 * MIB) + '"}\n' + lines([3]), "in")
    assert "file in, line 2: the record is larger than the limit of 64 MiB" in millrace.run(select(), status=1).stderr
    assert ids(millrace.run(select(**{"json.ignore-parse-errors": "true"}), "--fresh")) == [1, 3]


@pytest.mark.parametrize(
    ("content", "status", "message"),
    [
        (lines([1]).encode("utf-16"), 1, "UTF-16"),
        (lines([1]).encode("utf-16-be"), 1, "UTF-16"),
        (gzip.compress(lines([1]).encode(), mtime=0), 1, "end its name in .gz"),
        (json.dumps({"id": 1}, indent=2).encode(), 1, "pretty-printed"),
        (b"\n" + json.dumps([{"id": 1}], indent=2).encode(), 1, "line 2: the JSON is pretty-printed"),
    ],
    ids=["utf-16", "utf-16-unmarked", "gzip", "pretty-object", "pretty-array"],
)
def test_names_the_cause_even_when_errors_are_ignored(millrace, content, status, message):
    millrace.write(content, "in")
    assert message in millrace.run(select(**{"json.ignore-parse-errors": "true"}), status=status).stderr


@pytest.mark.parametrize(
    ("content", "message"), [('{"id":1,\n"s":2}\n', "on one line"), ('{"id":1}\r{"id":2}\r', "CR alone")]
)
def test_hints_at_the_layout(millrace, content, message):
    millrace.write(content, "in")
    assert message in millrace.run(select(), status=1).stderr


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ({"path": "nowhere"}, 1, "cannot read nowhere: No such file or directory"),
        ({"path": "in/*.json"}, 1, "source.path.regex-pattern"),
        ({"path": "s3://bucket/key"}, 3, "s3://"),
    ],
)
def test_says_what_it_cannot_read(millrace, options, status, message):
    assert message in millrace.run(select(**options), status=status).stderr


def test_accepts_sink_options_when_reading(millrace):
    millrace.write(lines([1]), "in")
    assert ids(millrace.run(select(**{"sink.rolling-policy.file-size": "1MB"}))) == [1]


def stop_at_line_5001(millrace):
    millrace.write(lines(range(-3, 0)), "in/a.json")
    millrace.write(lines(range(5000)) + '{"id":"x"}\n' + lines([5001]), "in/b.json")
    run = millrace.run(copy(), "-p", "1", status=1)
    assert "file in/b.json, line 5001: column id: 'x' cannot be read as INT" in run.stderr
    assert printed(run) == list(range(-3, 5000))


def test_resumes_at_a_bad_line_once_it_is_mended(millrace):
    stop_at_line_5001(millrace)
    again = millrace.run(copy(), status=1)
    assert "line 5001" in again.stderr
    assert printed(again) == []
    millrace.write(lines(range(5002)), "in/b.json")
    assert printed(millrace.run(copy())) == [5000, 5001]


@pytest.mark.parametrize("content", [lines([7, *range(1, 5002)]), lines([0]), ""], ids=["edited", "cut", "emptied"])
def test_notices_a_change_in_what_was_read(millrace, content):
    stop_at_line_5001(millrace)
    millrace.write(content, "in/b.json")
    assert "file in/b.json has changed within the 5000 lines" in millrace.run(copy(), status=1).stderr


@pytest.mark.parametrize(("added", "rows"), [("\n4\n", [4, 5]), ("\r\n4", [4, 5]), ("3\n", None)])
def test_a_last_line_that_was_read_may_gain_only_its_line_break(millrace, added, rows):
    millrace.write("12", "in/a.csv")
    millrace.write("x\n", "in/b.csv")
    assert printed(millrace.run(copy(format="csv"), status=1)) == [12]
    millrace.write(("12" + added).encode(), "in/a.csv")
    millrace.write("5\n", "in/b.csv")
    if rows:
        assert printed(millrace.run(copy(format="csv"))) == rows
    else:
        assert "in/a.csv has changed within" in millrace.run(copy(format="csv"), status=1).stderr


def change(n):
    return json.dumps({"op": "c", "after": {"id": n}})


@pytest.mark.parametrize("names", [["p-1-9", "p-1-10", "p-02-1", "p-10-0"], ["09", "0A", "10", "1F"]])
def test_changes_follow_the_numbers_in_their_files_names(millrace, names):
    for n, name in enumerate(names):
        millrace.write(change(n), f"in/{name}")
    assert ids(millrace.run(select(format="debezium-json"))) == [0, 1, 2, 3]


def test_watched_changes_wait_for_an_earlier_file_and_a_rewrite_is_noticed(millrace):
    os.utime(millrace.write(change(1), "in/10"), (0, 0))
    first = millrace.write(change(0), "in/9")
    run = millrace.start(copy(format="debezium-json", **{"source.monitor-interval": "50ms"}))
    run.wait_until(lambda: len(printed(run)) == 2)
    assert printed(run) == [0, 1]
    first.write_text(change(2))
    run.wait_for_log("in/9 has changed since it was taken")
    run.stop()


def test_notices_that_a_half_read_file_is_gone(millrace):
    stop_at_line_5001(millrace)
    (millrace.folder / "in/b.json").unlink()
    assert "file b.json was read up to line 5000" in millrace.run(copy(), status=1).stderr


def test_loses_and_doubles_nothing_when_killed(millrace, clickhouse, proxy, unique):
    name, count = unique("table"), 3_000_000
    clickhouse.create(name, "id Int32", settings="non_replicated_deduplication_window = 1000")
    millrace.write(lines(range(count)), "in")
    script = millrace.write(f"""{table()}
        CREATE TABLE sink (id INT) WITH ('connector' = 'jdbc', 'table-name' = '{name}',
            'url' = 'jdbc:clickhouse://{proxy.address}/default', 'sink.buffer-flush.max-rows' = '1000');
        INSERT INTO sink SELECT * FROM t;""")
    proxy.stall(forward=True)
    run = millrace.start(script)
    run.wait_until(lambda: proxy.stalled)
    run.kill()
    proxy.heal()
    millrace.run(script)
    assert clickhouse.rows(f"SELECT count(), uniqExact(id) FROM {name}") == [(count, count)]
