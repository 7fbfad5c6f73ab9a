"""The command line: flags, exit statuses, output and secrets."""

import os
import pty
import select
import signal
import subprocess

import pytest

from lab import ddl
from lab.millrace import program
from lab.process import PATIENCE, ROOT

PRINT = "CREATE TABLE sink (id INT) WITH ('connector' = 'print');\n"
ONE_ROW = PRINT + "INSERT INTO sink VALUES (1);"


@pytest.mark.parametrize(
    "args",
    [[], ["fly"], ["run"], ["run", "a.sql", "b.sql"], ["run", "a.sql", "-p", "0"], ["run", "a.sql", "-D", "x"]],
)
def test_wrong_usage_ends_with_status_2(millrace, args):
    run = millrace.launch(*args).wait(2)
    assert run.stderr
    assert not run.stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["runn", "job.sql"], "unknown command 'runn'; did you mean 'run'?"),
        (["job.sql"], "unknown command 'job.sql'; put `run` or `check` before a script"),
        (["run"], "script is required"),
    ],
)
def test_wrong_usage_is_named(millrace, args, message):
    assert millrace.launch(*args).wait(2).stderr.startswith(f"error: {message}\n")


def test_a_missing_script_is_named(millrace):
    assert "cannot open nope.sql: No such file" in millrace.launch("run", "nope.sql").wait(1).stderr


def test_the_table_lines_up_and_keeps_data_from_steering_the_terminal(millrace):
    run = millrace.run(
        r"SELECT * FROM (VALUES (1, '中文'), (-20, e'\u001b[2J'), (3, NULL)) t (n, s)", "--output", "table"
    )
    assert run.stdout == (
        "+-----+---------+\n"
        "|   n | s       |\n"
        "+-----+---------+\n"
        "|   1 | 中文    |\n"
        "| -20 | \\x1b[2J |\n"
        "|   3 | <NULL>  |\n"
        "+-----+---------+\n"
        "3 rows\n"
    )
    assert not run.stderr


def test_the_table_of_a_failed_query_does_not_look_whole(millrace):
    run = millrace.run("SELECT CAST(s AS INT) FROM (VALUES ('a')) t (s)", "--output", "table", status=1)
    assert run.stdout.endswith("+\n0 rows before the error\n")


def test_settings_and_shared_definitions(millrace):
    shared = millrace.write("CREATE VIEW v AS SELECT TO_TIMESTAMP_LTZ(0, 3) AS t", "shared.sql")
    run = millrace.launch(
        "run",
        "-D",
        "table.local-time-zone=GMT+08:00",
        "-i",
        shared,
        "--output=jsonl",
        millrace.write("SELECT * FROM v"),
    )
    assert run.wait().rows == [["1970-01-01 08:00:00.000"]]


def test_where_state_lives(millrace):
    millrace.run(millrace.write(ONE_ROW, "jobs/orders.sql"))
    millrace.run(ONE_ROW, "-D", f"execution.checkpointing.dir=file://{millrace.folder}/flink")
    millrace.run(ONE_ROW, "--state-dir", "mine", "-D", "state.checkpoints.dir=file:///unused")
    folders = {str(file.parent.relative_to(millrace.folder)) for file in millrace.folder.rglob("*.millrace-epoch")}
    assert folders == {"jobs/.millrace/orders", "flink/job", "mine"}


def test_each_command_takes_the_state_folder_from_the_environment(millrace):
    env = {"MILLRACE_STATE_DIR": "mine"}
    fails = PRINT + "INSERT INTO sink SELECT 1 / n FROM (VALUES (1), (0)) AS t (n);"
    millrace.run(fails, status=1)
    millrace.run(fails, status=1, env=env)
    assert "state in mine" in millrace.check(fails, env=env).stdout
    millrace.check(ONE_ROW, "--offline", env=env)
    assert "state in mine" in millrace.launch("state", "show", env=env).wait().stdout
    assert "discarded the state in mine" in millrace.launch("state", "discard", "job.sql", env=env).wait().stdout


def test_scripts_of_one_name_do_not_share_a_checkpoint_folder(millrace):
    first, second = (millrace.write(ONE_ROW, f"{team}/job.sql") for team in "ab")
    shared = ("-D", f"state.checkpoints.dir=file://{millrace.folder}/flink")
    millrace.run(first, *shared)
    assert f"belongs to {first}" in millrace.run(second, *shared, "--fresh", status=1).stderr
    first.unlink()
    millrace.run(second, *shared)


def test_an_unusable_state_folder_names_the_flag(millrace):
    assert "choose another folder with --state-dir" in millrace.run(ONE_ROW, "--state-dir", "job.sql", status=1).stderr


def test_a_closed_pipe_ends_a_select_quietly(millrace):
    script = millrace.write(ddl.table("src", "id INT", {"connector": "datagen"}) + "SELECT * FROM src")
    with subprocess.Popen([program(), "run", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert not process.stderr.read()
    assert process.returncode == -signal.SIGPIPE


def test_fresh_keeps_other_files_in_the_folder(millrace):
    millrace.run(ONE_ROW, "--state-dir", ".")
    millrace.run(ONE_ROW, "--state-dir", ".", "--fresh")
    assert (millrace.folder / "job.sql").exists()


def test_check_shows_plan_guarantee_and_idle_settings(millrace, kafka, topic, clickhouse, table):
    clickhouse.create(table, "id Int32", settings="non_replicated_deduplication_window = 100")
    kafka.send(topic, [{"id": 1}])
    script = ddl.settings({"taskmanager.numberOfTaskSlots": 4}) + ddl.kafka_source(kafka, topic, "id INT")
    out = millrace.check(script + ddl.clickhouse_sink(clickhouse, table, "id INT") + ddl.COPY).stdout
    for part in (
        "Scan src",
        "1 partition with about 1 record",
        "exactly once",
        "taskmanager.numberOfTaskSlots",
        ": ok",
    ):
        assert part in out
    assert clickhouse.count(table) == 0
    assert not (millrace.folder / ".millrace").exists()


def test_check_names_every_fault_of_every_script(millrace, kafka, clickhouse):
    tables = ddl.kafka_source(kafka, "no_topic", "id INT") + ddl.clickhouse_sink(clickhouse, "no_table", "id INT")
    scripts = [millrace.write(tables + ddl.COPY, "a.sql"), millrace.write(ONE_ROW, "b.sql")]
    run = millrace.launch("check", *scripts).wait(1)
    assert "no_topic does not exist" in run.stderr
    assert "no_table" in run.stderr
    assert "b.sql: ok" in run.stdout
    millrace.launch("check", "--offline", *scripts).wait(0)


def test_secrets_from_the_environment_and_files(millrace, clickhouse_with_login, table):
    server = clickhouse_with_login
    server.create(table, "id Int32")
    file = millrace.write(server.password + "\r\n", "password.txt")
    options = {"username": "${env:WRITER}", "password": f"${{file:{file}}}"}
    script = ddl.clickhouse_sink(server, table, "id INT", options) + "INSERT INTO sink VALUES (1);"
    assert "WRITER is not set" in millrace.run(script, status=1).stderr
    millrace.run(script, env={**os.environ, "WRITER": server.user})
    assert server.count(table) == 1


def test_passwords_appear_nowhere(millrace, kafka, topic, clickhouse, clickhouse_with_login, table):
    kafka.send(topic, [{"id": 1}])
    clickhouse.create(table, "id Int32")
    jaas = 'org.apache.kafka.common.security.plain.PlainLoginModule required username="u" password="canary-plum-3";'
    source = ddl.kafka_source(kafka, topic, "id INT", {"properties.sasl.jaas.config": jaas}, bounded=True)

    def script(server):
        url = f"jdbc:clickhouse://{server.address}/default?password=canary-plum-2"
        options = {"url": url, "username": "writer", "password": "canary-plum-1"}
        return source + ddl.clickhouse_sink(server, table, "id INT", options) + ddl.COPY

    good = script(clickhouse)
    broken = [
        script(clickhouse_with_login),
        good.replace("'password' =", "'password'"),
        good.replace("'password' =", "'pasword' ="),
        good.replace("plum-1'", "plum-1"),
        good.replace("'url' =", "'url' = ="),
        good.replace("/default?", ":x/default?"),
        good.replace("sasl.jaas.config", "jaas.config"),
    ]
    for text in [good, *broken]:
        millrace.check(text, status=0 if text == good else 1)
        millrace.run(text, status=0 if text == good else 1)
    for file in millrace.folder.rglob("*"):
        if file.is_file() and file.suffix != ".sql":
            assert b"canary-plum" not in file.read_bytes()


def test_a_terminal_gets_a_live_line_and_ctrl_c_stops_cleanly(millrace, kafka, topic):
    kafka.send(topic, [{"id": 1}, {"id": 2}])
    script = millrace.write(ddl.kafka_source(kafka, topic, "id INT") + PRINT.replace("print", "blackhole") + ddl.COPY)
    ours, theirs = pty.openpty()
    with subprocess.Popen([program(), "run", script], stderr=theirs) as process:
        try:
            shown = b""
            while b"\r\x1b[Kread 2 rows, wrote 2; 0 rows/s; lag 0" not in shown:
                assert select.select([ours], [], [], PATIENCE)[0], shown
                shown += os.read(ours, 4096)
                assert len(shown) < 20_000, shown
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("page", ["options", "functions"])
def test_the_reference_pages_are_current(millrace, page):
    """To mend it: build/millrace reference PAGE > docs/PAGE.md"""
    assert millrace.launch("reference", page).wait().stdout == (ROOT / f"docs/{page}.md").read_text()
