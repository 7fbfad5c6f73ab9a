"""What large scripts cost through each interface, at two sizes: ten times the script should cost ten times at most."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench.engines import Engine, cost_of
from bench.interfaces import INTERFACES
from bench.report import Figures, Table
from lab import ddl

HOLE = {"connector": "blackhole"}
DOCUMENT = """'{"user":{"name":"u' || CAST(id AS STRING) || '","city":"Leeds"},"tags":["a","b"],"amount":12.5}'"""


@dataclass(frozen=True)
class ScriptShape:
    script: Callable[[int], str]
    size: int  # The larger one.


def source(rows: int, name: str = "src", computed: str = "") -> str:
    ids = {"fields.id.kind": "sequence", "fields.id.start": 1, "fields.id.end": rows}
    return ddl.table(name, "id BIGINT" + computed, {"connector": "datagen", "rows-per-second": 2**31 - 1, **ids})


def discard(query: str) -> str:
    return f"CREATE TABLE sink WITH ('connector' = 'blackhole') AS {query};\n"


def statement_set(queries: list[str], columns: str) -> str:
    sinks = "".join(ddl.table(f"sink{i}", columns, HOLE) for i in range(len(queries)))
    inserts = "".join(f"INSERT INTO sink{i} {query};\n" for i, query in enumerate(queries))
    return f"{sinks}EXECUTE STATEMENT SET BEGIN\n{inserts}END;\n"


def tables(count: int) -> str:
    return "".join(source(10, f"t{i}") for i in range(count)) + discard("SELECT * FROM t0")


def views(count: int) -> str:
    chain = "".join(f"CREATE VIEW v{i + 1} AS SELECT id + 1 AS id FROM v{i} WHERE id <> {-i};\n" for i in range(count))
    return source(10_000, "v0") + chain + discard(f"SELECT * FROM v{count}")


def inserts(count: int) -> str:
    queries = [f"SELECT id FROM src WHERE MOD(id, {count}) = {i}" for i in range(count)]
    return source(100_000) + statement_set(queries, "id BIGINT")


def sources(count: int) -> str:
    declared = "".join(source(1000, f"t{i}") for i in range(count))
    return declared + statement_set([f"SELECT id FROM t{i}" for i in range(count)], "id BIGINT")


def computed_columns(count: int) -> str:
    return source(2000) + discard(f"SELECT {', '.join(f'id + {i} AS c{i}' for i in range(count))} FROM src")


def long_case(count: int) -> str:
    branches = " ".join(f"WHEN MOD(id, {count}) = {i} THEN 'name {i}'" for i in range(count))
    return source(20_000) + discard(f"SELECT CASE {branches} END AS name FROM src")


def long_sum(count: int) -> str:
    return source(20_000) + discard(f"SELECT {' + '.join(f'id * {i}' for i in range(count))} AS total FROM src")


def values(count: int) -> str:
    rows = ", ".join(f"({i}, 'name {i}', {i}.5)" for i in range(count))
    return ddl.table("sink", "id INT, name STRING, price DOUBLE", HOLE) + f"INSERT INTO sink VALUES {rows};\n"


def shared_view(count: int) -> str:
    view = (
        f"CREATE VIEW v AS SELECT id, JSON_VALUE({DOCUMENT}, '$.user.name') AS name FROM src WHERE MOD(id, 10) > 0;\n"
    )
    queries = [f"SELECT id, name FROM v WHERE name LIKE '%{i}'" for i in range(count)]
    return source(100_000) + view + statement_set(queries, "id BIGINT, name STRING")


def repeated_call(count: int) -> str:
    view = f"CREATE VIEW v AS SELECT REGEXP_EXTRACT({DOCUMENT}, 'name\":\"(\\w+)', 1) AS name FROM src;\n"
    uses = ", ".join(f"SUBSTRING(name, {i + 1}) AS c{i}" for i in range(count))
    return source(100_000) + view + discard(f"SELECT {uses} FROM v WHERE name <> ''")


def json_members(count: int) -> str:
    members = ",".join(f'"key{i}":"value {i}"' for i in range(count))
    text = f""", body AS '{{{members},"id":' || CAST(id AS STRING) || '}}'"""
    calls = ", ".join(f"JSON_VALUE(body, '$.key{i}') AS c{i}" for i in range(count))
    return source(20_000, computed=text) + discard(f"SELECT {calls} FROM src")


def json_branches(count: int) -> str:
    text = f""", body AS '{{"key' || CAST(MOD(id, {count}) AS STRING) || '":1}}'"""
    branches = " ".join(f"WHEN {i} THEN JSON_VALUE(body, '$.key{i}')" for i in range(count))
    return source(100_000, computed=text) + discard(f"SELECT CASE MOD(id, {count}) {branches} END AS found FROM src")


def json_conditions(count: int) -> str:
    members = ",".join(f'"key{i}":"value {i}"' for i in range(count))
    # A random value keeps the text a column, as when it is read from Kafka.
    rows = f"""(SELECT id, '{{{members},"id":' || CAST(RAND_INTEGER(9) AS STRING) || '}}' AS body FROM src)"""
    calls = ", ".join(f"IF(MOD(id, {count}) <> {i}, JSON_VALUE(body, '$.key{i}'), '') AS c{i}" for i in range(count))
    return source(20_000) + discard(f"SELECT {calls} FROM {rows}")


def row_fields(count: int) -> str:
    fields = ", ".join(f"f{i} INT" for i in range(count))
    table = ddl.table("src", f"r ROW<{fields}>", {"connector": "datagen", "number-of-rows": 10})
    return table + discard(f"SELECT {', '.join(f'r.f{i}' for i in range(count))} FROM src")


def long_literal(lines: int) -> str:
    return discard("SELECT '" + "it''s; a line\n" * lines + "' AS body")


def large_values(count: int) -> str:
    return source(count) + discard("SELECT REPEAT(CAST(MOD(id, 10) AS STRING), 1000000) AS filler FROM src")


SCRIPT_SHAPES = {
    "2,000 tables": ScriptShape(tables, 2000),
    "250 views on each other": ScriptShape(views, 250),
    "500 inserts from one table": ScriptShape(inserts, 500),
    "200 inserts from 200 tables": ScriptShape(sources, 200),
    "5,000 computed columns": ScriptShape(computed_columns, 5000),
    "a CASE of 2,000 branches": ScriptShape(long_case, 2000),
    "a sum of 2,000 terms": ScriptShape(long_sum, 2000),
    "20,000 rows of VALUES": ScriptShape(values, 20_000),
    "50 inserts from a view with JSON_VALUE": ScriptShape(shared_view, 50),
    "10 uses of one REGEXP_EXTRACT": ScriptShape(repeated_call, 10),
    "50 JSON_VALUEs of one text": ScriptShape(json_members, 50),
    "a CASE of 30 JSON_VALUEs": ScriptShape(json_branches, 30),
    "30 JSON_VALUEs under overlapping IFs": ScriptShape(json_conditions, 30),
    "5,000 fields of one ROW": ScriptShape(row_fields, 5000),
    "a literal of 50,000 lines": ScriptShape(long_literal, 50_000),
    "700 computed values of 1 MB": ScriptShape(large_values, 700),
}


def measure_script_shapes(scale: float) -> Table:
    def costs(engine: Engine, shape: ScriptShape) -> Figures:
        sizes = [max(int(shape.size * min(scale, 1) * share), 1) for share in (0.1, 1)]
        few, many = (cost_of(engine, shape.script(size), size) for size in sizes)
        return [1000 * few.cpu_seconds, 1000 * many.cpu_seconds, many.peak_mib]

    table = Table("CPU ms, a tenth", "CPU ms, all", "peak MiB")
    for title, shape in SCRIPT_SHAPES.items():
        for name, engine in INTERFACES.items():
            table.measure(f"script_shapes: {title}", name, partial(costs, engine, shape))
    return table
