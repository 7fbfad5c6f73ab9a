"""Kafka with many partitions, far away, or losing sight of its brokers."""

import re
import threading
import time
from pathlib import Path

import pytest

from lab import ddl
from lab.kafka_proxy import FIND_COORDINATOR, KafkaProxy

PRODUCE, FETCH, METADATA, ADD_OFFSETS = 0, 1, 3, 25
COORDINATOR_NOT_AVAILABLE = 15
DISCARD = "CREATE TABLE sink WITH ('connector' = 'blackhole') AS SELECT * FROM src;"


def sequence(count, rate=10**9):
    options = {"fields.id.kind": "sequence", "fields.id.start": 0, "fields.id.end": count - 1}
    return ddl.table("src", "id INT", {"connector": "datagen", "rows-per-second": rate, **options})


class StoppingBroker:
    """Once `stopping` is set it cuts off records, until it has told one connection that there are no brokers."""

    def __init__(self, topic):
        self._topic = topic.encode()
        self._told = None
        self.stopping = threading.Event()
        self.has_listed_none = threading.Event()

    def __call__(self, key, reply):
        connection = threading.current_thread()
        if self.stopping.is_set() and self._told in (None, connection):
            if key in (PRODUCE, FETCH):
                raise EOFError
            if key == METADATA and self._topic in reply:  # Without a topic, the client would ask again.
                self._told = connection
                self.has_listed_none.set()
                return reply[:9] + b"\x01" + reply[30:]  # The list's length is one more than its entries.
        return reply


@pytest.mark.parametrize("guarantee", ["at-least-once", "exactly-once"])
def test_a_sink_goes_on_after_a_reply_that_lists_no_broker(millrace, kafka, topic, guarantee):
    broker, options = (
        StoppingBroker(topic),
        {"sink.delivery-guarantee": guarantee, "sink.transactional-id-prefix": topic},
    )
    with KafkaProxy(kafka, broker) as proxy:
        script = sequence(2000, rate=1000) + ddl.kafka_sink(proxy, topic, "id INT", options) + ddl.COPY
        run = millrace.start(ddl.settings({"parallelism.default": 1}) + script)
        run.wait_until(lambda: proxy.requests[PRODUCE] > 1)  # By then it remembers its coordinators.
        broker.stopping.set()
        run.wait()
    assert broker.has_listed_none.is_set()
    assert [int(message.value()) for message in kafka.read(topic)] == list(range(2000))


def test_a_transaction_starts_over_if_its_group_has_no_coordinator(millrace, kafka, topic):
    def lose_coordinator(key, reply):
        if key == FIND_COORDINATOR and proxy.requests[ADD_OFFSETS] and not is_back.is_set():
            return reply[:8] + COORDINATOR_NOT_AVAILABLE.to_bytes(2) + reply[10:]
        return reply

    is_back = threading.Event()
    with KafkaProxy(kafka, lose_coordinator) as proxy:
        options = {"sink.delivery-guarantee": "exactly-once", "sink.transactional-id-prefix": topic}
        run = millrace.start(sequence(10) + ddl.kafka_sink(proxy, topic, "id INT", options) + ddl.COPY)
        run.wait_for_log("cannot record the delivery in the group")
        is_back.set()
        run.wait()
    assert [int(message.value()) for message in kafka.read(topic)] == list(range(10))


def test_a_source_goes_on_after_a_reply_that_lists_no_broker(millrace, kafka, topic):
    broker = StoppingBroker(topic)
    kafka.send(topic, [{"id": 1}])
    with KafkaProxy(kafka, broker) as proxy:
        run = millrace.start(ddl.kafka_source(proxy, topic, "id INT") + "SELECT * FROM src;")
        run.wait_until(lambda: run.rows)
        broker.stopping.set()
        run.wait_until(broker.has_listed_none.is_set)
        kafka.send(topic, [{"id": 2}])
        run.wait_until(lambda: len(run.rows) > 1)
    assert run.rows == [["1"], ["2"]]


def test_a_distant_broker_is_asked_for_more_at_a_time(millrace, kafka, topic):
    sizes = []

    def delay(key, reply):
        if key == FETCH:
            time.sleep(0.02)
            sizes.append(len(reply))
        return reply

    kafka.send(topic, [{"pad": "x" * 4000}] * 10_000)
    with KafkaProxy(kafka, delay) as proxy:
        millrace.run(ddl.kafka_source(proxy, topic, "id INT", bounded=True) + DISCARD)
        assert max(sizes) > 4 << 20
        sizes.clear()
        fixed = {"properties.fetch.max.bytes": 2 << 20, "properties.max.partition.fetch.bytes": 8 << 20}
        millrace.run(ddl.kafka_source(proxy, topic, "id INT", fixed, bounded=True) + DISCARD, "--fresh")
        assert max(sizes) // (1 << 20) == 2


def test_tiny_compressed_records_take_little_memory(millrace, kafka, topic):
    sink = ddl.kafka_sink(kafka, topic, "id INT", {"properties.compression.type": "zstd"})
    millrace.run(millrace.write(sequence(2_000_000) + sink + "INSERT INTO sink SELECT 1 FROM src;", "fill.sql"))
    source = ddl.kafka_source(kafka, topic, "id INT, n BIGINT METADATA FROM 'offset'", {"format": "csv"})
    run = millrace.start(source + "SELECT n FROM src WHERE n = 1999999;")
    run.wait_until(lambda: run.rows)
    assert int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{run.pid}/status").read_text())[1]) < 130_000


def test_keys_over_many_partitions_keep_their_order_and_metadata_when_replies_are_lost(millrace, kafka, topic):
    kafka.grow(topic, 40)
    columns = (
        "k INT, id INT, h MAP<STRING, BYTES> METADATA FROM 'headers', t TIMESTAMP_LTZ(3) METADATA FROM 'timestamp'"
    )
    select = "MOD(id, 997), id, MAP['id', ENCODE(CAST(id AS STRING), 'UTF-8')], TO_TIMESTAMP_LTZ(id + 1, 3)"

    def lose_some(key, reply):
        if key == PRODUCE and proxy.requests[key] in (1, 10, 25, 45):
            raise EOFError
        return reply

    with KafkaProxy(kafka, lose_some) as proxy:
        sink = ddl.kafka_sink(proxy, topic, columns, {"key.format": "csv", "key.fields": "k"})
        script = sequence(100_000) + sink + f"INSERT INTO sink SELECT {select} FROM src;"
        millrace.run(ddl.settings({"parallelism.default": 1}) + script)
    ids, partitions = {}, set()
    for message in kafka.read(topic):
        key, number = message.value().split(b",")
        assert (message.key(), message.headers(), message.timestamp()[1]) == (key, [("id", number)], int(number) + 1)
        ids.setdefault(int(key), []).append(int(number))
        partitions.add((key, message.partition()))
    assert ids == {key: list(range(key, 100_000, 997)) for key in range(997)}
    assert len(partitions) == 997
