"""Nothing is lost or doubled across bad rows, stops, kills and outages."""

import random
import resource
import time

import pytest

from lab import ddl
from lab.kafka import Record

DEDUPLICATING = "non_replicated_deduplication_window = 200"
SLOW_FLUSH = {"sink.buffer-flush.interval": "5min"}
QUICK_FLUSH = {"sink.buffer-flush.interval": "100ms"}


def messages(ids):
    return [{"id": n} for n in ids]


@pytest.fixture
def job(kafka, topic, clickhouse, table):
    def job(options=None, server=None, columns="id INT", bounded=False):
        source = ddl.kafka_source(kafka, topic, columns, bounded=bounded)
        return source + ddl.clickhouse_sink(server or clickhouse, table, columns, options) + ddl.COPY

    return job


@pytest.fixture
def stored(clickhouse, table):
    return lambda name=table: clickhouse.column(f"SELECT id FROM {name} ORDER BY id")


def rows_files(millrace):
    return list(millrace.folder.glob(".millrace/job/*.millrace-rows"))


def test_a_row_that_does_not_fit_stops_every_run(millrace, kafka, topic, clickhouse, table, job, stored):
    clickhouse.create(table, "id Int32, qty UInt32", settings=DEDUPLICATING)
    script = ddl.settings(
        {
            "execution.checkpointing.interval": "1s",
            "restart-strategy": "fixed-delay",
            "restart-strategy.fixed-delay.attempts": 5,
            "restart-strategy.fixed-delay.delay": "10ms",
        }
    ) + job(SLOW_FLUSH, columns="id INT, qty INT")
    kafka.send(topic, [{"id": 1, "qty": 4}])
    first = millrace.start(script)
    first.wait_until(lambda: stored() == [1], "the checkpoint to flush")
    first.kill()
    kafka.send(topic, [{"id": 2, "qty": -7}, {"id": 3, "qty": 9}])
    for _ in range(2):
        run = millrace.run(script, status=1)
        assert (
            f"error: topic {topic}, partition 0, offset 1: column qty: -7 does not fit ClickHouse UInt32" in run.stderr
        )
        assert run.stderr.count("offset 1: column qty: -7 does not fit") == 6
        assert stored() == [1]
    assert kafka.committed(topic, topic) == {0: 1}
    clickhouse.sql(f"ALTER TABLE {table} MODIFY COLUMN qty Int64")
    mended = millrace.start(script)
    mended.wait_until(lambda: stored() == [1, 2, 3], "the rest")


@pytest.mark.parametrize("bad", ['{"id": 0}', '{"id":', '{"id": 1000000}', "{}"])
def test_all_sinks_stop_at_the_same_record(millrace, kafka, topic, clickhouse, table, stored, bad):
    """The record fails in an expression, the decoder, one target, or a NOT NULL."""
    clickhouse.create(table, "id Int32")
    clickhouse.create(table + "_b", "id Int16, ratio Int32")
    kafka.send(topic, [*messages(range(1, 3001)), bad, *messages(range(3001, 3100))])
    script = (
        ddl.kafka_source(kafka, topic, "id INT")
        + ddl.clickhouse_sink(clickhouse, table, "id INT", name="a")
        + ddl.clickhouse_sink(clickhouse, table + "_b", "id INT NOT NULL, ratio INT", name="b")
        + "EXECUTE STATEMENT SET BEGIN INSERT INTO a SELECT id FROM src; INSERT INTO b SELECT id, 9 / id FROM src; END;"
    )
    for _ in range(2):
        assert "partition 0, offset 3000: " in millrace.run(script, status=1).stderr
        assert stored() == stored(table + "_b") == list(range(1, 3001))
    assert kafka.committed(topic, topic) == {0: 3000}


def test_a_delivery_keeps_its_bounds_after_a_kill(millrace, kafka, topic, clickhouse, proxy, table, job, stored):
    clickhouse.create(table, "id Int32", settings=DEDUPLICATING)
    script = job({"sink.delivery-guarantee": "exactly-once"}, proxy)
    kafka.send(topic, messages(range(1, 301)))
    proxy.stall(forward=True)
    first = millrace.start(script)
    first.wait_until(lambda: proxy.stalled, "the insert")
    first.kill()
    assert len(stored()) == 300
    assert kafka.committed(topic, topic) in ({}, {0: 0})
    kafka.send(topic, messages(range(301, 351)))
    second = millrace.start(script)
    second.wait_until(lambda: kafka.committed(topic, topic) == {0: 350}, "the commit")
    assert "exactly once" in second.stop().stderr
    assert stored() == list(range(1, 351))
    assert proxy.inserts[0].body == proxy.inserts[1].body
    assert not rows_files(millrace)


def test_a_delivery_that_may_be_stored_is_not_halved(millrace, kafka, topic, clickhouse, proxy, table, job, stored):
    clickhouse.create(table, "id Int32", settings=DEDUPLICATING)
    kafka.send(topic, messages(range(10)))
    proxy.swallow_reply()
    proxy.refuse(status=413)
    assert "keeps 10 rows" in millrace.run(job(server=proxy, bounded=True), status=1).stderr
    millrace.run(job(server=proxy, bounded=True))
    assert stored() == list(range(10))


def test_exactly_once_is_refused_without_deduplication(millrace, clickhouse, table, job):
    clickhouse.create(table, "id Int32")
    advice = "non_replicated_deduplication_window"
    assert advice in millrace.run(job({"sink.delivery-guarantee": "exactly-once"}), status=1).stderr
    log = millrace.run(job(bounded=True)).stderr
    assert "at least once" in log
    assert advice in log


def test_equal_rows_and_offsets_are_not_a_replay(millrace, kafka, topic, clickhouse, table, job, stored):
    clickhouse.create(table, "id Int32", settings=DEDUPLICATING)
    run = millrace.start(job(QUICK_FLUSH))
    for expected in ([8], [8, 8]):
        kafka.send(topic, messages([8]))
        run.wait_until(lambda expected=expected: stored() == expected, "the flush")
    run.stop()
    kafka.delete(topic)
    kafka.create(topic)
    kafka.send(topic, messages([9]))
    run = millrace.start(job(QUICK_FLUSH), "--fresh")
    run.wait_until(lambda: stored() == [8, 8, 9], "the new topic's row")


def test_a_stop_delivers_and_a_second_run_resumes(millrace, kafka, topic, clickhouse, table, job, stored):
    clickhouse.create(table, "id Int32")
    for number in (1, 2):
        kafka.send(topic, messages([number]))
        run = millrace.start(job({"sink.buffer-flush.interval": "0", "sink.buffer-flush.max-rows": 0}))
        run.wait_until(lambda: rows_files(millrace), "an epoch")
        assert len(stored()) == number - 1
        run.stop()
        assert kafka.committed(topic, topic) == {0: number}
    assert stored() == [1, 2]


def test_waiting_rows_survive_a_kill_and_the_topic(millrace, kafka, topic, clickhouse, table, job, stored):
    clickhouse.create(table, "id Int32")
    kafka.send(topic, messages([1, 2]))
    run = millrace.start(job(SLOW_FLUSH))
    run.wait_until(lambda: list(millrace.folder.glob(".millrace/job/*02.millrace-epoch")), "the second epoch")
    run.kill()
    kafka.delete_records(topic, 2)
    run = millrace.start(job(SLOW_FLUSH))
    run.wait_until(lambda: stored() == [1, 2], "the outbox to drain")


def test_a_finished_job_starts_anew(millrace, kafka, topic, clickhouse, table, job, stored):
    clickhouse.create(table, "id Int32", settings=DEDUPLICATING)
    kafka.send(topic, messages([1]))
    millrace.run(job(bounded=True))
    assert "starts anew" in millrace.run(job(bounded=True)).stderr
    assert stored() == [1, 1]


def test_kills_under_load_at_changing_parallelism(millrace, kafka, topic, clickhouse, table, job):
    chance = random.Random(7)
    clickhouse.create(table, "id Int32", "MergeTree PARTITION BY id % 5 ORDER BY id", DEDUPLICATING)
    kafka.grow(topic, 3)
    sender, total = kafka.sender(), 0
    for _ in range(12):
        run = millrace.start(job(QUICK_FLUSH), "-p", str(chance.randint(1, 4)))
        deadline = time.monotonic() + chance.uniform(0.02, 0.6)
        while time.monotonic() < deadline:
            sender.send(topic, [Record({"id": n}, partition=n % 3) for n in range(total, total + 1000)])
            total += 1000
        assert run.kill().status == -9
    millrace.run(job(QUICK_FLUSH, bounded=True))
    assert clickhouse.rows(f"SELECT count(), uniqExact(id) FROM {table}") == [(total, total)]


def test_a_full_outbox_pauses_the_source(millrace, clickhouse, proxy, table):
    clickhouse.create(table, "id Int64", settings=DEDUPLICATING)
    numbers = {"fields.id.kind": "sequence", "fields.id.start": 1, "fields.id.end": 3_000_000}
    script = (
        ddl.settings({"outbox.max-size": "2mb"})
        + ddl.table("src", "id BIGINT", {"connector": "datagen", "rows-per-second": 3_000_000, **numbers})
        + ddl.clickhouse_sink(proxy, table, "id BIGINT")
        + ddl.COPY
    )
    proxy.refuse(times=None)
    run = millrace.start(script)
    run.wait_until(lambda: len(proxy.inserts) >= 4, "a few tries")
    assert sum(file.stat().st_size for file in rows_files(millrace)) < 8 << 20
    proxy.heal()
    run.wait()
    assert clickhouse.rows(f"SELECT count(), uniqExact(id) FROM {table}") == [(3_000_000, 3_000_000)]


def test_a_second_process_is_refused(millrace, clickhouse, table, job):
    clickhouse.create(table, "id Int32")
    first = millrace.start(job())
    first.wait_for_log("source src")
    assert "already running" in millrace.run(job(), status=1).stderr
    first.stop()


@pytest.fixture
def undelivered(millrace, kafka, topic, clickhouse, proxy, table, job):
    """Leaves ids 1 and 2 in the outbox."""
    clickhouse.create(table, "id Int32, note String")
    kafka.send(topic, messages([1, 2]))
    proxy.refuse(times=None)
    run = millrace.run(job({"sink.max-retries": 0}, proxy, bounded=True), status=1)
    assert "keeps 2 rows for the next run" in run.stderr


def test_files_that_a_crash_left_are_removed_before_anything_is_written(undelivered, millrace, proxy, job):
    """They may have filled the disk."""
    needed = rows_files(millrace)
    millrace.write("half written", ".millrace/job/0-1.millrace-rows")
    proxy.refuse(times=None, when=lambda _: True)
    run = millrace.start(job(server=proxy))
    run.wait_for_log("trying again")
    assert rows_files(millrace) == needed
    assert "keeps 2 rows" in run.stop(status=1).stderr


@pytest.mark.parametrize("query", ["id, 1 FROM src", "id, COUNT(*) FROM src GROUP BY id"])
def test_a_state_file_that_cannot_be_written_whole_loses_nothing(millrace, kafka, topic, postgres, table, query):
    postgres.create(table, "id int PRIMARY KEY, n bigint")
    sink = ddl.table("sink", "id INT PRIMARY KEY NOT ENFORCED, n BIGINT", postgres.options(table))
    source = ddl.kafka_source(kafka, topic, "id INT")
    script = millrace.write(f"{source} {sink} INSERT INTO sink SELECT {query};")
    run = millrace.start(script)
    run.wait_for_log("source src")
    resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (10_000, 10_000))
    kafka.send(topic, messages(range(20_000)))
    assert "File too large. Nothing is lost" in run.wait(status=1).stderr
    run = millrace.start(script)
    run.wait_until(lambda: postgres.count(table) == 20_000)
    run.stop()
    assert postgres.column(f"SELECT DISTINCT n FROM {table}") == [1]


def test_an_edited_job_drains_its_old_rows_first(undelivered, millrace, kafka, topic, clickhouse, table, job):
    kafka.send(topic, [{"id": 3, "note": "new"}])
    run = millrace.start(job(columns="note STRING, id BIGINT"))
    expected = [(1, ""), (2, ""), (3, "new")]
    run.wait_until(lambda: clickhouse.rows(f"SELECT id, note FROM {table} ORDER BY id") == expected, "all rows")


def test_edits_that_would_lose_or_double_rows_are_refused(undelivered, millrace, job, stored):
    assert "holds 2 rows for sink" in millrace.run(job().replace(" sink ", " other "), status=1).stderr
    assert "it read from src" in millrace.run(job().replace(" src", " other"), status=1).stderr
    assert "discards 2 undelivered rows" in millrace.run(job(bounded=True), "--fresh").stderr
    assert stored() == [1, 2]


@pytest.mark.parametrize("kind", ["epoch", "rows"])
def test_damaged_state_is_refused(undelivered, millrace, job, stored, kind):
    (file,) = millrace.folder.glob(f".millrace/job/*.millrace-{kind}")
    intact = file.read_bytes()
    file.write_bytes(intact[:-1] + bytes([intact[-1] ^ 1]))
    assert f"state is damaged: {file}" in millrace.run(job(bounded=True), status=1).stderr
    file.write_bytes(intact)
    millrace.run(job(bounded=True))
    assert stored() == [1, 2]


def test_finished_statements_are_not_repeated(millrace, clickhouse, table, stored):
    clickhouse.create(table, "id UInt8")
    script = ddl.clickhouse_sink(clickhouse, table, "id INT")
    script += "INSERT INTO sink VALUES (1); INSERT INTO sink VALUES (2), (300), (4);"
    for _ in range(2):
        assert "VALUES, row 2: column id: 300 does not fit" in millrace.run(script, status=1).stderr
    millrace.run(script.replace("(300)", "(3)"))
    assert stored() == [1, 2, 3, 4]


def test_an_insert_that_has_moved_is_neither_skipped_nor_run_twice(millrace):
    def run(*values, status):
        inserts = "".join(f"INSERT INTO sink SELECT 6 / n FROM (VALUES ({n})) AS v(n);" for n in values)
        return millrace.run(ddl.table("sink", "id INT", {"connector": "print"}) + inserts, status=status)

    assert run(1, 0, status=1).stdout == "+I[6]\n"
    for moved in [(2, 1, 0), (1, 0, 2), (0, 1)]:
        refused = run(*moved, status=1)
        assert "now has another place" in refused.stderr
        assert refused.stdout == ""
    assert "edited since" not in run(1, 0, status=1).stderr
    mended = run(2, 3, status=0)
    assert "edited since" in mended.stderr
    assert mended.stdout == "+I[2]\n"
