"""Races Millrace against Flink on the same jobs, data and servers, and checks what each delivered."""

import argparse
import os
import sys
from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from statistics import median

from bench import latency, server_jobs, state_sizes
from bench.data_shapes import measure_data_shapes
from bench.engines import ENGINES, Engine, cost_of
from bench.formats import print_format_costs
from bench.functions import print_function_costs
from bench.interface_shapes import measure_interface_shapes
from bench.jobs import JOBS, VALUES_TO_PRINT, Track
from bench.library_jobs import LIBRARY_JOBS, library_runs
from bench.link_shapes import measure_link_shapes
from bench.measure import Cost, steady
from bench.nexmark.queries import QUERIES
from bench.nexmark.race import race_nexmark
from bench.parquet import print_parquet_costs
from bench.postgres_jobs import POSTGRES_JOBS, SERVER_SETTINGS, PostgresTrack
from bench.report import Figures, Table
from bench.script_shapes import measure_script_shapes
from bench.stateful_jobs import STATEFUL_JOBS, StatefulTrack
from bench.stateful_shapes import measure_stateful_shapes
from bench.topics import Topics
from bench.worker_jobs import WORKER_JOBS, WorkerRace
from lab.clickhouse import ClickHouse
from lab.kafka import Kafka
from lab.postgres import Postgres
from lab.process import exit_on_signals

KAFKA_TABLE = "kafka-table"
ALL_ENGINES = [*ENGINES, KAFKA_TABLE]
# memory is last: its topic pushes the others out of the page cache.
ALL_JOBS = [
    *JOBS,
    *POSTGRES_JOBS,
    *STATEFUL_JOBS,
    "nexmark",
    "key_counts",
    "many_keys",
    "stateful_shapes",
    *LIBRARY_JOBS,
    *WORKER_JOBS,
    "functions",
    "formats",
    "data_shapes",
    "interface_shapes",
    "script_shapes",
    "parquet",
    "one_row",
    "latency",
    "link_shapes",
    "idle",
    "server",
    "memory",
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(ALL_JOBS)}; by default, all")
    parser.add_argument("--engines", default=",".join(ALL_ENGINES), help="joined by commas; by default, %(default)s")
    parser.add_argument("--compression", default="none", choices=["none", "lz4", "zstd", "gzip", "snappy"])
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rows")
    parser.add_argument("--seed", type=int, default=1, help="chooses the rows")
    parser.add_argument("--queries", default=",".join(QUERIES), help="of nexmark, joined by commas; by default, all")
    args = parser.parse_args()
    args.queries = args.queries.split(",")
    args.jobs, args.engines = args.jobs or ALL_JOBS, args.engines.split(",")
    for kind, names, known in [
        ("job", args.jobs, ALL_JOBS),
        ("engine", args.engines, ALL_ENGINES),
        ("query", args.queries, list(QUERIES)),
    ]:
        if unknown := [name for name in names if name not in known]:
            parser.error(f"there is no {kind} '{unknown[0]}': choose from {', '.join(known)}")
    if not args.scale > 0:
        parser.error("--scale must be above 0")
    return args


class Race:
    def __init__(self, track: Track, postgres_track: PostgresTrack, engines: list[str], scale: float) -> None:
        self._track, self._postgres_track, self._scale = track, postgres_track, scale
        self._with_kafka_table = KAFKA_TABLE in engines
        self._engines = {name: engine for name, engine in ENGINES.items() if name in engines}
        self._speed = Table("rows per CPU-second", "rows per second", "peak MiB")
        self._one_row = Table("ms", "peak MiB")
        self._idle = Table("% of a core")
        self._workers = WorkerRace(track, scale)
        self.tables = [self._speed, self._workers.table, self._one_row, self._idle]

    def run(self, job: str) -> None:
        if job in WORKER_JOBS:
            self._workers.run(job)
            return
        for name, engine in self._engines.items():
            if job in JOBS or job in POSTGRES_JOBS:
                self._speed.measure(job, name, partial(self._rates, engine, job))
            elif job == "one_row":
                self._one_row.measure("one_row: VALUES to print", name, partial(self._start_up, engine, False))
                self._one_row.measure("one_row: Kafka to ClickHouse", name, partial(self._start_up, engine, True))
            elif job == "idle":
                self._idle.measure(job, name, partial(self._idle_percent, engine))
            elif name == "millrace":
                self._speed.measure("memory: json_clickhouse × 10", name, partial(self._long_run, engine))
        if job == "json_discard" and self._with_kafka_table:
            self._speed.measure(job, KAFKA_TABLE, lambda: astuple(steady(self._track.run_kafka_table, self._rows(job))))

    def run_library(self, job: str, clickhouse: ClickHouse) -> None:
        def rates(run: Callable[[int], Cost]) -> Figures:
            return astuple(steady(run, int(LIBRARY_JOBS[job] * self._scale)))

        for name, run in library_runs(clickhouse, job).items():
            self._speed.measure(job, name, partial(rates, run))

    def _rows(self, job: str) -> int:
        return int((JOBS[job].rows if job in JOBS else POSTGRES_JOBS[job]) * self._scale)

    def _rates(self, engine: Engine, job: str) -> Figures:
        run = (
            partial(self._track.run, engine, JOBS[job])
            if job in JOBS
            else partial(self._postgres_track.run, engine, job)
        )
        return astuple(steady(run, self._rows(job)))

    def _long_run(self, engine: Engine) -> Figures:
        return [
            None,
            None,
            self._track.run(engine, JOBS["json_clickhouse"], 10 * self._rows("json_clickhouse")).peak_mib,
        ]

    def _start_up(self, engine: Engine, from_kafka: bool) -> Figures:
        costs = [
            self._track.run(engine, JOBS["json_clickhouse"], 1) if from_kafka else cost_of(engine, VALUES_TO_PRINT, 1)
            for _ in range(5)
        ]
        return [1000 * median(cost.wall_seconds for cost in costs), max(cost.peak_mib or 0 for cost in costs)]

    def _idle_percent(self, engine: Engine) -> Figures:
        return [100 * self._track.idle_cores(engine)]


def main() -> None:
    args = parse_arguments()
    exit_on_signals()
    with Kafka(quick_start=False) as kafka, ClickHouse() as clickhouse, Postgres(settings=SERVER_SETTINGS) as postgres:
        topics = Topics(kafka, args.seed, args.compression)
        race = Race(Track(kafka, clickhouse, topics), PostgresTrack(kafka, postgres, topics), args.engines, args.scale)
        stateful = StatefulTrack(kafka, clickhouse, postgres, args.seed)
        race.tables.append(stateful.table)
        for job in filter(args.jobs.__contains__, ALL_JOBS):
            if job in STATEFUL_JOBS:
                stateful.race(job, args.engines, args.scale)
            elif job == "nexmark":
                race.tables.append(
                    race_nexmark(clickhouse, postgres, args.queries, args.engines, args.scale, args.seed)
                )
            elif job == "key_counts":
                race.tables.append(state_sizes.measure_key_counts(args.scale))
            elif job == "many_keys":
                race.tables.append(state_sizes.measure_many_keys(args.scale))
            elif job == "stateful_shapes":
                race.tables.append(measure_stateful_shapes(args.scale))
            elif job in LIBRARY_JOBS:
                race.run_library(job, clickhouse)
            elif job == "functions":
                print_function_costs(args.seed, args.scale)
            elif job == "formats":
                print_format_costs(args.scale)
            elif job == "data_shapes":
                race.tables.append(measure_data_shapes(kafka, clickhouse, postgres, args.scale))
            elif job == "interface_shapes":
                race.tables += measure_interface_shapes(args.scale)
            elif job == "script_shapes":
                race.tables.append(measure_script_shapes(args.scale))
            elif job == "server":
                race.tables.append(table := Table(*server_jobs.UNITS))
                table.measure(job, "millrace", partial(server_jobs.measure_server, kafka, clickhouse, args.scale))
            elif job == "latency":
                race.tables.append(table := Table(*latency.UNITS))
                table.measure(job, "millrace", partial(latency.measure_latency, kafka, clickhouse, args.scale))
            elif job == "link_shapes":
                race.tables.append(measure_link_shapes(clickhouse, postgres, args.scale, args.seed))
            elif job == "parquet":
                print_parquet_costs(args.scale)
            else:
                race.run(job)
    print(f"\n{len(os.sched_getaffinity(0))} cores, scale {args.scale:g}, topic compression {args.compression}")
    for table in race.tables:
        table.print()
    if failures := [failure for table in race.tables for failure in table.failures]:
        sys.exit(f"error: no figures for {'; '.join(failures)}")


if __name__ == "__main__":
    main()
