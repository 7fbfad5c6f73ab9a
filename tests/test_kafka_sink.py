"""What the Kafka sink writes, where to, and how often.

flink_records.json holds what Flink 2.2 and its Java producer wrote for the same rows: the records of each format, and
the partition of each key in a topic with seven.
"""

import contextlib
import json
import os
import re
import signal
import threading
from pathlib import Path

import pytest

from lab import ddl
from lab.kafka_proxy import KafkaProxy

FLINK = json.loads((Path(__file__).parent / "flink_records.json").read_text())
PRODUCE, ADD_PARTITIONS, END_TRANSACTION = 0, 24, 26
TOPIC_DENIED = 29
EXACTLY_ONCE = {"sink.delivery-guarantee": "exactly-once"}


def values(messages):
    return [None if m.value() is None else m.value().decode(errors="surrogateescape") for m in messages]


def numbers(messages):
    return [int(m.value().split(b",")[0]) for m in messages]


def json_file(millrace, name, columns, rows):
    path = millrace.write("".join(json.dumps(row) + "\n" for row in rows), f"{name}.json")
    return ddl.table(name, columns, {"connector": "filesystem", "path": path, "format": "json"})


def sequence(count, rate=10**9, padding=1):
    options = {"fields.id.kind": "sequence", "fields.id.start": 0, "fields.id.end": count - 1}
    options |= {"connector": "datagen", "rows-per-second": rate, "fields.pad.length": padding}
    return "SET 'parallelism.default' = '1';\n" + ddl.table("src", "id INT, pad STRING", options)


@contextlib.contextmanager
def paused(kafka):
    os.kill(kafka.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(kafka.pid, signal.SIGCONT)


@pytest.fixture
def write(millrace, kafka, topic):
    def write(columns, rows, options=None, status=0, sink_columns=None, select="*"):
        script = json_file(millrace, "src", columns, rows) + ddl.kafka_sink(
            kafka, topic, sink_columns or columns, options
        )
        return millrace.run(f"{script}INSERT INTO sink SELECT {select} FROM src;", status=status)

    return write


def test_writes_the_bytes_that_flink_writes(millrace, kafka, topic):
    kafka.grow(topic, 2)
    script = ddl.settings({"table.local-time-zone": "Asia/Shanghai"})
    for name, given in FLINK["inputs"].items():
        script += json_file(millrace, f"in_{name}", given["columns"], given["rows"])
    inserts = ""
    for index, case in enumerate(FLINK["cases"]):
        given = FLINK["inputs"][case["input"]]
        options = {f"{case['format']}.{key}": value for key, value in case["options"].items()}
        options |= {"format": case["format"], "sink.partitioner": "fixed"}
        script += ddl.kafka_sink(
            kafka, topic, given["columns"] + ", ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp'", options, f"t{index}"
        )
        values_and_time = f"{given['select']}, TO_TIMESTAMP_LTZ({index + 1}, 3)"
        inserts += f"INSERT INTO t{index} SELECT {values_and_time} FROM in_{case['input']};\n"
    millrace.run(f"{script}EXECUTE STATEMENT SET BEGIN {inserts} END;")
    written = kafka.read(topic)
    assert {m.partition() for m in written} == {0}
    for index, case in enumerate(FLINK["cases"]):
        records = values(m for m in written if m.timestamp()[1] == index + 1)
        expected = list(case["records"])
        if case["options"].get("null-literal") == "N" and case["input"] == "text":
            # Flink writes this string as it writes NULL, so that it reads back as NULL.
            expected[FLINK["inputs"]["text"]["rows"].index({"s": "N", "t": "N"})] = '"N","N"'
        assert records == expected, (case["input"], case["format"], case["options"])


def test_a_time_keeps_its_fraction(write, kafka, topic):
    write("t TIME(3)", [{"t": "08:09:10.120"}], {"format": "json"})
    assert values(kafka.read(topic)) == ['{"t":"08:09:10.12"}']


def test_a_key_goes_where_javas_producer_puts_it(write, kafka, topic):
    kafka.grow(topic, 7)
    rows = [{"k": key, "n": n} for n in range(3) for key, _ in FLINK["partitions"]]
    write("k STRING, n INT", rows, {"key.format": "raw", "key.fields": "k", "value.fields-include": "EXCEPT_KEY"})
    written = kafka.read(topic)
    assert {m.key().decode(): m.partition() for m in written} == dict(FLINK["partitions"])
    assert all(
        values(m for m in written if m.key() == key.encode()) == ["0", "1", "2"] for key, _ in FLINK["partitions"]
    )


def test_key_fields_lose_their_prefix(write, kafka, topic):
    options = {"key.format": "json", "key.fields": "k_b;k_a", "key.fields-prefix": "k_", "format": "json"}
    write("k_a INT, a INT, k_b INT", [{"k_a": 1, "a": 2, "k_b": 3}], options | {"value.fields-include": "EXCEPT_KEY"})
    assert [(m.key(), m.value()) for m in kafka.read(topic)] == [(b'{"b":3,"a":1}', b'{"a":2}')]


def test_records_without_keys_spread_in_runs(millrace, kafka, topic):
    kafka.grow(topic, 3)
    millrace.run(sequence(60_000) + ddl.kafka_sink(kafka, topic, "id INT, pad STRING") + ddl.COPY)
    written = kafka.read(topic)
    assert sorted(numbers(written)) == list(range(60_000))
    for partition in range(3):
        held = numbers(m for m in written if m.partition() == partition)
        assert len(held) > 10_000
        assert held == sorted(held)


def test_metadata_columns_choose_the_topic_headers_and_time(write, kafka, topic, unique):
    other = unique("other")
    kafka.create(other)
    rows = [{"id": 1, "t": other, "h": {"a": "eA==", "b": "", "c": None}, "ts": "2020-01-01 00:00:00.123Z"}]
    rows += [{"id": 2, "t": topic}, {"id": 3, "t": other}, {"id": 4, "t": "elsewhere"}]
    declared = "id INT, t STRING{}, h MAP<STRING, BYTES>{}, ts TIMESTAMP_LTZ(3){}"
    metadata = declared.format(*(f" METADATA FROM '{key}'" for key in ("topic", "headers", "timestamp")))
    run = write(declared.format("", "", ""), rows, {"topic": f"{topic};{other}"}, 1, metadata)
    assert "line 4: column topic: 'elsewhere' is not among the table's topics" in run.stderr
    assert values(kafka.read(topic)) == ["2"]
    first, second = kafka.read(other)
    assert (first.value(), first.headers(), first.timestamp()[1]) == (b"1", [("a", b"x"), ("b", b"")], 1577836800123)
    assert (second.value(), second.headers()) == (b"3", None)
    assert second.timestamp()[1] > 1_700_000_000_000


@pytest.mark.parametrize(
    ("config", "options", "limit"),
    [
        ({}, {}, "'properties.max.request.size' allows 1,048,576"),
        ({"max.message.bytes": "5000"}, {}, "max.message.bytes allows 5,000"),
    ],
)
def test_a_record_that_is_too_large_is_a_row_error(write, kafka, unique, config, options, limit):
    name = unique("small")
    kafka.create(name, config=config)
    rows = [{"s": "x" * 4000}] * 20 + [{"s": "x" * (1 << 20)}, {"s": "after"}]
    run = write("s STRING", rows, {"topic": name, **options}, status=1)
    assert re.search(f"src.json, line 21: the Kafka record would take 1,048,... bytes, but .*{limit}", run.stderr)
    assert len(kafka.read(name)) == 20


def test_a_larger_limit_lets_a_large_record_through(write, kafka, topic):
    options = {"format": "raw", "properties.max.request.size": 30 << 20, "properties.compression.type": "lz4"}
    write("s STRING", [{"s": "x" * (20 << 20)}] * 2, options)
    assert [len(m) for m in kafka.read(topic)] == [20 << 20] * 2


def test_a_row_that_cannot_be_encoded_is_a_row_error(write, kafka, topic):
    rows = [{"k": "a"}, {}, {"k": "b"}]
    run = write("k STRING", rows, {"format": "json"}, 1, "m MAP<STRING, INT>", "MAP[k, 1]")
    assert "line 2: column m: a map has a NULL key" in run.stderr
    assert values(kafka.read(topic)) == ['{"m":{"a":1}}']


def test_a_missing_topic_is_named_and_the_rows_are_kept(write, kafka, unique):
    name = unique("later")
    options = {"topic": name, "properties.max.block.ms": 200}
    run = write("id INT", [{"id": 1}], options, status=1)
    assert re.search(f"error: .*topic {name} does not exist at {kafka.address}", run.stderr)
    kafka.create(name)
    write("id INT", [{"id": 1}], options)
    assert values(kafka.read(name)) == ["1"]


def test_rows_that_waited_keep_their_columns_after_an_edit(write, kafka, unique):
    name = unique("later")
    options = {"topic": name, "properties.max.block.ms": 0, "format": "json"}
    write("id INT", [{"id": 1}], options, status=1)
    kafka.create(name)
    write("s STRING, id INT", [{"id": 1}, {"id": 2}], options)
    assert values(kafka.read(name)) == ['{"id":1}', '{"s":null,"id":2}']


def test_a_refusal_names_its_likely_cause(write, kafka, unique):
    name = unique("compacted")
    kafka.create(name, config={"cleanup.policy": "compact"})
    assert "a compacted topic needs a key" in write("id INT", [{"id": 1}], {"topic": name}, status=1).stderr


def test_a_failed_transaction_names_its_cause_and_not_the_records_that_it_drops(millrace, kafka, topic):
    def deny_the_topic(key, reply):
        return reply[:-2] + TOPIC_DENIED.to_bytes(2) if key == ADD_PARTITIONS else reply  # It ends in the error code.

    with KafkaProxy(kafka, deny_the_topic) as proxy:
        assert "Topic authorization failed" in millrace.run(exactly_once(proxy, topic, sequence(3)), status=1).stderr


def test_a_request_may_have_more_time_than_a_transaction(write, kafka, topic):
    options = EXACTLY_ONCE | {"sink.transactional-id-prefix": topic, "properties.request.timeout.ms": 120_000}
    write("id INT", [{"id": 1}], options)
    assert len(kafka.read(topic)) == 1


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (EXACTLY_ONCE, 1, "needs a 'sink.transactional-id-prefix'"),
        ({"sink.semantic": "exactly-once", "sink.transactional-id-prefix": "a", "properties.acks": 1}, 1, "'all'"),
        ({"sink.partitioner": "com.example.Mine"}, 3, "a Java class as 'sink.partitioner'"),
        ({"sink.partitioner": "round-robin", "key.format": "csv", "key.fields": "id"}, 1, "cannot be round-robin"),
        ({"topic": "a;b"}, 1, "each row must name its own"),
        ({"properties.compression.type": "zip"}, 1, "must be one of none, gzip"),
        ({"sink.buffer-flush.max-rows": 5}, 1, "unknown option"),
        ({"scan.startup.mode": "latest-offset", "properties.group.id": "g", "properties.linger.ms": 20}, 0, ""),
    ],
)
def test_options_are_checked(millrace, options, status, message):
    defaults = {"connector": "kafka", "topic": "t", "properties.bootstrap.servers": "localhost:1", "format": "csv"}
    script = ddl.table("sink", "id INT", defaults | options) + "INSERT INTO sink VALUES (1);"
    assert message in millrace.check(script, "--offline", status=status).stderr


def test_lost_acknowledgements_neither_double_nor_reorder(millrace, kafka, topic):
    def lose_some(key, reply):
        if key == PRODUCE and proxy.requests[key] % 5 == 2:
            raise EOFError
        return reply

    with KafkaProxy(kafka, lose_some) as proxy:
        millrace.run(sequence(80_000) + ddl.kafka_sink(proxy, topic, "id INT, pad STRING") + ddl.COPY)
    assert proxy.requests[PRODUCE] > 7
    assert numbers(kafka.read(topic)) == list(range(80_000))


def test_a_paused_broker_is_awaited_in_bounded_memory(millrace, kafka, topic):
    run = millrace.start(
        sequence(200_000, padding=1000) + ddl.kafka_sink(kafka, topic, "id INT, pad STRING") + ddl.COPY
    )
    run.wait_until(lambda: kafka.end_offsets(topic)[0] > 0)
    with paused(kafka):
        run.wait_for_log("cannot write to Kafka at .*no answer")
        peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{run.pid}/status").read_text())
    run.wait()
    assert int(peak[1]) < 130_000
    assert kafka.end_offsets(topic) == {0: 200_000}


def exactly_once(server, topic, source):
    return (
        source
        + ddl.kafka_sink(server, topic, "id INT, pad STRING", EXACTLY_ONCE | {"sink.transactional-id-prefix": topic})
        + ddl.COPY
    )


@pytest.mark.parametrize(("request_key", "copies"), [(END_TRANSACTION, 1), (PRODUCE, 2)], ids=["committed", "open"])
def test_a_delivery_that_comes_again_is_read_once(millrace, kafka, topic, request_key, copies):
    reached, killed = threading.Event(), threading.Event()

    def withhold(key, reply):
        if key == request_key:
            reached.set()
            killed.wait()
        return reply

    with KafkaProxy(kafka, withhold) as proxy:
        script = exactly_once(proxy, topic, sequence(100))
        run = millrace.start(script)
        run.wait_until(reached.is_set)
        run.kill()
        killed.set()
        assert "exactly once" in millrace.run(script).stderr
    assert numbers(kafka.read(topic)) == list(range(100))
    assert numbers(kafka.read(topic, "read_uncommitted")).count(0) == copies


def test_exactly_once_survives_kills_and_a_check(millrace, kafka, topic):
    kafka.grow(topic, 3)
    script = exactly_once(kafka, topic, sequence(30_000, rate=10_000))

    def written():
        return sum(kafka.end_offsets(topic).values())

    for _ in range(3):
        before, run = written(), millrace.start(script)
        run.wait_until(lambda before=before: written() > before + 2000)
        run.kill()
    before, run = written(), millrace.start(script)
    run.wait_until(lambda: written() > before + 2000)
    millrace.check(script)
    run.wait()
    assert sorted(numbers(kafka.read(topic))) == list(range(30_000))


def test_a_transaction_that_expires_is_written_again(millrace, kafka, topic):
    options = EXACTLY_ONCE | {"sink.transactional-id-prefix": topic, "properties.transaction.timeout.ms": 1000}
    run = millrace.start(
        sequence(2000, rate=1000) + ddl.kafka_sink(kafka, topic, "id INT, pad STRING", options) + ddl.COPY
    )
    run.wait_until(lambda: kafka.end_offsets(topic)[0] > 0)
    with paused(kafka):
        run.wait_for_log("trying again")
    run.wait()
    assert numbers(kafka.read(topic)) == list(range(2000))


def test_a_broker_restart_neither_doubles_nor_reorders(millrace, kafka, topic):
    run = millrace.start(sequence(20_000, rate=5000) + ddl.kafka_sink(kafka, topic, "id INT, pad STRING") + ddl.COPY)
    run.wait_until(lambda: kafka.end_offsets(topic)[0] > 0)
    kafka.restart()
    run.wait()
    assert numbers(kafka.read(topic)) == list(range(20_000))


def test_a_second_job_with_the_same_prefix_stops_the_first(millrace, kafka, topic):
    first = millrace.start(exactly_once(kafka, topic, sequence(10**6, rate=100)))
    first.wait_until(lambda: kafka.end_offsets(topic)[0] > 0)
    millrace.run(millrace.write(exactly_once(kafka, topic, sequence(1)), "second.sql"))
    assert "another process writes with the same 'sink.transactional-id-prefix'" in first.wait(1).stderr
