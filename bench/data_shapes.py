"""What awkward rows cost in each format and database, at two sizes: ten times the rows should cost no more per row."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import interfaces
from bench.engines import cost_of
from bench.measure import Cost, RunError
from bench.report import Figures, Table
from bench.row_shapes import ROW_SHAPES, UNITS, RowShape, figures, files, seeded, table
from lab import ddl
from lab.clickhouse import ClickHouse
from lab.kafka import Kafka
from lab.postgres import Postgres

NAME = "data_shapes"
MOST_POSTGRES_COLUMNS = 1600


@dataclass(frozen=True)
class Place:
    """Somewhere to write the rows to, and to read them back from."""

    sink: ddl.Options
    source: ddl.Options
    remove: Callable[[], object]


class ShapeTrack:
    """Rows start as a file of JSON, so the cost of reading that is part of each write."""

    def __init__(self, kafka: Kafka, clickhouse: ClickHouse, postgres: Postgres, folder: Path) -> None:
        self._kafka, self._clickhouse, self._postgres, self._folder = kafka, clickhouse, postgres, folder
        self._topics = 0

    def places(self, shape: RowShape) -> Iterator[tuple[str, Callable[[], Place]]]:
        is_flat = shape.columns("postgres") is not None
        is_text = is_flat and len(shape.types) == 1
        for name in ["json", *["csv"] * is_flat, "debezium-json", "parquet", *["raw"] * is_text]:
            yield name, partial(self._files, name)
        yield "avro in Kafka", self._topic
        yield "ClickHouse", partial(self._clickhouse_table, shape)
        if is_flat and len(shape.types) <= MOST_POSTGRES_COLUMNS:
            yield "PostgreSQL", partial(self._postgres_table, shape)

    def _files(self, name: str) -> Place:
        path = Path(tempfile.mkdtemp(dir=self._folder))
        options = {**files(path, name), "csv.null-literal": "" if name == "csv" else None}
        return Place(options, options, partial(shutil.rmtree, path))

    def _topic(self) -> Place:
        self._topics += 1
        topic = f"{NAME}_{self._topics}"
        self._kafka.create(topic)
        sink = {"connector": "kafka", "topic": topic, "properties.bootstrap.servers": self._kafka.address}
        sink["format"] = "avro"
        source = {**sink, "scan.startup.mode": "earliest-offset", "scan.bounded.mode": "latest-offset"}
        return Place(sink, source, partial(self._kafka.delete, topic))

    def _clickhouse_table(self, shape: RowShape) -> Place:
        self._clickhouse.create(NAME, shape.columns("clickhouse") or "", "Memory")
        options = {"connector": "jdbc", "url": f"jdbc:clickhouse://{self._clickhouse.address}/default"}
        options["table-name"] = NAME
        return Place(options, options, partial(self._clickhouse.sql, f"DROP TABLE {NAME} SYNC"))

    def _postgres_table(self, shape: RowShape) -> Place:
        self._postgres.create(NAME, shape.columns("postgres") or "")
        options = self._postgres.options(NAME)
        return Place(options, options, partial(self._postgres.sql, f"DROP TABLE {NAME}"))


def copy(shape: RowShape, source: ddl.Options, sink: ddl.Options) -> Cost:
    return cost_of(interfaces.run, table("src", shape, source) + table("sink", shape, sink) + ddl.COPY, 0)


def measure_shape(track: ShapeTrack, title: str, shape: RowShape, seeds: list[Path], results: Table) -> None:
    reads: list[Cost] = []

    def write_and_read(make: Callable[[], Place]) -> Figures:
        writes = []
        reads.clear()
        for seed in seeds:
            place = make()
            try:
                writes.append(copy(shape, files(seed, "json"), place.sink))
                reads.append(copy(shape, place.source, {"connector": "blackhole"}))
            finally:
                place.remove()
        return figures(writes, seeds)

    def read() -> Figures:
        if len(reads) < len(seeds):
            raise RunError("the rows were not written")
        return figures(reads, seeds)

    for name, make in track.places(shape):
        results.measure(f"{NAME}: {title}", f"to {name}", partial(write_and_read, make))
        results.measure(f"{NAME}: {title}", f"from {name}", read)


def measure_data_shapes(kafka: Kafka, clickhouse: ClickHouse, postgres: Postgres, scale: float) -> Table:
    results = Table(*UNITS)
    with tempfile.TemporaryDirectory(prefix="millrace-bench-") as folder:
        track = ShapeTrack(kafka, clickhouse, postgres, Path(folder))
        for title, shape in ROW_SHAPES.items():
            with seeded(shape, scale) as seeds:
                measure_shape(track, title, shape, seeds, results)
    return results
