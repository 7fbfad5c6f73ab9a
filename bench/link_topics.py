"""Topics whose partitions, batches and records are unlike those of the other jobs."""

import itertools
import socket
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from bench import shapes
from bench.topics import produce, record_batches
from lab.kafka import Kafka
from lab.process import LOOPBACK, PATIENCE

RECORD_COUNT_AT = 57  # In a record batch.
MANY_PARTITIONS = 1000


@dataclass(frozen=True)
class Layout:
    name: str
    rows: int = 2_000_000
    shape: shapes.Shape = replace(shapes.TYPED, distinct_rows=20_000)  # noqa: RUF009
    partitions: int = shapes.PARTITIONS
    batch_rows: int = 1000
    compression: str = "none"
    partition_of: Callable[[int], int] = lambda batch: batch  # Before the modulo.


def megabyte_row(dice: Random, number: int) -> str:
    return shapes.compact({"id": number, "body": dice.randbytes(500_000).hex()})


TINY_ROWS = shapes.Shape("tiny", "id INT", lambda *_: '{"id":1}', 20_000)
MEGABYTE_ROWS = shapes.Shape("megabyte", "id INT, body STRING", megabyte_row, 10)

USUAL = Layout("usual")
SCATTERED = Layout("scattered", partitions=MANY_PARTITIONS, batch_rows=200)
SKEWED = Layout("skewed", partitions=16, partition_of=lambda batch: 0 if batch % 50 else batch // 50)
UNBATCHED = Layout("unbatched", 100_000, batch_rows=1)
ZSTD = Layout("zstd", compression="zstd")
TINY_ZSTD = Layout("tiny_zstd", 10_000_000, TINY_ROWS, batch_rows=10_000, compression="zstd")
MEGABYTES = Layout("megabytes", 500, MEGABYTE_ROWS, batch_rows=1)


def make_batches(kafka: Kafka, layout: Layout, seed: int) -> list[bytes]:
    dice, pool = Random(seed), f"pool_{layout.name}"
    kafka.create(pool)
    # Batches with a producer's sequence numbers could not be sent twice.
    settings = {"enable.idempotence": False, "batch.num.messages": layout.batch_rows, "linger.ms": 1000}
    count = min(layout.shape.distinct_rows, 20 * layout.batch_rows)
    kafka.sender(layout.compression, settings).send(pool, [layout.shape.make_row(dice, row) for row in range(count)])
    return list(record_batches((kafka.folder / f"data/{pool}-0/{0:020}.log").read_bytes()))


def load(kafka: Kafka, layout: Layout, scale: float, seed: int) -> None:
    """Creates the topic of the layout's name."""
    batches, rows = make_batches(kafka, layout, seed), 0
    kafka.create(layout.name, layout.partitions)
    with socket.create_connection((LOOPBACK, kafka.port), PATIENCE) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for number, batch in enumerate(itertools.cycle(batches)):
            produce(connection, layout.name, layout.partition_of(number) % layout.partitions, batch)
            rows += struct.unpack_from(">i", batch, RECORD_COUNT_AT)[0]
            if rows >= layout.rows * scale:
                return
