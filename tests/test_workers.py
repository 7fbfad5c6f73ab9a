"""Several processes divide one job with --worker, and take each other's work over."""

import json
import re
import signal

import pytest

from lab import ddl
from lab.kafka import Record

FENCED = "another process has taken over the state"
PRINT = ddl.table("sink", "id BIGINT", {"connector": "print"})
QUICK = {"sink.buffer-flush.interval": "100ms"}


def sequence(count, rate=10**9):
    field = {"fields.id.kind": "sequence", "fields.id.start": 0, "fields.id.end": count - 1}
    return ddl.table("src", "id BIGINT", {"connector": "datagen", "rows-per-second": rate, **field})


def printed(*runs):
    return sorted(int(number) for run in runs for number in re.findall(r"\+I\[(\d+)]", run.stdout))


def send(kafka, topic, ids):
    count = len(kafka.partitions(topic))
    kafka.send(topic, [Record({"id": id}, partition=id % count) for id in ids])


@pytest.fixture
def start(millrace):
    """Starts all of `count` workers, the last one first."""

    def start(script, count):
        path = millrace.write(script, "job.new").replace(millrace.folder / "job.sql")
        return [millrace.start(path, "--worker", f"{index}/{count}") for index in reversed(range(count))][::-1]

    return start


@pytest.fixture
def events(kafka, topic, clickhouse, proxy, table):
    """A script that copies a topic of four partitions to ClickHouse, through the proxy."""
    kafka.grow(topic, 4)
    clickhouse.create(table, "id Int64", settings="non_replicated_deduplication_window = 1000")

    def script(options=None, sink_options=QUICK):
        source = ddl.kafka_source(kafka, topic, "id BIGINT", options)
        return source + ddl.clickhouse_sink(proxy, table, "id BIGINT", sink_options) + ddl.COPY

    return script


@pytest.fixture
def arrive(clickhouse, table):
    def arrive(run, ids):
        run.wait_until(lambda: clickhouse.count(table) >= len(ids), f"{len(ids)} rows")
        assert clickhouse.column(f"SELECT id FROM {table} ORDER BY id") == list(ids)

    return arrive


def test_rescaling_takes_over_deliveries_under_their_ids(millrace, start, kafka, topic, proxy, events, arrive):
    send(kafka, topic, range(40))
    proxy.stall(times=2, forward=True)
    two = start(events(), 2)
    two[0].wait_until(lambda: len(proxy.stalled) == 2, "two inserts without an answer")
    send(kafka, topic, range(40, 80))
    two[1].kill()
    three = start(events(), 3)
    arrive(three[0], range(80))
    assert FENCED in two[0].wait(1).stderr
    assert "one of 3 workers, and this is worker 0/2" in two[0].stderr
    tokens = [insert.params["insert_deduplication_token"] for insert in proxy.inserts]
    assert [tokens.count(token) for token in tokens[:2]] == [2, 2]
    three[0].wait_until(lambda: sum(kafka.committed(topic, topic).values()) == 80, "the group's offsets")
    shown = millrace.launch("state", "show", "job.sql").wait().stdout
    assert "divided among 3 workers" in shown
    assert re.findall(rf"{topic}/\d: (\d+)", shown) == ["20"] * 4
    assert "in use" in millrace.run(events(), status=1).stderr
    for run in three:
        run.stop()
    send(kafka, topic, range(80, 120))
    plain = millrace.start(events())
    arrive(plain, range(120))
    plain.stop()
    send(kafka, topic, range(120, 160))
    arrive(start(events(), 2)[0], range(160))


def test_waiting_rows_of_workers_that_are_gone_are_delivered(millrace, start, kafka, topic, events, arrive):
    send(kafka, topic, range(40))
    three = start(events(sink_options={"sink.buffer-flush.interval": "1h"}), 3)
    state = lambda *args: millrace.launch("state", *args, "job.sql").wait(None).stdout  # noqa: E731
    three[0].wait_until(lambda: "40 rows in the outbox" in state("show"), "the rows to be committed")
    assert re.search("sound; read [1-9]", state("verify"))
    assert "40 rows in the outbox" in state("save", "all")
    for run in three:
        run.kill()
    assert "moved 40 rows" in state("divert", "--all", "--to", "out")
    assert "40 rows in the savepoint's outbox" in state("restore", "all")
    arrive(start(events(), 2)[0], range(40))


def test_the_start_is_fixed_once_and_new_partitions_have_one_owner(millrace, kafka, topic, events, arrive):
    send(kafka, topic, range(1000, 1008))
    script = millrace.write(
        events({"scan.startup.mode": "latest-offset", "scan.topic-partition-discovery.interval": "200ms"})
    )
    first = millrace.start(script, "--worker", "1/2")
    first.wait_for_log("has 2 partitions")
    send(kafka, topic, range(8))
    late = millrace.start(script, env={"MILLRACE_WORKER": "0/2"})
    arrive(late, range(8))
    kafka.grow(topic, 6)
    send(kafka, topic, range(8, 20))
    arrive(late, range(20))
    assert [run.stderr.count("; reading it from its start") for run in (first, late)] == [1, 1]


def test_a_topic_that_only_one_worker_saw_recreated_is_read_from_its_start(
    millrace, start, kafka, topic, events, arrive
):
    script = events({"properties.auto.offset.reset": "earliest"})
    send(kafka, topic, range(8))
    two = start(script, 2)
    arrive(two[0], range(8))
    for run in two:
        run.stop()
    kafka.delete(topic)
    kafka.create(topic, 4)
    send(kafka, topic, range(8, 24))
    one = millrace.start(script, "--worker", "0/2")
    one.wait_for_log("has 2 partitions")
    one.stop()
    arrive(millrace.start(script), range(24))


def test_a_frozen_worker_is_fenced_and_does_not_restart(millrace, start, kafka, topic, events, arrive):
    script = ddl.settings({"restart-strategy.type": "fixed-delay"}) + events()
    send(kafka, topic, range(8))
    old, other = start(script, 2)
    arrive(old, range(8))
    old.send_signal(signal.SIGSTOP)
    new = millrace.start(millrace.folder / "job.sql", "--worker", "0/2")
    for end in (16, 24, 32):
        send(kafka, topic, range(end - 8, end))
        arrive(new, range(end))
    old.send_signal(signal.SIGCONT)
    assert FENCED in old.wait(1).stderr
    new.stop()
    other.stop()
    arrive(new, range(32))


def test_an_older_revision_does_not_take_the_state_back(millrace):
    script = sequence(10**6, rate=100) + PRINT + ddl.COPY

    def start(worker, revision):
        return millrace.start(script, "--worker", worker, env={"MILLRACE_REVISION": revision})

    def running(worker, revision):
        run = start(worker, revision)
        run.wait_for_log("running as worker")
        return run

    script = millrace.write(script)
    old = running("0/2", "9")
    new = running("2/3", "10")
    assert FENCED in old.wait(1).stderr
    for worker in ("0/2", "0/1", "2/3"):
        assert "revision 10 has the state" in start(worker, "9").wait(1).stderr
    assert "is a whole number" in start("2/3", "v11").wait(1).stderr
    new.stop()
    edited = running("2/3", "11")
    assert "revision 11 has the state" in start("2/3", "10").wait(1).stderr
    edited.stop()


@pytest.mark.parametrize("successor", ["0/2", "0/1"])
def test_warns_if_the_other_workers_may_have_filled_the_window(millrace, clickhouse, proxy, table, successor):
    clickhouse.create(table, "id Int64", settings="non_replicated_deduplication_window = 10")
    script = sequence(10) + ddl.clickhouse_sink(proxy, table, "id BIGINT", QUICK) + ddl.COPY
    proxy.stall()
    run = millrace.start(script, "--worker", "0/2")
    run.wait_until(lambda: re.search("sealed [1-9]", millrace.launch("state", "show", "job.sql").wait(None).stdout))
    run.kill()
    assert "remembers only its last 10 blocks" in millrace.run(script, "--worker", successor).stderr


def test_each_worker_has_its_own_kafka_transactions(start, kafka, topic):
    options = {"sink.delivery-guarantee": "exactly-once", "sink.transactional-id-prefix": topic}
    script = sequence(3000, rate=1000) + ddl.kafka_sink(kafka, topic, "id BIGINT", options) + ddl.COPY
    three = start(script, 3)
    three[0].wait_until(lambda: kafka.end_offsets(topic)[0] > 500, "some rows")
    for run in three:
        assert run.kill().status in (0, -signal.SIGKILL), run
    for run in start(script, 2):
        run.wait()
    assert sorted(int(message.value()) for message in kafka.read(topic)) == list(range(3000))


def test_a_job_starts_when_all_have_finished_the_one_before(start, postgres, table):
    postgres.create(table, "id bigint PRIMARY KEY")
    ranges = {"column": "id", "num": 5, "lower-bound": 0, "upper-bound": 599}
    options = {**postgres.options(table), **{f"scan.partition.{key}": value for key, value in ranges.items()}}
    script = sequence(600) + ddl.table("stored", "id BIGINT", options) + PRINT
    script += "INSERT INTO stored SELECT * FROM src; INSERT INTO sink SELECT * FROM stored;"
    runs = [run.wait() for run in start(script, 3)]
    assert printed(*runs) == list(range(600))
    assert [len(printed(run)) for run in runs] == [240, 240, 120]


def test_divides_the_ranges_of_a_clickhouse_scan(start, clickhouse, table):
    clickhouse.create(table, "id Int64")
    clickhouse.sql(f"INSERT INTO {table} SELECT number FROM numbers(100)")
    ranges = {"column": "id", "num": 2, "lower-bound": 0, "upper-bound": 99}
    options = {f"scan.partition.{key}": value for key, value in ranges.items()}
    script = ddl.clickhouse_sink(clickhouse, table, "id BIGINT", options, name="src") + PRINT + ddl.COPY
    assert [printed(run.wait()) for run in start(script, 3)] == [list(range(50)), list(range(50, 100)), []]


def test_divides_files_and_gives_values_to_one(millrace, start):
    for number in range(4):
        millrace.write(json.dumps({"id": number}), f"in/{number}.json")
    script = ddl.table("src", "id BIGINT", {"connector": "filesystem", "path": "in", "format": "json"}) + PRINT
    script += "INSERT INTO sink SELECT * FROM src UNION ALL VALUES (CAST(9 AS BIGINT));"
    assert [printed(run.wait()) for run in start(script, 2)] == [[0, 2, 9], [1, 3]]


def test_a_finished_job_stays_finished_until_it_is_discarded(millrace, start):
    script = sequence(100) + PRINT + ddl.COPY
    first = millrace.run(script, "--worker", "1/3")
    assert printed(first, millrace.run(script, "--worker", "0/1")) == list(range(100))
    for count in (1, 2):
        assert all("has finished" in run.wait().stderr and not run.stdout for run in start(script, count))
    millrace.launch("state", "discard", "job.sql").wait()
    assert printed(*(run.wait() for run in start(script, 2))) == list(range(100))
    for count in (2, 3):
        assert all("has finished" in run.wait().stderr and not run.stdout for run in start(script, count))
    assert printed(millrace.run(script)) == list(range(100))


@pytest.mark.parametrize(
    ("statement", "flags", "status", "message"),
    [
        ("INSERT INTO sink SELECT * FROM src LIMIT 3", ["0/2"], 3, "LIMIT on more than one worker"),
        ("SELECT * FROM src", ["0/2"], 3, "SELECT on more than one worker"),
        ("INSERT INTO sink SELECT * FROM src LIMIT 3", ["0/1"], 0, "wrote 3"),
        (ddl.COPY, ["2/2"], 2, "numbered from 0 to 1"),
        (ddl.COPY, ["1"], 2, "written I/N"),
        (ddl.COPY, ["0/2", "--fresh"], 2, "millrace state discard"),
        (ddl.COPY, ["0/2", "--state-dir", "oss://bucket/job"], 3, "scheme 'oss'"),
    ],
)
def test_says_what_workers_cannot_do(millrace, statement, flags, status, message):
    assert message in millrace.run(sequence(9) + PRINT + statement, "--worker", *flags, status=status).stderr
