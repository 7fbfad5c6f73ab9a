"""What each type of column takes and refuses, through COPY and through an upsert."""

import pytest

from lab import ddl

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
AWKWARD = 'a\tb\nc d\\N "q" {x,y} é 😀 \\. NULL'

# The column, the job's type, its value, and an expression for what the table must hold.
STORED = [
    ("smallint", "BIGINT", "-32768", "-32768"),
    ("integer", "DECIMAL(5, 1)", "2.5", "3"),
    ("bigint", "DOUBLE", "1E15", "1000000000000000"),
    ("bigint", "BIGINT", "9223372036854775807", "9223372036854775807"),
    ("integer", "BOOLEAN", "TRUE", "1"),
    ("integer", "STRING", "'12'", "12"),
    ("numeric(5,2)", "DECIMAL(9, 3)", "999.994", "999.99"),
    ("numeric", "DECIMAL(38, 2)", "-" + "9" * 36 + ".99", "-" + "9" * 36 + ".99"),
    ("numeric(9,1)", "DOUBLE", "1.25E7", "12500000"),
    ("real", "DOUBLE", "0.1", "0.1"),
    ("double precision", "DOUBLE", "CAST('-Infinity' AS DOUBLE)", "'-Infinity'"),
    ("double precision", "DOUBLE", "1.7976931348623157E308", "1.7976931348623157E308"),
    ("boolean", "BOOLEAN", "FALSE", "false"),
    ("text", "STRING", ddl.literal(AWKWARD), ddl.literal(AWKWARD)),
    ("text", "STRING", r"U&'\000D'", "chr(13)"),
    ("text NOT NULL", "STRING", "''", "''"),
    ("text", "STRING", "NULL", "NULL"),
    ("text", "BOOLEAN", "TRUE", "'true'"),
    ("varchar(3)", "STRING", "'张三丰'", "'张三丰'"),
    ("char(3)", "STRING", "'a    '", "'a'"),
    ("bytea", "BYTES", "x'005c0aff'", r"'\x005c0aff'"),
    ("date", "DATE", "DATE '0000-02-29'", "'0001-02-29 BC'"),
    ("time", "TIME(3)", "TIME '23:59:58'", "'23:59:58'"),
    ("timestamp", "TIMESTAMP(6)", "TIMESTAMP '9999-12-31 23:59:59.999999'", "'9999-12-31 23:59:59.999999'"),
    ("timestamp(0)", "DATE", "DATE '2024-03-05'", "'2024-03-05'"),
    ("timestamp", "TIMESTAMP_LTZ(3)", "TIMESTAMP '2024-03-05 08:00:00'", "'2024-03-05 08:00'"),
    ("timestamptz", "TIMESTAMP(3)", "TIMESTAMP '2024-07-05 08:00:00.5'", "'2024-07-05 12:00:00.5Z'"),
    ("timestamptz", "TIMESTAMP_LTZ(3)", "TIMESTAMP '2024-01-05 08:00:00'", "'2024-01-05 13:00Z'"),
    ("timestamptz", "STRING", "'2024-07-05 08:00:00'", "'2024-07-05 12:00Z'"),
    ("timestamptz", "STRING", "'2024-07-05T08:00:00+08:00'", "'2024-07-05 00:00Z'"),
    ("timestamptz", "STRING", "'2020/07/01 12:00:00'", "'2020-07-01 16:00Z'"),
    ("timestamptz[]", "STRING", "'{2020-01-01 12:00,2020-07-01 12:00}'", "'{2020-01-01 17:00Z,2020-07-01 16:00Z}'"),
    ("tstzrange", "STRING", "'[2020-01-01,2020-07-01)'", "'[2020-01-01 05:00Z,2020-07-01 04:00Z)'"),
    ("date", "STRING", "'2020-01-02T00:00:00.0'", "'2020-01-02'"),
    ("time(0)", "TIME(3)", "TIME '23:59:59.900'", "'23:59:59'"),
    ("name", "STRING", ddl.literal("a" * 63), "repeat('a', 63)"),
    ("money", "DOUBLE", "1.5E10", "15000000000"),
    ("interval", "INTERVAL DAY TO SECOND(3)", "-INTERVAL '1 02:03:04.5' DAY TO SECOND", "'-1 day -02:03:04.5'"),
    ("interval", "INTERVAL YEAR TO MONTH", "INTERVAL '1-2' YEAR TO MONTH", "'14 months'"),
    ("uuid", "STRING", f"'{{{UUID.upper()}}}'", f"'{UUID}'"),
    ("uuid", "BYTES", f"x'{UUID.replace('-', '')}'", f"'{UUID}'"),
    ("json", "STRING", r"""'{"a": "\n", "b": 1e999}'""", r"""'{"a": "\n", "b": 1e999}'"""),
    ("jsonb", "STRING", "'[123456789012345678901234567890]'", "'[123456789012345678901234567890]'"),
    ("int[]", "ARRAY<INT>", "ARRAY[1, NULL]", "ARRAY[1, NULL]"),
    ("int[]", "ARRAY<ARRAY<INT>>", "ARRAY[ARRAY[1], ARRAY[2]]", "'{{1},{2}}'"),
    (
        "text[]",
        "ARRAY<STRING>",
        f"ARRAY[CAST({ddl.literal(AWKWARD)} AS STRING), '']",
        f"ARRAY[{ddl.literal(AWKWARD)}, '']",
    ),
    ('"char"[]', "STRING", r"""'{{ a , null},{"\"",\,}}'""", r"""'{{a,NULL},{"\"",","}}'"""),
    ("bytea[]", "ARRAY<BYTES>", "ARRAY[x'5c']", r"ARRAY['\x5c'::bytea]"),
    ("inet", "STRING", "'10.0.0.1'", "'10.0.0.1'"),
    ("mood", "STRING", "'glad'", "'glad'"),
    ("positive", "INT", "5", "5"),
]

REFUSED = [
    ("smallint", "INT", "32768", "32768 does not fit smallint"),
    ("bigint", "DOUBLE", "9.223372036854775808E18", "does not fit bigint"),
    ("integer", "DOUBLE", "1.5", "it has a fraction"),
    ("numeric(5,2)", "DECIMAL(9, 3)", "999.995", "999.995 does not fit numeric(5,2)"),
    ("real", "DOUBLE", "1E39", "does not fit real"),
    ("boolean", "INT", "2", "2 does not fit boolean"),
    ("varchar(3)", "STRING", "'abc '", "'abc ' does not fit character varying(3): it is too long"),
    ("text", "STRING", r"U&'a\0000'", "NUL character"),
    ("text NOT NULL", "STRING", "NULL", "the column is NOT NULL"),
    ("date", "TIMESTAMP(0)", "TIMESTAMP '2024-01-01 00:00:01'", "it has a time of day"),
    ("date", "STRING", "'2020/01/02 10:00:00'", "it has a time of day"),
    ("name", "STRING", ddl.literal("é" * 32), "it is too long"),
    ("name[]", "ARRAY<STRING>", f"ARRAY['{'a' * 64}']", "it is too long"),
    ('"char"', "STRING", "'abc'", "it is too long"),
    ("name[]", "STRING", f"'{{a,{'a' * 64}}}'", "it is too long"),
    ("date[]", "STRING", """'[0:1]={2020-01-01,"2020-01-02 10:00"}'""", "it has a time of day"),
    ("uuid", "STRING", f"'{UUID[:-1]}'", "does not fit uuid"),
    ("jsonb", "STRING", "'{\"a\":'", "it is not JSON"),
    ("smallint[]", "ARRAY<INT>", "ARRAY[1, 40000]", "[1, 40000] does not fit smallint[]"),
    ("mood", "STRING", "'cross'", "invalid input value for enum"),
    ("inet", "STRING", "'10.0.0.256'", "invalid input syntax for type inet"),
    ("int CHECK (v < 5)", "INT", "5", "violates check constraint"),
]

KEYS = pytest.mark.parametrize("key", ["", " PRIMARY KEY NOT ENFORCED"], ids=["append", "upsert"])


@pytest.fixture(autouse=True)
def own_types(postgres):
    if not postgres.rows("SELECT 1 FROM pg_type WHERE typname = 'mood'"):
        postgres.sql("CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN positive AS int CHECK (VALUE > 0)")


@KEYS
def test_values_are_stored(millrace, postgres, table, key):
    columns, types, values, expected = zip(*STORED, strict=True)
    postgres.create(table, "id int PRIMARY KEY, " + ", ".join(f"c{i} {column}" for i, column in enumerate(columns)))
    declared = f"id INT{key}, " + ", ".join(f"c{i} {type_}" for i, type_ in enumerate(types))
    select = ", ".join(f"CAST({value} AS {type_})" for value, type_ in zip(values, types, strict=True))
    zone = ddl.settings({"table.local-time-zone": "America/New_York"})
    millrace.run(zone + ddl.table("sink", declared, postgres.options(table)) + f"INSERT INTO sink SELECT 1, {select};")
    postgres.sql(f"INSERT INTO {table} VALUES (2, {', '.join(expected)})")
    written, wanted = postgres.rows(
        f"SELECT {', '.join(f'c{i}::text' for i in range(len(STORED)))} FROM {table} ORDER BY id"
    )
    assert list(zip(columns, written, strict=True)) == list(zip(columns, wanted, strict=True))


@KEYS
@pytest.mark.parametrize(("column", "type_", "value", "reason"), REFUSED)
def test_a_value_that_does_not_fit_is_a_row_error(millrace, postgres, table, key, column, type_, value, reason):
    postgres.create(table, f"id int PRIMARY KEY, v {column}")
    sink = ddl.table("sink", f"id INT{key}, v {type_}", postgres.options(table))
    run = millrace.run(f"{sink} INSERT INTO sink SELECT 1, CAST({value} AS {type_});", status=1)
    assert "column v: " in run.stderr
    assert reason in run.stderr
    assert postgres.count(table) == 0
