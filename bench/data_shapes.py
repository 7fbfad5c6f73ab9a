"""What awkward rows cost in each format and database, at two sizes: ten times the rows should cost no more per row."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bench import interfaces
from bench.engines import cost_of
from bench.measure import Cost, RunError
from bench.report import Figures, Table
from lab import ddl
from lab.clickhouse import ClickHouse
from lab.kafka import Kafka
from lab.postgres import Postgres

UNITS = ("CPU ms, a tenth", "CPU ms, all", "CPU ns per byte of JSON", "peak MiB")
NAME = "data_shapes"
MOST_POSTGRES_COLUMNS = 1600
DEPTH = 20
CHINESE = "订单已发货，请注意查收。"


@dataclass(frozen=True)
class ColumnType:
    sql: str
    clickhouse: str | None = None
    postgres: str | None = None
    made: ddl.Options = field(default_factory=dict)  # Datagen's options for the field.
    value: str = "{}"  # Computed from what datagen made.


@dataclass(frozen=True)
class RowShape:
    types: list[ColumnType]
    rows: int  # The larger size.

    def columns(self, dialect: str = "sql") -> str | None:
        """None if the dialect lacks one of the types."""
        names = [getattr(each, dialect) for each in self.types]
        return None if None in names else ", ".join(f"c{i} {name}" for i, name in enumerate(names))


def text(length: int, value: str = "{}") -> ColumnType:
    return ColumnType("STRING", "Nullable(String)", "text", {"length": length}, value)


MIXED = [
    ColumnType("INT", "Nullable(Int32)", "integer"),
    text(8),
    ColumnType("DOUBLE", "Nullable(Float64)", "float8", {"min": 0, "max": 1000}),
    ColumnType("DECIMAL(12, 2)", "Nullable(Decimal(12, 2))", "numeric(12, 2)"),
    ColumnType("TIMESTAMP(3)", "Nullable(DateTime64(3))", "timestamp(3)"),
]
SPARSE = [ColumnType(t.sql, t.clickhouse, t.postgres, {**t.made, "null-rate": 0.95}) for t in MIXED]
NESTED = ColumnType(
    "ROW<n INT, r " * DEPTH + "ARRAY<INT>" + ">" * DEPTH, "Tuple(n Int32, r " * DEPTH + "Array(Int32)" + ")" * DEPTH
)
ROW_SHAPES = {
    "500 columns": RowShape(MIXED * 100, 5000),
    "5,000 columns": RowShape(MIXED * 1000, 500),
    "200 columns, 95% NULL": RowShape(SPARSE * 40, 15_000),
    "1 MB records": RowShape([text(1000, "REPEAT({}, 1000)")], 100),
    "20 levels of nesting": RowShape([NESTED], 100_000),
    "Chinese text": RowShape([text(4, f"{{}} || REPEAT('{CHINESE}', 5)")], 250_000),
}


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

    def seed(self, shape: RowShape, rows: int) -> Path:
        path = Path(tempfile.mkdtemp(dir=self._folder))
        made = {f"fields.c{i}.{key}": value for i, each in enumerate(shape.types) for key, value in each.made.items()}
        generator = {"connector": "datagen", "number-of-rows": rows, "rows-per-second": 2**31 - 1, **made}
        values = ", ".join(each.value.format(f"c{i}") for i, each in enumerate(shape.types))
        tables = table("src", shape, generator) + table("sink", shape, files(path, "json"))
        cost_of(interfaces.run, f"{tables}INSERT INTO sink SELECT {values} FROM src;", rows)
        return path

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


def files(path: Path, name: str) -> ddl.Options:
    return {"connector": "filesystem", "path": path, "format": name}


def table(name: str, shape: RowShape, options: ddl.Options) -> str:
    return ddl.table(name, shape.columns() or "", options)


def copy(shape: RowShape, source: ddl.Options, sink: ddl.Options) -> Cost:
    return cost_of(interfaces.run, table("src", shape, source) + table("sink", shape, sink) + ddl.COPY, 0)


def figures(few: Cost, many: Cost, json_bytes: int | None = None) -> Figures:
    per_byte = 1e9 * many.cpu_seconds / json_bytes if json_bytes else None
    return [1000 * few.cpu_seconds, 1000 * many.cpu_seconds, per_byte, many.peak_mib]


def measure_shape(track: ShapeTrack, title: str, shape: RowShape, scale: float, results: Table) -> None:
    seeds = [track.seed(shape, max(int(shape.rows * scale * share), 1)) for share in (0.1, 1)]
    size = sum(file.stat().st_size for file in seeds[1].glob("part*"))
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
        return figures(writes[0], writes[1], size)

    def read() -> Figures:
        if len(reads) < len(seeds):
            raise RunError("the rows were not written")
        return figures(reads[0], reads[1], size)

    def show() -> Figures:
        scripts = [table("src", shape, files(seed, "json")) + "SELECT * FROM src;" for seed in seeds]
        few, many = (cost_of(interfaces.shell, script, 0) for script in scripts)
        return figures(few, many, size)

    for name, make in track.places(shape):
        results.measure(f"{NAME}: {title}", f"to {name}", partial(write_and_read, make))
        results.measure(f"{NAME}: {title}", f"from {name}", read)
    results.measure(f"{NAME}: {title}", "to the shell", show)
    for seed in seeds:
        shutil.rmtree(seed)


def measure_data_shapes(kafka: Kafka, clickhouse: ClickHouse, postgres: Postgres, scale: float) -> Table:
    results = Table(*UNITS)
    with tempfile.TemporaryDirectory(prefix="millrace-bench-") as folder:
        track = ShapeTrack(kafka, clickhouse, postgres, Path(folder))
        for title, shape in ROW_SHAPES.items():
            measure_shape(track, title, shape, scale, results)
    return results
