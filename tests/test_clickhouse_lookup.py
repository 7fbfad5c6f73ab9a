"""ClickHouse as the right side of a lookup join."""

import pytest

from lab import ddl
from lab.handler import Reply
from lab.proxy import FaultProxy

UUID = "00112233-4455-6677-8899-aabbccddeeff"


@pytest.fixture(params=["clickhouse", "debian_clickhouse"])
def server(request):
    return request.getfixturevalue(request.param)


def is_lookup(request):
    return request.body.endswith(b"FORMAT Native")


@pytest.fixture
def join(millrace, table):
    """Looks up the JSON `lines` by all of their columns, and gives each one's `i` with the table's `v`."""

    def join(server, keys, lines, *args, options=None, **expectations):
        path = millrace.write("".join(f"{line}\n" for line in lines), "keys.json")
        columns = ", ".join(f"{name} {kind}" for name, kind in keys.items())
        file = {"connector": "filesystem", "path": path, "format": "json"}
        script = ddl.table("src", f"i INT, {columns}, now AS PROCTIME()", file)
        script += ddl.clickhouse_sink(server, table, f"{columns}, v INT", options, name="dim")
        condition = " AND ".join(f"src.{name} = dim.{name}" for name in keys)
        script += f"SELECT i, v FROM src LEFT JOIN dim FOR SYSTEM_TIME AS OF now ON {condition};"
        return millrace.run(script, *args, **expectations)

    return join


# ClickHouse type, its value, SQL type, that value in JSON, and one that the column cannot hold.
COMMON = [
    ("UInt8", "255", "INT", "255", "-1"),
    ("UInt64", str(2**64 - 1), "DECIMAL(20, 0)", str(2**64 - 1), str(2**64)),
    ("Int32", "7", "STRING", '"7"', '"07"'),
    ("Decimal(9, 2)", "1.25", "DECIMAL(12, 3)", "1.25", "1.251"),
    ("Nullable(String)", r"'a\') --\\\0é'", "STRING", r'''"a') --\\\u0000é"''', "null"),
    ("LowCardinality(String)", "'x'", "STRING", '"x"', '"x "'),
    ("String", r"'\xFF'", "BYTES", '"/w=="', '"/g=="'),
    ("FixedString(3)", "'ab'", "STRING", '"ab"', '"abcd"'),
    ("Enum8('a' = 1)", "'a'", "STRING", '"a"', '"b"'),
    ("UUID", f"'{UUID}'", "STRING", f'"{UUID}"', '"none"'),
    ("Date", "'2021-05-29'", "DATE", '"2021-05-29"', '"1900-01-01"'),
    ("DateTime", "1636266600", "TIMESTAMP(3)", '"2021-11-07 01:30:00"', '"2021-11-07 01:30:00.5"'),
]
CURRENT = [
    ("Bool", "true", "BOOLEAN", "true", "false"),
    ("UInt256", "5", "BIGINT", "5", "-5"),
    ("IPv4", "'10.0.0.1'", "STRING", '"10.0.0.1"', '"10.0"'),
    ("IPv6", "'::1'", "STRING", '"::1"', '"::g"'),
    ("Date32", "'1958-04-17'", "DATE", '"1958-04-17"', '"0001-01-01"'),
    ("DateTime64(3, 'Asia/Tokyo')", "'1960-01-01 09:00:00.5'", "TIMESTAMP_LTZ(6)", '"1960-01-01 00:00:00.5Z"', "null"),
]


@pytest.mark.parametrize("others", [{}, {"x": "DOUBLE"}], ids=["all compared", "one that is not"])
def test_a_key_of_every_type(join, server, table, others):
    cases = COMMON + (CURRENT if not server.user else [])
    stored = ", ".join(f"k{index} {case[0]}" for index, case in enumerate(cases))
    server.create(table, f"{stored}, x Float64, v Int32", "MergeTree ORDER BY k0")
    server.sql(f"INSERT INTO {table} VALUES ({', '.join(case[1] for case in cases)}, 0.5, 9)")

    def line(missing):
        values = ", ".join(f'"k{index}": {case[4 if index == missing else 3]}' for index, case in enumerate(cases))
        return f'{{"i": {missing}, {values}, "x": 0.5}}'

    keys = {f"k{index}": case[2] for index, case in enumerate(cases)} | others
    run = join(server, keys, map(line, range(-1, len(cases))), "-D", "table.local-time-zone=America/New_York")
    assert run.rows == [["-1", "9"], *([str(index), None] for index in range(len(cases)))]


@pytest.mark.parametrize(
    ("limit", "queries"),
    [("", range(1, 2)), ("max_query_size=5000", range(4, 7)), ("max_ast_elements=5000", range(2, 9))],
)
def test_a_batch_is_one_query_unless_that_is_too_long(join, server, table, limit, queries):
    server.create(table, "id Int32, s String, v Int32")
    server.sql(f"INSERT INTO {table} SELECT number % 1000 * 2, 'x', number FROM numbers(2000)")
    lines = [f'{{"i": {i}, "id": {i}, "s": "x"}}' for i in range(2000)]
    with FaultProxy(server.address) as proxy:
        rows = join(
            proxy, {"id": "INT", "s": "STRING"}, lines, options={"url": f"jdbc:ch://{proxy.address}?{limit}"}
        ).rows
    expected = [(i, v) for i in range(2000) for v in ([-1] if i % 2 else [i // 2, i // 2 + 1000])]
    assert sorted((int(i), int(v or -1)) for i, v in rows) == expected
    assert sum(map(is_lookup, proxy.requests)) in queries


def test_a_cut_answer_is_asked_for_again(join, clickhouse, proxy, table):
    clickhouse.create(table, "id Int32, v Int32")
    clickhouse.sql(f"INSERT INTO {table} SELECT 1, number FROM numbers(20000)")
    proxy.refuse(when=is_lookup)
    proxy.intercept(lambda request: Reply(200, proxy.forward(request).body[:-1]), when=is_lookup)
    assert sorted(int(v) for _, v in join(proxy, {"id": "INT"}, ['{"id": 1}']).rows) == list(range(20000))


@pytest.mark.parametrize("options", [{}, {"lookup.cache": "FULL", "lookup.full-cache.periodic-reload.interval": "1h"}])
def test_a_lookup_that_always_takes_too_long_stops_the_job(join, clickhouse, proxy, table, options):
    clickhouse.create(table, "id Int32, v Int32")
    body = b"Code: 159. DB::Exception: Timeout exceeded: elapsed 1.2 seconds, maximum: 1."
    proxy.refuse(times=None, when=is_lookup, status=408, body=body)
    stderr = join(proxy, {"id": "INT"}, ['{"id": 1}'], options=options, status=1).stderr
    assert "4 times with no progress; raise max_execution_time" in stderr


def test_what_cannot_be_looked_up(join, clickhouse, table):
    clickhouse.create(table, "id Int32, x Float64, v Int64")
    clickhouse.sql(f"INSERT INTO {table} VALUES (1, 0.5, 5), (2, 0.25, 3000000000)")
    message = "the row with id = 2: column v: 3000000000 does not fit INT"
    assert message in join(clickhouse, {"id": "INT"}, ['{"id": 2}'], status=1).stderr
    assert "'lookup.cache' = 'FULL'" in join(clickhouse, {"x": "DOUBLE"}, ['{"x": 0.5}'], status=1).stderr


def test_a_full_cache_takes_any_key(join, server, table):
    server.create(table, "id Int32, x Float64, v Int64")
    server.sql(f"INSERT INTO {table} VALUES (1, 0.5, 5)")
    options = {"lookup.cache": "FULL", "lookup.full-cache.periodic-reload.interval": "1h"}
    assert join(server, {"x": "DOUBLE"}, ['{"i": 1, "x": 0.5}'], options=options).rows == [["1", "5"]]
