"""Values on their way from Kafka's JSON into each ClickHouse type."""

import pytest

from lab import ddl

# SQL type, JSON value, ClickHouse type, and the stored value as toString() shows it.
COMMON = [
    ("BOOLEAN", "true", "UInt8", "1"),
    ("TINYINT", "-128", "Int8", "-128"),
    ("SMALLINT", "32767", "Int16", "32767"),
    ("INT", "-2147483648", "Int32", "-2147483648"),
    ("BIGINT", "9007199254740993", "Nullable(Int64)", "9007199254740993"),
    ("BIGINT", "255", "UInt8", "255"),
    ("TINYINT", "-1", "Int64", "-1"),
    ("DECIMAL(20, 0)", "18446744073709551615", "UInt64", "18446744073709551615"),
    ("STRING", '" 42"', "UInt16", "42"),
    ("DOUBLE", "3e2", "Int16", "300"),
    ("FLOAT", "0.1234", "Float32", "0.1234"),
    ("DOUBLE", "95.1", "Float64", "95.1"),
    ("DECIMAL(9, 2)", "0.1", "Float64", "0.1"),
    ("INT", "7", "Float32", "7"),
    ("DECIMAL(9, 2)", '"0.451"', "Decimal32(2)", "0.45"),
    ("DECIMAL(9, 3)", "-1.005", "Decimal64(2)", "-1.01"),
    ("DECIMAL(30, 18)", "8421.123456789012345678", "Decimal(30, 18)", "8421.123456789012345678"),
    ("CHAR", '"abc"', "String", "abc"),
    ("VARCHAR(10)", '"' + "né" * 200 + '"', "String", "né" * 200),
    ("INT", "-5", "String", "-5"),
    ("VARBINARY", '"YWJj"', "FixedString(3)", "abc"),
    ("STRING", "null", "Nullable(String)", None),
    ("STRING", "null", "Nullable(Enum8('a' = 1))", None),
    ("STRING", "null", "Nullable(UUID)", None),
    ("STRING", '"it\'s"', r"Enum16('a' = 1, 'it\'s' = -300)", "it's"),
    ("INT", "2", "Enum8('a' = 1, 'b' = 2)", "b"),
    ("STRING", '"00112233-4455-6677-8899-aabbccddeeff"', "UUID", "00112233-4455-6677-8899-aabbccddeeff"),
    ("DATE", '"2021-05-29"', "Date", "2021-05-29"),
    ("STRING", '"2021-05-29"', "Date", "2021-05-29"),
    ("TIMESTAMP", '"2021-05-21 10:05:10.9"', "DateTime", "2021-05-21 10:05:10"),
    ("BIGINT", "86400", "DateTime", "1970-01-02 00:00:00"),
    ("TIME", '"08:09:01"', "DateTime", "1970-01-02 08:09:01"),
    ("STRING", '"x"', "LowCardinality(String)", "x"),
    ("STRING", '"x"', "LowCardinality(Nullable(String))", "x"),
    ("STRING", "null", "LowCardinality(Nullable(String))", None),
    ("ARRAY<STRING>", '["a", "b", "a"]', "Array(LowCardinality(String))", "['a','b','a']"),
    ("ARRAY<STRING>", "null", "Array(LowCardinality(String))", "[]"),
    ("ARRAY<INT>", "[5, null, 6]", "Array(Nullable(Int32))", "[5,NULL,6]"),
    ("ARRAY<ARRAY<INT>>", "[[1], null, [2, 3]]", "Array(Array(UInt8))", "[[1],[],[2,3]]"),
    ("ROW<a INT, b STRING>", '{"a": 1, "b": "x"}', "Tuple(Int8, String)", "(1,'x')"),
]
CURRENT = [
    ("BOOLEAN", "true", "Bool", "true"),
    ("BIGINT", "-2", "Int128", "-2"),
    ("DECIMAL(38, 0)", "9" * 38, "UInt128", "9" * 38),
    ("STRING", f'"{-(2**255)}"', "Int256", str(-(2**255))),
    ("STRING", f'"{2**256 - 1}"', "UInt256", str(2**256 - 1)),
    ("DECIMAL(38, 0)", "730000000000000000000019", "Decimal(38, 0)", "730000000000000000000019"),
    ("DECIMAL(9, 2)", '"6.1"', "Decimal(18, 4)", "6.1"),
    ("DECIMAL(38, 2)", "-" + "9" * 36 + ".25", "Decimal(76, 30)", "-" + "9" * 36 + ".25"),
    ("DATE", '"1958-04-17"', "Date32", "1958-04-17"),
    ("DATE", '"2149-06-07"', "Date32", "2149-06-07"),
    ("DATE", '"2149-06-06"', "Date", "2149-06-06"),
    ("TIMESTAMP(9)", '"1969-12-31 23:59:59.123456789"', "DateTime64(6)", "1969-12-31 23:59:59.123456"),
    ("TIMESTAMP_LTZ(3)", '"2031-03-09 14:00:00.5Z"', "DateTime64(9, 'Asia/Tokyo')", "2031-03-09 23:00:00.500000000"),
    ("BIGINT", "1500", "DateTime64(3)", "1970-01-01 00:00:01.500"),
    ("TIME", '"08:09:01"', "Time", "08:09:01"),
    ("TIME", '"08:09:01"', "Time64(3)", "08:09:01.000"),
    ("STRING", '"10.0.0.255"', "IPv4", "10.0.0.255"),
    ("STRING", '"2001:db8::1"', "IPv6", "2001:db8::1"),
    ("MAP<STRING, INT>", '{"p": null}', "Map(LowCardinality(String), Nullable(Int32))", "{'p':NULL}"),
    ("MAP<STRING, INT>", "{}", "Map(LowCardinality(String), Int32)", "{}"),
    ("MAP<STRING, STRING>", '{"a": "", "": null}', "Map(String, LowCardinality(Nullable(String)))", "{'a':'','':NULL}"),
    ("ROW<a STRING>", '{"a": "x"}', "Nullable(Tuple(a LowCardinality(String)))", "('x')"),
    ("ROW<a STRING>", "null", "Nullable(Tuple(a LowCardinality(String)))", None),
    ("MAP<STRING, INT>", '{"k": 1}', "Array(Tuple(String, Int8))", "[('k',1)]"),
    ("MAP<STRING, INT>", "null", "Map(String, Nullable(Int32))", "{}"),
    ("ROW<a INT, `b c` STRING>", '{"a": 1, "b c": "x"}', "Tuple(`b c` String, a Int8)", "('x',1)"),
    ("ROW<x DOUBLE, y DOUBLE>", '{"x": 1, "y": 2}', "Point", "(1,2)"),
    ("ARRAY<ROW<x DOUBLE, y DOUBLE>>", '[{"x": 1, "y": 2}]', "MultiPoint", "[(1,2)]"),
    ("INT", "4", "SimpleAggregateFunction(sum, Int64)", "4"),
    ("STRING", r'"{\"a\": {\"b\": 1}}"', "JSON", '{"a":{"b":1}}'),
    ("STRING", "null", "Nullable(JSON)", None),
    ("ROW<a BOOLEAN, b ARRAY<STRING>>", '{"a": true, "b": ["x"]}', "JSON", '{"a":true,"b":["x"]}'),
    ("MAP<STRING, DOUBLE>", '{"k": 1.5}', "JSON", '{"k":1.5}'),
]


@pytest.fixture
def copy(millrace, kafka, topic, table):
    """Runs records through a job to its end."""

    def copy(server, columns, records, *args, statement=ddl.COPY, **expectations):
        kafka.send(topic, records)
        tables = ddl.kafka_source(kafka, topic, columns, bounded=True) + ddl.clickhouse_sink(server, table, columns)
        return millrace.run(tables + statement, *args, **expectations)

    return copy


@pytest.mark.parametrize(("server", "cases"), [("clickhouse", COMMON + CURRENT), ("debian_clickhouse", COMMON)])
def test_every_type_arrives(request, copy, table, server, cases):
    server = request.getfixturevalue(server)
    sql_types, values, stored_types, expected = zip(*cases, strict=True)

    def each(pattern, items):
        return ", ".join(pattern.format(f"c{index}", item) for index, item in enumerate(items))

    server.create(table, each("{} {}", stored_types), "MergeTree ORDER BY tuple()")
    rows = 5000  # Several batches.
    copy(server, each("{} {}", sql_types), ["{" + each('"{}": {}', values) + "}"] * rows)
    assert server.count(table) == rows
    assert server.rows(f"SELECT {each('toString({})', cases)} FROM (SELECT DISTINCT * FROM {table})") == [expected]


@pytest.mark.parametrize(
    ("sql_type", "good", "bad", "stored_type", "reason"),
    [
        ("INT", "4", "-7", "UInt32", "-7 does not fit ClickHouse UInt32"),
        ("INT", "4", "null", "Int32", "NULL does not fit ClickHouse Int32"),
        ("DATE", '"2149-06-06"', '"1958-04-17"', "Date", "1958-04-17 does not fit ClickHouse Date"),
        ("DATE", '"2149-06-06"', '"2149-06-07"', "Date", "2149-06-07 does not fit ClickHouse Date"),
        ("DECIMAL(20, 0)", str(2**64 - 1), str(2**64), "UInt64", f"{2**64} does not fit ClickHouse UInt64"),
        ("ARRAY<INT>", "[1]", "[1, 300]", "Array(UInt8)", "300 does not fit ClickHouse UInt8"),
        ("STRING", '"{}"', '"{"', "JSON", "'{' does not fit ClickHouse JSON: it is not a valid JSON object"),
    ],
)
def test_a_value_that_does_not_fit_stops_the_job_at_its_record(
    copy, clickhouse, topic, table, sql_type, good, bad, stored_type, reason
):
    clickhouse.create(table, f"id Int32, v {stored_type}")
    records = [f'{{"id": {number}, "v": {value}}}' for number, value in enumerate([good, bad, good])]
    run = copy(clickhouse, f"id INT, v {sql_type}", records, status=1)
    assert f"topic {topic}, partition 0, offset 1: column v: {reason}" in run.stderr
    assert clickhouse.column(f"SELECT id FROM {table}") == [0]


@pytest.mark.parametrize("process_zone", ["UTC", "America/Denver"])
def test_wall_clocks_are_read_in_the_jobs_zone(copy, clickhouse, table, process_zone):
    clickhouse.create(table, "id Int32, wall DateTime('Asia/Shanghai'), inst DateTime('UTC'), other DateTime('UTC')")
    record = {"id": 1, "wall": "2031-03-09 14:00:00", "inst": "2031-03-09 14:00:00Z", "other": "2031-03-09 14:00:00"}
    columns = "id INT, wall TIMESTAMP(0), inst TIMESTAMP_LTZ(0), other TIMESTAMP(0)"
    copy(clickhouse, columns, [record], "-D", "table.local-time-zone=Asia/Shanghai", env={"TZ": process_zone})
    stored = clickhouse.rows(f"SELECT toUInt32(wall), toUInt32(inst), toUInt32(other) FROM {table}")
    assert stored == [(1930802400, 1930831200, 1930802400)]


def test_null_stays_null_and_other_columns_get_their_defaults(copy, clickhouse, table):
    columns = "id Int32, cap Nullable(Int32) DEFAULT 25, zone String DEFAULT 'north', twice Int64 MATERIALIZED id * 2"
    clickhouse.create(table, columns)
    copy(clickhouse, "id INT, cap INT", [{"id": 3, "cap": None}])
    assert clickhouse.rows(f"SELECT id, cap, zone, twice FROM {table}") == [(3, None, "north", 6)]


def test_columns_left_out_of_the_insert(copy, clickhouse, table):
    clickhouse.create(table, "id Int32, cap Nullable(Int32) DEFAULT 25, zone String DEFAULT 'north'")
    statement = "INSERT INTO sink (id) SELECT id FROM src;"
    copy(clickhouse, "id INT, cap INT, zone STRING", [{"id": 3, "cap": 1, "zone": "south"}], statement=statement)
    assert clickhouse.rows(f"SELECT * FROM {table}") == [(3, None, "north")]


def test_an_array_of_rows_fills_a_nested_column(copy, clickhouse, table):
    clickhouse.create(table, "id Int32, n Nested(a Int8, b String)")
    records = [{"id": 1, "n": [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]}, {"id": 2}]
    copy(clickhouse, "id INT, n ARRAY<ROW<a INT, b STRING>>", records)
    assert clickhouse.rows(f"SELECT n.a, n.b FROM {table} ORDER BY id") == [([1, 2], ["x", "y"]), ([], [])]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("id ARRAY<INT>", "column 'id' is ARRAY<INT> in the job but Int32 in ClickHouse table"),
        ("id INT, Price INT", "has no column 'Price'; did you mean 'price'?"),
        ("id INT, twice INT", "leave it out of the INSERT"),
    ],
)
def test_a_column_without_a_place_is_refused_at_the_start(copy, clickhouse, table, columns, message):
    clickhouse.create(table, "id Int32, price Int32, twice Int64 MATERIALIZED id * 2")
    assert message in copy(clickhouse, columns, [], status=1).stderr
