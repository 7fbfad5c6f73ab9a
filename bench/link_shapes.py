"""What jobs cost on awkward topics and links, at two sizes: the larger should cost no more per row, nor more memory."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench import link_topics as topics
from bench import shapes
from bench.engines import cost_of, millrace, running
from bench.link_topics import MANY_PARTITIONS, Layout
from bench.measure import Cost, RunError
from bench.report import Figures, Table
from lab import ddl
from lab.clickhouse import ClickHouse
from lab.kdc import REALM, Kdc
from lab.postgres import Postgres
from lab.process import Command, cpu_seconds, free_port
from lab.secure_kafka import USER, Listener, SecureKafka
from lab.tcp_proxy import DelayingProxy

ROUND_TRIP_SECONDS = 0.02
UNITS = (
    "CPU ns per row, a tenth",
    "CPU ns per row, all",
    "rows per second",
    "peak MiB, a tenth",
    "peak MiB, all",
    "% of a core",
)

PAIR = "id BIGINT, name STRING"
KEYED_PAIR = PAIR + ", PRIMARY KEY (id) NOT ENFORCED"
HOT_KEY = "IF(MOD(id, 100) = 0, id, 0)"
KEYED = {"key.format": "csv", "key.fields": "id"}
EXACTLY_ONCE = {"sink.delivery-guarantee": "exactly-once", "sink.transactional-id-prefix": "bench"}
UPSERTS = {"connector": "upsert-kafka", "format": None, "key.format": "csv", "value.format": "csv"}
EVENT_TIME = """, n BIGINT METADATA FROM 'offset', ts AS TO_TIMESTAMP_LTZ(n * 1000, 3),
    WATERMARK FOR ts AS ts - INTERVAL '1' SECOND"""
WINDOWS = """SELECT pid, MAX(Int_16) FROM TUMBLE(TABLE src, DESCRIPTOR(ts), INTERVAL '10' SECOND)
    GROUP BY pid, window_start, window_end"""


@dataclass(frozen=True)
class Prepared:
    script: str
    rows: int
    arrived: Callable[[], bool] = lambda: True


def discard(query: str = "SELECT * FROM src") -> str:
    return f"CREATE TABLE sink WITH ('connector' = 'blackhole') AS {query};\n"


def generated(rows: int, key: str = "id") -> str:
    ids = {"fields.id.kind": "sequence", "fields.id.start": 1, "fields.id.end": rows}
    numbers = ddl.table("numbers", "id BIGINT", {"connector": "datagen", "rows-per-second": 2**31 - 1, **ids})
    return numbers + f"CREATE VIEW src AS SELECT {key} AS id, 'customer ' || CAST(id AS STRING) AS name FROM numbers;\n"


class Links:
    """Each job takes the share of its rows to run on."""

    def __init__(
        self, stack: contextlib.ExitStack, clickhouse: ClickHouse, postgres: Postgres, scale: float, seed: int
    ):
        def distant(port: int) -> DelayingProxy:
            return stack.enter_context(DelayingProxy(port, ROUND_TRIP_SECONDS))

        self._clickhouse, self._postgres, self._scale, self._seed = clickhouse, postgres, scale, seed
        self._far_clickhouse, self._far_postgres = distant(clickhouse.port), distant(postgres.port)
        port = free_port()
        self._far = Listener("far", "PLAINTEXT", port, proxy_port=distant(port).port)
        self._kdc = stack.enter_context(Kdc())
        self._kafka = stack.enter_context(SecureKafka(self._kdc, quick_start=False, more_listeners=[self._far]))
        self._keytab = self._kdc.add(USER)

    def jobs(self) -> dict[str, Callable[[float], Prepared]]:
        read, write, far = self._read, self._write, self._far
        hot_groups = discard("SELECT COUNT(*), MAX(Int_16) FROM src GROUP BY IF(MOD(Int_16, 100) = 0, Int_16, 0)")
        return {
            "read 4 partitions": read,
            "read 1,000 partitions": partial(read, layout=topics.SCATTERED),
            "read 1,000 partitions into windows": partial(
                read, layout=topics.SCATTERED, more_columns=EVENT_TIME, statement=discard(WINDOWS)
            ),
            "read 16 partitions, one with 98%": partial(read, layout=topics.SKEWED),
            "read into GROUP BY, one key with 99%": partial(read, statement=hot_groups),
            "read one record per batch": partial(read, layout=topics.UNBATCHED),
            "read zstd": partial(read, layout=topics.ZSTD),
            "read zstd, tiny records": partial(read, layout=topics.TINY_ZSTD),
            "read 1 MB records": partial(read, layout=topics.MEGABYTES),
            "read by TLS": partial(read, listener=self._kafka.tls),
            "read by Kerberos": partial(read, listener=self._kafka.sasl),
            "read 20 ms away": partial(read, listener=far),
            "read 1,000 partitions 20 ms away": partial(read, layout=topics.SCATTERED, listener=far),
            "write 4 partitions": write,
            "write 1,000 partitions": partial(write, partitions=MANY_PARTITIONS),
            "write 1,000 partitions by key": partial(write, partitions=MANY_PARTITIONS, options=KEYED),
            "write upserts, one key with 99%": partial(write, options=UPSERTS, key=HOT_KEY),
            "write zstd": partial(write, options={"properties.compression.type": "zstd"}),
            "write 1 MB records": self._copy_megabytes,
            "write by TLS": partial(write, listener=self._kafka.tls),
            "write 20 ms away": partial(write, listener=far),
            "write 1 partition 20 ms away": partial(write, listener=far, partitions=1),
            "write exactly once 20 ms away": partial(write, listener=far, options=EXACTLY_ONCE),
            "write 1,000 partitions by key 20 ms away": partial(
                write, listener=far, partitions=MANY_PARTITIONS, options=KEYED
            ),
            "ClickHouse 20 ms away": self._to_clickhouse,
            "PostgreSQL 20 ms away: insert": partial(self._to_postgres, None),
            "PostgreSQL 20 ms away: upsert": partial(self._to_postgres, "id"),
            "PostgreSQL 20 ms away: upsert, one key with 99%": partial(self._to_postgres, HOT_KEY),
            "PostgreSQL 20 ms away: scan": self._scan,
            "PostgreSQL 20 ms away: lookup": self._look_up,
        }

    def costs(self, job: Callable[[float], Prepared]) -> Figures:
        few, many = (self._run(job(share)) for share in (0.1, 1))
        per_row = [1e9 * cost.cpu_seconds / cost.rows for cost in (few, many)]
        return [*per_row, many.rows / many.wall_seconds, few.peak_mib, many.peak_mib, None]

    def idle(self, seconds: float = 5) -> Figures:
        """Waits at the end of 1,000 partitions, with watermarks."""
        layout, latest = topics.SCATTERED, {"scan.startup.mode": "latest-offset"}
        source = ddl.kafka_source(self._kafka, self._topic(layout), layout.shape.columns + EVENT_TIME, latest)
        with running(millrace, source + discard(WINDOWS)) as process:
            time.sleep(2)
            before = cpu_seconds(process.pid)
            time.sleep(seconds)
            return [*[None] * (len(UNITS) - 1), 100 * (cpu_seconds(process.pid) - before) / seconds]

    def _run(self, job: Prepared) -> Cost:
        realm: Command = ["env", *(f"{name}={value}" for name, value in self._kdc.environment.items())]
        cost = cost_of(lambda path: [*realm, *millrace(path)], job.script, job.rows)
        if not job.arrived():
            raise RunError("the target does not hold the rows that it should")
        return cost

    def _rows(self, share: float, rows: int) -> int:
        return max(int(rows * share * self._scale), 1)

    def _security(self, listener: Listener) -> ddl.Options:
        properties: dict[str, object] = {"security.protocol": listener.protocol}
        if listener.protocol == "SSL":
            properties["ssl.truststore.location"] = self._kafka.folder / "ca.crt"
        elif listener.domain:
            login = f'useKeyTab=true keyTab="{self._keytab}" principal="{USER}@{REALM}"'
            properties["sasl.jaas.config"] = f"com.sun.security.auth.module.Krb5LoginModule required {login};"
            properties["kerberos.domain.name"] = listener.domain
        return {f"properties.{name}": value for name, value in properties.items()}

    def _topic(self, layout: Layout) -> str:
        if not self._kafka.partitions(layout.name):
            topics.load(self._kafka, layout, self._scale, self._seed)
        return layout.name

    def _read(
        self,
        share: float,
        layout: Layout = topics.USUAL,
        listener: Listener | None = None,
        more_columns: str = "",
        statement: str = discard(),
    ) -> Prepared:
        """Reads the last share of each partition."""
        listener, ends = listener or self._kafka.plain, self._kafka.end_offsets(self._topic(layout))
        starts = {partition: int(end * (1 - share)) for partition, end in ends.items()}
        options = {
            "scan.startup.mode": "specific-offsets",
            "scan.startup.specific-offsets": ";".join(f"partition:{at},offset:{start}" for at, start in starts.items()),
            "properties.group.id": None,
            **self._security(listener),
        }
        source = ddl.kafka_source(listener, layout.name, layout.shape.columns + more_columns, options, bounded=True)
        return Prepared(source + statement, sum(ends.values()) - sum(starts.values()))

    def _fill_topic(self, source: Prepared, sink: Callable[[str], str], partitions: int) -> Prepared:
        def offsets() -> int:
            return sum(self._kafka.end_offsets(topic).values())

        if not self._kafka.partitions(topic := f"out_{partitions}"):
            self._kafka.create(topic, partitions)
        before = offsets()
        # Transactions' markers take offsets too.
        return Prepared(source.script + sink(topic) + ddl.COPY, source.rows, lambda: offsets() - before >= source.rows)

    def _write(
        self,
        share: float,
        partitions: int = shapes.PARTITIONS,
        listener: Listener | None = None,
        options: ddl.Options | None = None,
        key: str = "id",
    ) -> Prepared:
        listener, rows = listener or self._kafka.plain, self._rows(share, 2_000_000)
        columns = KEYED_PAIR if options is UPSERTS else PAIR
        sink = partial(
            ddl.kafka_sink, listener, columns=columns, options={**self._security(listener), **(options or {})}
        )
        return self._fill_topic(Prepared(generated(rows, key), rows), sink, partitions)

    def _copy_megabytes(self, share: float) -> Prepared:
        sink = partial(ddl.kafka_sink, self._kafka, columns=topics.MEGABYTE_ROWS.columns)
        return self._fill_topic(self._read(share, topics.MEGABYTES, statement=""), sink, shapes.PARTITIONS)

    def _to_clickhouse(self, share: float) -> Prepared:
        rows, clickhouse = self._rows(share, 10_000_000), self._clickhouse
        clickhouse.sql("DROP TABLE IF EXISTS linked SYNC")
        clickhouse.create("linked", "id Int64, name String", settings="non_replicated_deduplication_window = 1000")
        sink = ddl.clickhouse_sink(self._far_clickhouse, "linked", PAIR)
        return Prepared(generated(rows) + sink + ddl.COPY, rows, lambda: clickhouse.count("linked") == rows)

    def _far_table(self, name: str, target: str, columns: str) -> str:
        return ddl.table(name, columns, self._postgres.options(target, self._far_postgres.address))

    def _to_postgres(self, key: str | None, share: float) -> Prepared:
        rows = self._rows(share, 1_000_000)
        self._postgres.sql("DROP TABLE IF EXISTS linked")
        self._postgres.create("linked", f"id bigint {'PRIMARY KEY' if key else ''}, name text")
        script = generated(rows, key or "id") + self._far_table("sink", "linked", KEYED_PAIR if key else PAIR)
        kept = rows // 100 + 1 if key == HOT_KEY else rows
        return Prepared(script + ddl.COPY, rows, lambda: self._postgres.count("linked") == kept)

    def _customers(self, rows: int) -> str:
        name = f"customers_{rows}"
        self._postgres.sql(f"""CREATE TABLE IF NOT EXISTS {name} AS
            SELECT n::bigint AS id, md5(n::text) AS name FROM generate_series(1, {rows}) n;
            CREATE UNIQUE INDEX IF NOT EXISTS {name}_id ON {name} (id); ANALYZE {name}""")
        return name

    def _scan(self, share: float) -> Prepared:
        rows = self._rows(share, 1_000_000)
        return Prepared(self._far_table("src", self._customers(rows), PAIR) + discard(), rows)

    def _look_up(self, share: float) -> Prepared:
        join = "SELECT s.pid, d.name FROM src s JOIN dim FOR SYSTEM_TIME AS OF s.pt d ON s.id = d.id"
        table = self._far_table("dim", self._customers(self._rows(1, 1_000_000)), PAIR)
        columns = ", id AS CAST(Int_32 AS BIGINT), pt AS PROCTIME()"
        return self._read(share, more_columns=columns, statement=table + discard(join))


def measure_link_shapes(clickhouse: ClickHouse, postgres: Postgres, scale: float, seed: int) -> Table:
    table = Table(*UNITS)
    with contextlib.ExitStack() as stack:
        links = Links(stack, clickhouse, postgres, scale, seed)
        for name, job in links.jobs().items():
            table.measure(f"link_shapes: {name}", "millrace", partial(links.costs, job))
        table.measure("link_shapes: idle on 1,000 partitions", "millrace", links.idle)
    return table
