"""The sink's SQL for GaussDB(DWS) and openGauss, run on PostgreSQL behind a front that refuses what they lack."""

import pytest

from lab import ddl
from lab.kafka import Record

KEYED = "id INT PRIMARY KEY NOT ENFORCED, name STRING"
DOLPHIN = {"dolphin.sql_mode": "sql_mode_strict,ansi_quotes"}


@pytest.fixture(params=["dws", "opengauss"])
def front(request, gauss_front):
    front = gauss_front(pose=request.param, oracle_mode=True)
    yield front
    assert front.refusals == []


@pytest.fixture
def insert(millrace, front, table):
    def insert(columns, values, options=None, status=0):
        sink = ddl.table("sink", columns, front.options(table) | (options or {}))
        return millrace.run(f"{sink} INSERT INTO sink VALUES {values};", "--fresh", status=status)

    return insert


@pytest.mark.parametrize("mode", ["upsert", "copy", "insert"])
def test_appends(postgres, table, insert, mode):
    postgres.create(table, "id int, name varchar(32)")
    run = insert("id INT, name VARCHAR(32)", "(3, 'zhangsan'), (3, 'wangwu')", {"write.mode": mode})
    assert "exactly once" in run.stderr
    assert postgres.rows(f"TABLE {table}") == [(3, "zhangsan"), (3, "wangwu")]


def test_upserts_and_deletes_share_a_session(millrace, kafka, topic, postgres, table, front):
    postgres.create(table, "id int PRIMARY KEY, name varchar(8)")
    formats = {"format": None, "scan.startup.mode": None, "key.format": "json", "value.format": "json"}
    source = ddl.kafka_source(kafka, topic, KEYED, {"connector": "upsert-kafka", **formats})
    sink = ddl.table("sink", KEYED, front.options(table) | {"sink.buffer-flush.interval": "10ms"})
    run = millrace.start(source + sink + ddl.COPY)
    for changes, expected in [
        ([(1, "a"), (2, "b"), (1, "c")], [(1, "c"), (2, "b")]),
        ([(2, None), (1, "d"), (3, "e")], [(1, "d"), (3, "e")]),
    ]:
        kafka.send(topic, [Record(name and {"id": key, "name": name}, {"id": key}) for key, name in changes])
        run.wait_until(lambda expected=expected: postgres.rows(f"TABLE {table} ORDER BY id") == expected)
    run.stop()


@pytest.mark.parametrize(
    ("value", "reason"),
    [("''", "Oracle-compatible mode, where an empty string is NULL"), ("'张三丰'", "this database counts bytes")],
)
def test_text_that_only_postgresql_would_take(postgres, table, insert, value, reason):
    postgres.create(table, "id int PRIMARY KEY, name varchar(8) NOT NULL")
    run = insert(KEYED, f"(1, 'wav'), (2, {value})", status=1)
    assert "column name: " in run.stderr
    assert reason in run.stderr
    assert postgres.rows(f"TABLE {table}") == [(1, "wav")]


def test_a_value_that_the_staging_table_refuses_is_named(postgres, table, insert):
    postgres.create(table, "id int PRIMARY KEY, name inet")
    assert "column name: " in insert(KEYED, "(1, '10.0.0.1'), (2, 'here')", status=1).stderr
    assert postgres.count(table) == 1


def write(millrace, front, table, columns, values, status=0):
    sink = ddl.table("sink", columns, front.options(table))
    return millrace.run(f"{sink} INSERT INTO sink VALUES {values};", "--fresh", status=status)


def raise_on_insert(postgres, table, sqlstate, condition, column=""):
    postgres.sql(
        f"""CREATE SEQUENCE {table}_tries;
        CREATE FUNCTION {table}_raise() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          IF {condition} THEN RAISE 'trouble' USING ERRCODE = '{sqlstate}', COLUMN = '{column}'; END IF;
          RETURN NEW;
        END $$;
        CREATE TRIGGER trouble BEFORE INSERT ON {table} FOR EACH ROW EXECUTE PROCEDURE {table}_raise()"""
    )


@pytest.mark.parametrize("sqlstate", ["YY002", "XX009", "45003", "CG003"])
def test_what_dws_would_try_again_is_tried_again(millrace, postgres, gauss_front, table, sqlstate):
    postgres.create(table, "id int PRIMARY KEY, name text")
    raise_on_insert(postgres, table, sqlstate, f"nextval('{table}_tries') < 3")
    assert "trying again" in write(millrace, gauss_front(pose="dws"), table, KEYED, "(1, 'a')").stderr
    assert postgres.count(table) == 1


@pytest.mark.parametrize("sqlstate", ["45003", "YY002"])
def test_on_postgresql_those_codes_are_a_triggers_own(millrace, postgres, table, sqlstate):
    postgres.create(table, "id int PRIMARY KEY, name text")
    raise_on_insert(postgres, table, sqlstate, "NEW.id = 2", "name")
    stderr = write(millrace, postgres, table, KEYED, "(1, 'a'), (2, 'b')", status=1).stderr
    assert f"column name: table public.{table} refuses the row: trouble (SQLSTATE {sqlstate})" in stderr
    assert postgres.rows(f"TABLE {table}") == [(1, "a")]


def test_only_postgresql_gets_other_statements_along_with_begin(millrace, postgres, gauss_front, table):
    postgres.create(table, "id int")
    plain, dws = gauss_front(), gauss_front(pose="dws")
    for front in (plain, dws):
        write(millrace, front, table, "id INT", "(1)")
    (begin,) = (sql for sql in plain.statements if "BEGIN" in sql or "_xact_lock" in sql or "SET LOCAL" in sql)
    assert begin.startswith("BEGIN; ")
    assert "BEGIN" in dws.statements
    assert postgres.count(table) == 2


def test_a_session_whose_temporary_tables_a_node_has_lost_is_replaced(millrace, postgres, gauss_front, table):
    postgres.create(table, "id int PRIMARY KEY, name text")
    first_session = f"(SELECT CASE WHEN is_called THEN last_value ELSE setval('{table}_tries', pg_backend_pid()) END"
    raise_on_insert(postgres, table, "42P18", f"{first_session} FROM {table}_tries) = pg_backend_pid()")
    assert "42P18" in write(millrace, gauss_front(pose="dws"), table, KEYED, "(1, 'a')").stderr
    assert postgres.count(table) == 1


@pytest.mark.parametrize(("sqlstate", "blamed"), [("29P01", False), ("OP001", False), ("P0002", True)])
def test_the_servers_own_trouble_is_no_rows_fault(millrace, postgres, gauss_front, table, sqlstate, blamed):
    postgres.create(table, "id int PRIMARY KEY, name text")
    raise_on_insert(postgres, table, sqlstate, "true")
    stderr = write(millrace, gauss_front(pose="opengauss"), table, KEYED, "(1, 'a')", status=1).stderr
    assert ("refuses the row" in stderr, "cannot write to table" in stderr) == (blamed, not blamed)
    assert "column " not in stderr


def test_settings_that_would_cut_or_lose_values_are_undone(millrace, postgres, gauss_front, table):
    names = ["gauss.td_compatible_truncation", "synchronous_commit", "dolphin.sql_mode"]
    seen = ", ".join(f"c{i} text DEFAULT current_setting('{name}')" for i, name in enumerate(names))
    postgres.create(table, f"id int, {seen}")
    settings = {"td_compatible_truncation": "on", "dolphin.sql_mode": "pipes_as_concat,disable_escape_bytea"}
    front = gauss_front(pose="opengauss", settings=settings)
    front.url += "?options=-c%20synchronous_commit=off"
    write(millrace, front, table, "id INT", "(1)")
    assert postgres.rows(f"TABLE {table}") == [(1, "off", "local", "ansi_quotes,pipes_as_concat,sql_mode_strict")]


@pytest.fixture
def tinyint(postgres):
    """GaussDB's name for a type that holds what either of its meanings does."""
    if not postgres.rows("SELECT 1 FROM pg_type WHERE typname = 'int1'"):
        postgres.sql(
            """CREATE TYPE pg_catalog.int1;
            CREATE FUNCTION int1in(cstring) RETURNS int1 LANGUAGE internal STRICT AS 'int2in';
            CREATE FUNCTION int1out(int1) RETURNS cstring LANGUAGE internal STRICT AS 'int2out';
            CREATE TYPE pg_catalog.int1 (INPUT = int1in, OUTPUT = int1out, LIKE = int2)"""
        )
    return "int1"


@pytest.mark.parametrize(("settings", "fits", "misfit"), [({}, 255, -1), (DOLPHIN, -128, 128)])
def test_tinyint_has_a_sign_in_mysql_mode(millrace, postgres, gauss_front, table, tinyint, settings, fits, misfit):
    postgres.create(table, f"v {tinyint}")
    front = gauss_front(pose="opengauss", settings=settings)
    assert f"{misfit} does not fit" in write(millrace, front, table, "v INT", f"({fits}), ({misfit})", status=1).stderr
    assert postgres.column(f"SELECT v::text FROM {table}") == [str(fits)]


def test_the_catalog_is_understood_where_booleans_are_digits(millrace, postgres, gauss_front, table):
    postgres.create(table, "id int PRIMARY KEY, tags int[], seen bool")
    front = gauss_front(pose="opengauss", settings=DOLPHIN)
    columns = "id INT PRIMARY KEY NOT ENFORCED, tags ARRAY<INT>, seen BOOLEAN"
    assert "records each flush" in write(millrace, front, table, columns, "(1, ARRAY[2], TRUE)").stderr
    run = millrace.run(ddl.table("src", columns, front.options(table)) + "SELECT * FROM src;")
    assert run.rows == [["1", "[2]", "TRUE"]]
    assert "read in the order of (id)" in run.stderr


@pytest.mark.parametrize(
    ("column", "text"), [("int", "12x"), ("int", ""), ("numeric", "x"), ("date", ""), ("int[]", "{1,2x}")]
)
def test_text_that_gaussdb_would_read_as_another_value_is_not_sent(
    millrace, postgres, gauss_front, table, column, text
):
    postgres.create(table, f"v {column}")
    stderr = write(millrace, gauss_front(pose="opengauss"), table, "v STRING", f"('{text}')", status=1).stderr
    assert f"column v: '{text}' does not fit" in stderr


def test_an_empty_string_is_null_for_any_type_in_oracle_mode(postgres, table, insert):
    postgres.create(table, "a int, b numeric, c date NOT NULL")
    run = insert("a STRING, b STRING, c STRING", "('', ' .5', '2024-01-02'), ('1', '1', '')", status=1)
    assert "column c: '' does not fit date: the database is in Oracle-compatible mode" in run.stderr
    assert postgres.rows(f"SELECT a, b::text FROM {table}") == [(None, "0.5")]


def test_keys_that_a_collation_takes_for_one_keep_their_order(millrace, postgres, gauss_front, table):
    postgres.sql(f"CREATE COLLATION {table} (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    postgres.create(table, f"k text COLLATE {table} PRIMARY KEY, v int")
    postgres.sql(f"INSERT INTO {table} VALUES ('ab', 0)")
    values = "('ab', 1), ('AB', 3), ('Ab', 2)"
    write(millrace, gauss_front(pose="dws"), table, "k STRING PRIMARY KEY NOT ENFORCED, v INT", values)
    assert postgres.rows(f"TABLE {table}") == [("ab", 2)]


def test_a_slow_write_is_found_among_opengausss_sessions(millrace, postgres, gauss_front, table):
    postgres.create(table, "id int PRIMARY KEY, name text")
    front = gauss_front(pose="opengauss")
    sink = ddl.table("sink", KEYED, front.options(table) | {"connection.max-retry-timeout": "1s"})
    with postgres.connect() as other, other.transaction():
        other.execute(f"INSERT INTO {table} VALUES (1, 'first')")
        run = millrace.start(sink + "INSERT INTO sink VALUES (1, 'second');")
        run.wait_for_log("waits for a lock")
    run.wait_until(lambda: postgres.column(f"SELECT name FROM {table}") == ["second"])
    assert any("sessionid = $1" in sql for sql in front.statements)
