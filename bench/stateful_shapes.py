"""What stateful queries cost on awkward input, at two sizes: a row should cost no more in the larger."""

from dataclasses import dataclass, field
from functools import partial

from bench import interfaces
from bench.engines import cost_of
from bench.report import Figures, Table
from lab import ddl

SCATTERED = "CAST(MOD(id * 2654435761, 1000003) AS BIGINT)"
SMALL_BUDGET = {"state.memory.size": "8mb"}


@dataclass(frozen=True)
class ShapedJob:
    """Reads `t (id, k, v, ts)`, whose ids count from 1, or `changes (k, v)`, which has four versions of each row."""

    query: str
    rows: int = 400_000  # The larger size.
    key: str = "0"
    millis: str = "id"
    delay_seconds: int = 0
    settings: dict[str, str] = field(default_factory=dict)


def windows(calls: str, function: str, *seconds: float) -> str:
    intervals = ", ".join(f"INTERVAL '{each}' SECOND(4)" for each in seconds)
    return f"SELECT {calls} FROM {function}(TABLE t, DESCRIPTOR(ts), {intervals}) GROUP BY k, window_start, window_end"


def top(count: int, table: str, columns: str = "k, v") -> str:
    numbered = f"SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY v) AS n FROM {table}"
    return f"SELECT {columns} FROM ({numbered}) WHERE n <= {count}"


SHAPED_JOBS = {
    "HOP of 60 slices, DISTINCT, one key": ShapedJob(windows("COUNT(DISTINCT v)", "HOP", 1, 60)),
    "HOP of 30 slices, DISTINCT, 100 keys": ShapedJob(windows("COUNT(DISTINCT v)", "HOP", 10, 300), key="MOD(id, 100)"),
    "HOP of 1,000 slices": ShapedJob(windows("MAX(v)", "HOP", 0.1, 100), key="MOD(id, 10)"),
    "sessions that keep merging": ShapedJob(
        windows("COUNT(DISTINCT v)", "SESSION", 0.003), millis="2 * id - 4 * MOD(id, 2) + 2", delay_seconds=1000
    ),
    "DISTINCT under a TTL": ShapedJob(
        "SELECT COUNT(DISTINCT v) FROM t GROUP BY k", settings={"table.exec.state.ttl": "1h"}
    ),
    "MIN and MAX of changes": ShapedJob("SELECT MIN(v), MAX(v) FROM changes GROUP BY k"),
    "LISTAGG of changes, one key": ShapedJob("SELECT LISTAGG(CAST(v AS STRING)) FROM changes GROUP BY k", 200_000),
    "Top-100 of changes, 250 keys": ShapedJob(top(100, "changes"), 1_000_000, key="MOD(id, 250)"),
    "Top-100 with numbers, 1,000 keys": ShapedJob(top(100, "t", "k, v, n"), key="MOD(id, 1000)"),
    "MAX over 10,000 rows": ShapedJob("SELECT MAX(v) OVER (PARTITION BY k ORDER BY ts ROWS 10000 PRECEDING) FROM t"),
    "OVER by a plain key, out of order": ShapedJob(
        "SELECT SUM(v) OVER (PARTITION BY k ORDER BY o) FROM (SELECT *, id + MOD(v, 1000) AS o FROM t)",
        200_000,
        key="MOD(id, 100)",
    ),
    "a pattern, 1,000 keys": ShapedJob(
        """SELECT * FROM t MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES A.id AS a
        AFTER MATCH SKIP PAST LAST ROW PATTERN (A B+ C) DEFINE B AS B.v > A.v, C AS C.v < A.v)""",
        key=f"MOD({SCATTERED}, 1000)",
    ),
    "TUMBLE beyond the budget": ShapedJob(windows("COUNT(*)", "TUMBLE", 3600), key="id", settings=SMALL_BUDGET),
}


def script_of(job: ShapedJob, rows: int) -> str:
    columns = f"""id BIGINT, k AS {job.key}, v AS {SCATTERED}, ts AS TO_TIMESTAMP_LTZ({job.millis}, 3),
        WATERMARK FOR ts AS ts - INTERVAL '{job.delay_seconds}' SECOND(4)"""
    ids = {"fields.id.kind": "sequence", "fields.id.start": 1, "fields.id.end": rows}
    return (
        ddl.settings(job.settings)
        + ddl.table("t", columns, {"connector": "datagen", "rows-per-second": 2**31 - 1, **ids})
        + f"CREATE VIEW changes AS SELECT MAX(k) AS k, LAST_VALUE(v) AS v FROM t GROUP BY MOD(id, {max(rows // 4, 1)});"
        + f"CREATE TABLE sink WITH ('connector' = 'blackhole') AS {job.query};\n"
    )


def measure_stateful_shapes(scale: float) -> Table:
    def costs(job: ShapedJob) -> Figures:
        sizes = [max(int(job.rows * scale * share), 1) for share in (0.1, 1)]
        few, many = (cost_of(interfaces.run, script_of(job, rows), rows) for rows in sizes)
        return [1e9 * few.cpu_seconds / few.rows, 1e9 * many.cpu_seconds / many.rows, many.peak_mib]

    table = Table("CPU ns per row, a tenth", "CPU ns per row, all", "peak MiB")
    for name, job in SHAPED_JOBS.items():
        table.measure(f"stateful_shapes: {name}", "millrace", partial(costs, job))
    return table
