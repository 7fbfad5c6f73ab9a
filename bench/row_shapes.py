"""Awkward rows, which data_shapes takes to each format and database, and interface_shapes through each interface."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench import interfaces
from bench.engines import cost_of
from bench.measure import Cost
from bench.report import Figures
from lab import ddl

UNITS = ("CPU ms, a tenth", "CPU ms, all", "CPU ns per byte of JSON", "peak MiB")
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
    struct: str  # What programs/typed_rows.cc reads it into.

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
    "500 columns": RowShape(MIXED * 100, 5000, "groups"),
    "5,000 columns": RowShape(MIXED * 1000, 500, "groups"),
    "200 columns, 95% NULL": RowShape(SPARSE * 40, 15_000, "groups"),
    "1 MB records": RowShape([text(1000, "REPEAT({}, 1000)")], 100, "text"),
    "20 levels of nesting": RowShape([NESTED], 100_000, "nested"),
    "Chinese text": RowShape([text(4, f"{{}} || REPEAT('{CHINESE}', 5)")], 250_000, "text"),
}


def files(path: Path, name: str) -> ddl.Options:
    return {"connector": "filesystem", "path": path, "format": name}


def table(name: str, shape: RowShape, options: ddl.Options) -> str:
    return ddl.table(name, shape.columns() or "", options)


def generated(shape: RowShape, rows: int) -> tuple[str, str]:
    """A table, and the query that makes the rows from it."""
    made = {f"fields.c{i}.{key}": value for i, each in enumerate(shape.types) for key, value in each.made.items()}
    generator = {"connector": "datagen", "number-of-rows": rows, "rows-per-second": 2**31 - 1, **made}
    values = ", ".join(each.value.format(f"c{i}") for i, each in enumerate(shape.types))
    return table("src", shape, generator), f"SELECT {values} FROM src;"


@contextlib.contextmanager
def seeded(shape: RowShape, scale: float) -> Iterator[list[Path]]:
    """Two folders of JSON: with a tenth of the rows, and with all."""
    with tempfile.TemporaryDirectory(prefix="millrace-bench-") as folder:
        seeds = [Path(folder, "tenth"), Path(folder, "all")]
        for seed, share in zip(seeds, (0.1, 1), strict=True):
            source, query = generated(shape, max(int(shape.rows * scale * share), 1))
            cost_of(interfaces.run, f"{source}{table('sink', shape, files(seed, 'json'))}INSERT INTO sink {query}", 0)
        yield seeds


def figures(costs: Sequence[Cost], seeds: Sequence[Path]) -> Figures:
    few, many = costs
    json_bytes = sum(file.stat().st_size for file in seeds[1].glob("part*"))
    return [1000 * few.cpu_seconds, 1000 * many.cpu_seconds, 1e9 * many.cpu_seconds / json_bytes, many.peak_mib]
