"""Programs that use the C++ library, and functions in shared libraries. src/api/library_test.cc has the rest."""

import base64
import contextlib
import json
import shutil
import subprocess

import pytest

from lab import ddl
from lab.kafka import Record
from lab.millrace import Run
from lab.process import ROOT, installed

ROW = "id INT, name STRING"
PRINT = ddl.table("sink", ROW, {"connector": "print"})
DEAD_LETTERS = ddl.table("bad", "reason STRING, `offset` BIGINT", {"connector": "print", "print-identifier": "bad"})
DEAD_LETTERS += ddl.settings({"errors.dead-letter.table": "bad"})
GUIDE_COLUMNS = "id UInt32, key1 String, value1 UInt8, key2 Int64, value2 Float64"
SYSTEM_COMPILER = ["/usr/bin/g++", "-std=c++20", "-Wall", "-Wextra", "-Wpedantic", f"-I{ROOT}/include"]


@pytest.fixture(scope="module")
def build():
    subprocess.run([ROOT / "dev", "build", "examples", "test_programs"], check=True)
    return ROOT / "build"


@pytest.fixture
def start(build, tmp_path):
    """Starts a copy of a program in the test's folder, beside which it keeps its state."""
    with contextlib.ExitStack() as stack:
        runs = []

        def start(program, *args, env=None):
            original = build / program
            copy = tmp_path / original.name
            if not copy.exists():
                copy.write_bytes(original.read_bytes())
                copy.chmod(0o755)
            runs.append(Run([copy, *map(str, args)], tmp_path / f"program-{len(runs)}", tmp_path, env))
            stack.callback(runs[-1].kill)
            return runs[-1]

        yield start


@pytest.fixture
def job(start):
    return lambda *args, sql=PRINT, env=None: start("test_programs/jobs", "--sql", sql, *args, env=env)


def ids(run):
    return [int(line[3:].split(",")[0]) for line in run.stdout.split("\n")[:-1] if line.startswith("+I[")]


@pytest.mark.parametrize("program", ["stream_job", "batch_job"])
def test_the_examples_fill_a_distributed_table_on_a_real_cluster(start, real_pair, table, program):
    server = real_pair[0]
    server.sql(f"CREATE DATABASE {table} ON CLUSTER pair")
    engine = f"ReplicatedMergeTree('/clickhouse/tables/{{layer}}-{{shard}}/{table}/t_local', '{{replica}}') ORDER BY id"
    server.sql(f"CREATE TABLE {table}.t_local ON CLUSTER pair ({GUIDE_COLUMNS}) ENGINE = {engine}")
    spread = f"Distributed(pair, {table}, t_local, rand())"
    server.sql(f"CREATE TABLE {table}.t_all ON CLUSTER pair ({GUIDE_COLUMNS}) ENGINE = {spread}")
    flags = ["--dbName", table, "--tableName", "t_all", "--ckHost", "127.0.0.1", "--ckPort", server.port]
    flags += ["--user", server.user, "--password", "${env:SECRET}"]
    start(f"examples/{program}", *flags, env={"SECRET": server.password}).wait()
    assert server.column(f"SELECT id FROM {table}.t_all ORDER BY id") == list(range(1, 1001))
    variety = f"SELECT uniqExact(key1), uniqExact(value1), uniqExact(key2), uniqExact(value2) FROM {table}.t_all"
    assert [int(count) for count in server.rows(variety)[0]] == [1000, 2, 1000, 1000]


def test_the_examples_default_to_the_default_database_and_user(start, clickhouse, table):
    clickhouse.create(table, GUIDE_COLUMNS, settings="non_replicated_deduplication_window = 10")
    run = start("examples/stream_job", "--tableName", table, "--ckHost", "127.0.0.1", "--ckPort", clickhouse.port)
    assert "exactly once" in run.wait().stderr
    assert clickhouse.count(table) == 1000


@pytest.mark.parametrize("program", ["stream_job", "batch_job"])
@pytest.mark.parametrize(
    ("flags", "status", "text"),
    [
        (["--help"], 0, "(default: 8123)"),
        (["--user", "me", "-h", "--nope"], 0, "--password"),
        (["--tablename", "t"], 1, "did you mean '--tableName'"),
        (["--tableName"], 1, "--tableName needs a value"),
        (["--password", "open", "sesame"], 1, "follows no flag"),
        ([], 2, "--tableName is required"),
        (["--tableName", "t", "--password", "--help", "--ckHost", ""], 2, "--ckHost is required"),
        (["--tableName", "t", "--ckHost", "${env:NO_SUCH_HOST}"], 1, "NO_SUCH_HOST is not set"),
    ],
)
def test_the_examples_exit_statuses(start, program, flags, status, text):
    run = start(f"examples/{program}", *flags).wait(status)
    assert text in (run.stderr if status else run.stdout)
    assert "sesame" not in run.stderr


@pytest.mark.parametrize(
    ("flags", "status", "text"),
    [
        (["--nope"], 2, "unknown flag '--nope'"),
        (["-p", "many"], 2, "parallelism must be from 1"),
        (["-p999"], 2, "parallelism must be from 1"),
        (["--worker", "2/2"], 2, "--worker"),
        (["--worker", ""], 2, "--worker needs a value"),
        (["--state-dir="], 2, "--state-dir needs a value"),
        (["--job", "odd"], 1, "not a std::exception"),
        (["--worker", "0/2", "--fresh"], 2, "--fresh cannot be given to one of several workers"),
        (["--sql", "SELECT 1;\nSELEC 2"], 1, "execute_sql:2:1"),
        (["--sql", "ADD JAR 'udf.jar'"], 3, "ADD JAR"),
        (["--sql", ddl.table("sink", "id INT, name DATE", {"connector": "print"})], 1, "column 'name' of table sink"),
        (["--job", "endless", "-Dexecution.runtime-mode=batch"], 1, "never ends"),
    ],
)
def test_wrong_jobs_end_before_any_row(job, flags, status, text):
    run = job(*flags).wait(status)
    assert text in run.stderr
    assert run.stdout == ""


def test_an_exception_stops_the_job_at_its_row_and_a_mended_job_goes_on(job, tmp_path):
    run = job("--rows", 9000, "--bad", 5000).wait(1)
    assert "error: range #1, index 5000: map #1: an unlucky number" in run.stderr
    assert ids(run) == list(range(5000))
    assert (tmp_path / ".millrace/jobs").is_dir()
    assert "had 9,000 rows when the job began" in job("--rows", 9001).wait(1).stderr
    assert ids(job("--rows", 9000).wait()) == list(range(5000, 9000))


def test_a_program_drops_the_state_of_an_edited_step(job, tmp_path):
    def counting(aggregate):
        source = ddl.table("src", "n INT", {"connector": "filesystem", "path": "in.csv", "format": "csv"})
        return f"{PRINT} {source} INSERT INTO sink SELECT {aggregate}, 'all' FROM src;"

    (tmp_path / "in.csv").write_text("1\nbad\n")
    assert "line 2" in job("--rows", 0, sql=counting("SUM(n)")).wait(1).stderr
    (tmp_path / "in.csv").write_text("1\n5\n")
    assert "--drop-state" in job("--rows", 0, sql=counting("MIN(n)")).wait(1).stderr
    assert job("--rows", 0, "--drop-state", sql=counting("MIN(n)")).wait().stdout == "+I[5, all]\n"


LATER = ddl.table("sink", ROW, {"connector": "print", "print-identifier": "later"})


@pytest.mark.parametrize(
    "then",
    [
        "CREATE DATABASE other; USE other;" + LATER,
        "DROP TABLE sink;" + LATER,
        LATER.replace("TABLE", "TEMPORARY TABLE"),
    ],
)
def test_a_sink_keeps_the_table_that_its_name_meant(job, then):
    lines = job("--rows", 1, "--then", then).wait().stdout.splitlines()
    assert sorted(lines) == ["+I[0, row 0]", "later> +I[-1, null]"]


def test_sinks_that_follow_each_other_get_the_same_rows(job):
    run = job("--job", "branches", "--rows", 3).wait()
    assert sorted(ids(run)) == [0, 0, 1, 1, 2, 2]


def test_a_setting_bears_only_on_the_sinks_after_it(job):
    assert "an unlucky number" in job("--bad", 4, "--then", DEAD_LETTERS).wait(1).stderr


def test_two_jobs_of_a_program_never_share_their_state(job):
    run = job("--job", "second").wait(1)
    assert "give each its own Settings::state_dir" in run.stderr
    assert ids(run) == [-1]
    flags = ["--job", "second", "--folder", "apart", "--rows", 1]
    assert ids(job(*flags).wait()) == [-1, -1, 0]
    assert ids(job(*flags, env={"MILLRACE_STATE_DIR": "both"}).wait(1)) == [-1, -1]


def test_the_state_is_named_by_the_programs_whole_name(build, tmp_path):
    program = shutil.copy(build / "examples/first_job", tmp_path / "sync.orders")
    subprocess.run([program], check=True, capture_output=True)
    assert [path.name for path in (tmp_path / ".millrace").iterdir()] == ["sync.orders"]


def test_an_exception_makes_a_dead_letter(job):
    run = job("--bad", 4, sql=PRINT + DEAD_LETTERS).wait()
    assert ids(run) == [0, 1, 2, 3, 5, 6, 7, 8, 9]
    assert "bad> +I[map #1: an unlucky number, 4]" in run.stdout


def test_sigterm_stops_cleanly_and_the_next_run_resumes(job):
    seen = []
    for _ in range(2):
        run = job("--job", "endless", env={"MILLRACE_STATE_DIR": "elsewhere"})
        run.wait_until(lambda run=run: ids(run))
        seen += ids(run.stop())
        assert "elsewhere" in run.stderr
    assert seen == list(range(len(seen)))


def test_a_users_source_resumes_exactly_after_kills_and_failures(job, clickhouse, table, tmp_path):
    clickhouse.create(table, "id Int32, name String", settings="non_replicated_deduplication_window = 100")
    sink = ddl.clickhouse_sink(clickhouse, table, ROW, {"sink.buffer-flush.interval": "10ms"})
    lines = tmp_path / "lines.txt"

    def write(*items):
        lines.write_text("".join(f"{item}\n" for item in items))

    write(*range(3000))
    run = job("--job", "lines", sql=sink)
    run.wait_until(lambda: clickhouse.count(table) == 3000)
    run.kill()
    write(*range(3010), "ten", 3010, "fail")
    assert "error: source #1, record 3011: stoi" in job("--job", "lines", sql=sink).wait(1).stderr
    assert clickhouse.count(table) == 3010
    run = job("--job", "lines", sql=sink + DEAD_LETTERS).wait(1)
    assert run.stdout == "bad> +I[stoi, 3011]\n"
    assert "error: source #1: the file says to fail" in run.stderr
    write(*range(3010), "ten", 3010, 3011, "end")
    job("--job", "lines", sql=sink + DEAD_LETTERS).wait()
    assert clickhouse.column(f"SELECT id FROM {table} ORDER BY id") == list(range(3012))


def test_workers_divide_a_range_also_when_their_number_changes(job):
    def workers(count, *flags):
        shared = {"MILLRACE_STATE_DIR": "state"}
        return [job("--rows", 5000, *flags, env=shared | {"MILLRACE_WORKER": f"{i}/{count}"}) for i in range(count)]

    first = [run.wait(None) for run in workers(2, "--bad", 2500)]
    assert sorted(run.status for run in first) == [0, 1]
    assert all(ids(run) for run in first)
    second = [run.wait() for run in workers(3, "-p", 2)]
    assert sorted(number for run in first + second for number in ids(run)) == list(range(5000))


def test_a_jdbc_sink_writes_to_postgres_by_the_querys_columns(job, postgres, table):
    postgres.create(table, '"Label" text, n int, other int DEFAULT 7')
    flags = ["--url", postgres.url, "--user", postgres.user, "--password", postgres.password, "--rows", 2]
    job(*flags, "--query", f'\n insert into public.{table}(n,\n "Label")values(?,?);').wait()
    assert postgres.rows(f"SELECT * FROM {table} ORDER BY n") == [("row 0", 0, 7), ("row 1", 1, 7)]
    assert "nope" in job(*flags, "--query", f"INSERT INTO {table} (n, nope) VALUES (?, ?)").wait(1).stderr
    assert postgres.count(table) == 2


@pytest.fixture
def upserts(kafka, topic):
    changes = [(1, "a"), (1, "b"), (1, None)]
    kafka.send(topic, [Record(name and {"id": key, "name": name}, key={"id": key}) for key, name in changes])
    options = {"connector": "upsert-kafka", "topic": topic, "properties.bootstrap.servers": kafka.address}
    options |= {"key.format": "json", "value.format": "json", "scan.bounded.mode": "latest-offset"}
    return ddl.table("src", f"{ROW}, PRIMARY KEY (id)", options)


def test_a_step_passes_changes_on_with_whole_rows(job, upserts):
    assert job("--job", "changes", sql=upserts).wait().stdout.splitlines() == ["0 1 a", "1 1 a", "2 1 b", "3 1 b"]


def test_a_table_function_keeps_deletes_from_a_sink_that_drops_them(millrace, upserts, clickhouse, table):
    clickhouse.create(table, "id Int32, name String")
    insert = "INSERT INTO sink SELECT id, part FROM src, UNNEST(ARRAY[name, 'z']) AS t (part);"
    millrace.run(upserts + ddl.clickhouse_sink(clickhouse, table, ROW) + insert)
    assert clickhouse.column(f"SELECT name FROM {table} ORDER BY name") == ["a", "b", "z", "z"]


def test_unnest_does_a_batch_in_parts_if_its_rows_are_too_many(millrace):
    lines = [json.dumps({"id": number, "bag": {"x": 400_000}}) for number in range(20)]
    path = millrace.write("\n".join(lines), "in.json")
    source = ddl.table(
        "src", "id INT, bag MULTISET<STRING>", {"connector": "filesystem", "path": path, "format": "json"}
    )
    run = millrace.run(source + "SELECT id FROM src, UNNEST(bag) WITH ORDINALITY AS t (item, n) WHERE n = 400000")
    assert run.rows == [[str(number)] for number in range(20)]


def create(name, library, words="", symbol=None):
    return f"CREATE {words} FUNCTION {name} AS '{symbol or name}' USING LIBRARY '{library}';\n"


@pytest.fixture
def text_functions(build):
    return build / "examples/libtext_functions.so"


@pytest.fixture
def plain_functions(build):
    return build / "test_programs/libplain_functions.so"


def test_create_function_loads_scalar_and_table_functions(millrace, text_functions):
    script = create("initials", text_functions) + create("words", text_functions, "TEMPORARY")
    script += """SELECT INITIALS(name), word, place FROM (VALUES 'été  chaud', '', CAST(NULL AS STRING)) AS t (name)
        LEFT JOIN LATERAL TABLE(words(name)) ON TRUE"""
    assert millrace.run(script).rows == [["éc", "été", "1"], ["éc", "chaud", "2"], ["", None, None], [None, None, None]]
    assert "Left table function (name, word, place): the rows of words(" in millrace.check(script).stdout


def test_a_system_function_hides_a_built_in_one_until_it_is_dropped(millrace, text_functions):
    script = create("upper", text_functions, "TEMPORARY SYSTEM", "initials")
    script += "CREATE VIEW v AS SELECT UPPER('a b'); TABLE v; DROP TEMPORARY SYSTEM FUNCTION UPPER; TABLE v;"
    assert millrace.run(script + "DROP FUNCTION IF EXISTS upper;").rows == [["ab"], ["A B"]]


def test_the_server_loads_only_an_uploaded_library(hosted, text_functions):
    sql = create("initials", text_functions) + PRINT + "INSERT INTO sink SELECT 1, initials('a b');"
    assert "ask an administrator" in str(hosted.ask("check", sql=sql, offline=True)["problems"])
    assert hosted.ask("check", sql=sql, offline=True, libraries=[str(text_functions)])["problems"] == []


def test_a_job_on_the_server_calls_a_library_of_its_own_application(job_server, text_functions):
    admin = job_server.admin
    upload = {"content_base64": base64.b64encode(text_functions.read_bytes()).decode()}
    admin.call("saveLibrary", upload, application="default", name="text.so")
    sql = create("initials", "text.so") + PRINT + "INSERT INTO sink SELECT 1, initials('a b');"
    job = admin.add_job("own", sql)
    admin.start(job, "finished")
    assert "+I[1, ab]" in admin.call("getLog", job=job)["text"]
    admin.call("createApplication", {"name": "other"})
    assert "ask an administrator" in admin.start(admin.add_job("foreign", sql, application="other"), "failed")["error"]


def test_a_scripts_functions_are_listed_and_described(millrace, text_functions):
    script = create("words", text_functions, "TEMPORARY") + "SHOW USER FUNCTIONS; DESCRIBE FUNCTION words;"
    assert millrace.run(script).rows == [["WORDS"], ["system function", "false"], ["temporary", "true"]]


def test_a_function_in_plain_c_fails_single_rows(millrace, plain_functions):
    insert = "INSERT INTO sink SELECT half(n), 'x' FROM (VALUES 2, 3, 8) AS t (n)"
    run = millrace.run(create("half", plain_functions) + PRINT + DEAD_LETTERS + insert)
    assert ids(run) == [1, 4]
    assert "bad> +I[half: it is odd, 2]" in run.stdout


@pytest.mark.parametrize(
    ("script", "status", "text"),
    [
        (create("half", "LIB") * 2, 1, "function half exists already"),
        (create("half", "LIB") + "DROP TEMPORARY FUNCTION half", 1, "no temporary function half"),
        (create("half", "LIB") + "DROP FUNCTION half; SELECT half(2)", 1, "unknown function 'HALF'"),
        (create("half", "LIB") + "SELECT half(2.5)", 1, "takes (INT), not (DECIMAL(2, 1))"),
        (create("half", "LIB") + "SELECT * FROM TABLE(half(2))", 1, "half is a scalar function"),
        (create("md5", "LIB", symbol="half"), 1, "MD5 is a built-in function"),
        (create("half", "missing.so"), 1, "cannot load the library: ./missing.so"),
        (create("third", "LIB"), 1, "the library has no function 'third'"),
        (create("newer", "LIB"), 1, "built for version 2 of the function interface"),
        (create("untyped", "LIB"), 1, "declares a type that is not SQL"),
        (create("unready", "LIB"), 1, "could not set up its function 'unready': no model"),
        (create("lazy", "LIB") + "SELECT lazy(1)", 1, "gave 0 results for 1 row"),
    ],
)
def test_wrong_functions_are_named(millrace, plain_functions, script, status, text):
    assert text in millrace.run(script.replace("'LIB'", f"'{plain_functions}'"), status=status).stderr


@pytest.mark.parametrize(("rest", "language"), [("USING JAR '/udf.jar'", "Java"), ("LANGUAGE PYTHON", "Python")])
def test_check_names_a_function_in_another_language(millrace, rest, language):
    run = millrace.check(f"CREATE TEMPORARY FUNCTION f AS 'shop.Mask' {rest}; SELECT f(1)", status=3)
    assert f"{language} function 'shop.Mask'" in run.stderr
    assert "docs/library.md" in run.stderr


def test_misfits_fail_to_compile_with_a_message(tmp_path):
    misfits = {
        "env.from_collection({1U})": "SQL has no unsigned integers",
        'env.from_collection({"a", "b"})': "for text use std::string",
        "env.from_range(0, sizeof(int))": "a range's ends are signed integers",
        "env.from_collection({Node()})": "a struct that holds itself",
        'env.from_table<Views>("t").to_vector()': "would not outlive to_vector()",
        "numbers.map([](int) { return Private(); })": "this type has no SQL type",
        "numbers.map([](const std::string& text) { return text; })": "must take one of the stream's rows",
        "numbers.filter([](int number) { return number; })": "filter's function must return bool",
        "numbers.flat_map([](int number) { return number; })": "flat_map needs a range",
        "numbers.add_sink(millrace::JdbcSink<int64_t>())": "a parameter type of the JdbcSink differs",
        "numbers.add_sink(millrace::JdbcSink<int, int>())": "needs a parameter type for each field",
        'env.add_function("f", [](auto value) { return value; })': "must name the types of its parameters",
        "env.from_source<Private>()": "a source needs next(), position() and restore()",
    }
    source = "#include <millrace/millrace.h>\nclass Private { int hidden = 0; };\n"
    source += "struct Node { std::map<int, std::vector<Node>> children; };\n"
    source += "struct Views { int id; std::optional<std::vector<std::string_view>> words; };\n"
    for number, call in enumerate(misfits):
        source += f"void f{number}(millrace::Environment& env, millrace::Stream<int> numbers) {{ (void){call}; }}\n"
    (tmp_path / "misfits.cc").write_text(source)
    command = [*SYSTEM_COMPILER, "-fsyntax-only", "misfits.cc"]
    errors = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stderr.splitlines()
    asserted = "\n".join(line for line in errors if "static assertion failed: millrace:" in line)
    assert [message for message in misfits.values() if message not in asserted] == []


@pytest.mark.parametrize("flag", ["-D_GLIBCXX_DEBUG", "-D_GLIBCXX_USE_CXX11_ABI=0"])
def test_another_layout_of_strings_is_refused_for_a_program_but_not_for_functions(flag):
    def errors(example):
        command = [*SYSTEM_COMPILER, flag, "-E", "-o", "/dev/null", ROOT / "examples" / example]
        return subprocess.run(command, capture_output=True, text=True, check=False).stderr

    assert "millrace: a program needs libstdc++" in errors("first_job.cc")
    assert errors("text_functions.cc") == ""


def test_exceptions_and_strings_cross_between_the_systems_compiler_and_the_library(build, tmp_path):
    (tmp_path / "job.cc").write_text("""#include <millrace/millrace.h>
        #include <cstdio>
        struct Broken {
          std::optional<int> next() { throw std::out_of_range(std::string(40, 'x')); }
          std::string position() { return "start"; }
          void restore(const std::string&) {}
          bool finished() { return false; }
        };
        int main() {
          try {
            millrace::Environment().from_source<Broken>().to_vector();
          } catch (const millrace::JobError& error) {
            std::puts(error.what());
          }
        }""")
    runtime = installed("MILLRACE_TOOLS") / "lib"
    link = [build / "libmillrace.so", runtime / "libstdc++.so.6", f"-Wl,-rpath,{build}:{runtime}"]
    subprocess.run([*SYSTEM_COMPILER, "-Werror", "job.cc", *link], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"], text=True) == f"source #1, record 1: {'x' * 40}\n"
