"""Watching and managing jobs in the console."""

import json
import re

from playwright.sync_api import expect

from lab import ddl
from lab.process import LOOPBACK, free_port, wait_until

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_running_job_and_its_savepoint(console, kafka, topic, postgres, table):
    postgres.create(table, "id int")
    kafka.send(topic, [{"id": 1}])
    sink = ddl.table("sink", "id INT", postgres.options(table))
    console.new_job("watched", ddl.kafka_source(kafka, topic, "id INT") + sink + ddl.COPY)
    console.click("Start")
    console.sees("1 row", console.region("Written"))
    expect(console.region("Plan").get_by_role("button").first).to_contain_text("Source")
    console.sees("Exactly once", console.region("Delivery guarantees"))
    for chart in ("Throughput", "Outbox"):
        expect(console.region(chart).locator("canvas")).to_be_visible()
    console.follow("Log")
    console.sees("exactly once", console.page.get_by_role("log"))

    console.follow("Checkpoints")
    expect(console.region("Recent checkpoints").get_by_role("cell").first).to_have_text(re.compile(r"^\d+$"))
    console.click("Take a savepoint")
    console.submit("Save", {"Name": "early"})
    kafka.send(topic, [{"id": 2}])
    wait_until(lambda: postgres.count(table) == 2, "the second row")
    expect(console.button("Stop the job to restore it")).to_be_disabled()
    console.click("Stop")
    console.submit("Stop")
    console.sees_state("Stopped")
    console.click("Restore", console.row("early"))
    console.submit("Restore")
    console.click("Start")
    wait_until(lambda: postgres.column(f"SELECT id FROM {table} ORDER BY id") == [1, 2, 2], "the row to be read again")


def test_an_operator_shows_its_state_and_watermark(console, kafka, topic):
    kafka.send(topic, [{"k": 1, "s": 10}, {"k": 2, "s": 20}, {"k": 3, "s": 5}])
    columns = "k INT, s INT, ts AS TO_TIMESTAMP_LTZ(s * 1000, 3), WATERMARK FOR ts AS ts"
    tables = ddl.kafka_source(kafka, topic, columns) + ddl.table("sink", "k INT, s INT", {"connector": "blackhole"})
    pairs = "MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES B.s AS s PATTERN (A B) DEFINE B AS TRUE)"
    console.new_job("pairs", f"{tables}INSERT INTO sink SELECT * FROM src {pairs};")
    console.click("Start")
    cells = console.region("State of the operators").get_by_role("cell")
    size = re.compile(r"^[1-9][\d.]* (Ki)?B$")
    expect(cells).to_have_text(
        [re.compile("^MATCH_RECOGNIZE +PARTITION BY k"), "2", size, size, "1970-01-01 00:00:20.000"]
    )
    console.sees("1", console.region("Late rows"))


def test_a_failing_row_becomes_a_dead_letter(console, kafka, topic):
    kafka.send(topic, [{"id": 1}, {"id": MARKUP}])
    tables = ddl.kafka_source(kafka, topic, "id INT") + ddl.table("sink", "id INT", {"connector": "blackhole"})
    console.new_job(MARKUP, tables + ddl.COPY)
    console.click("Start")
    console.sees_state("Failed")
    console.sees(re.compile(f"{topic}.*Offset1.*{re.escape(MARKUP)}"), console.region("Failing row"))

    console.follow("SQL and settings")
    letters = ddl.table("bad", "payload STRING", {"connector": "blackhole"})
    console.write_sql(tables + letters + ddl.settings({"errors.dead-letter.table": "bad"}) + ddl.COPY)
    console.click("Start")
    console.sees_state("Running")
    console.follow("Dead letters")
    console.click("Show", console.row(topic))
    console.sees(json.dumps(MARKUP), console.dialog)
    expect(console.page.locator("img[src=x]")).to_have_count(0)


def test_a_long_list_has_pages_and_a_search_covers_all(console):
    for number in range(101):
        console.api("POST", "/jobs", {"application": "default", "name": f"job {number:03}", "sql": ""})
    console.page.reload()
    expect(console.row("job ")).to_have_count(100)
    console.click("2")
    expect(console.row("job ")).to_have_count(1)
    console.page.get_by_role("searchbox").fill("job 05")
    expect(console.row("job ")).to_have_count(10)


def test_export_delete_and_import(console, tmp_path):
    login = {"connector": "jdbc", "url": "jdbc:postgresql://127.0.0.1/db", "username": "u", "password": "canary-plum"}
    console.new_job("moved", ddl.table("t", "id INT", login | {"table-name": "t"}), "Batch")
    console.click("Save")
    console.sees("'password' = ''", console.editor)
    with console.page.expect_download() as download:
        console.choose("More", "Export")
    download.value.save_as(export := tmp_path / download.value.suggested_filename)
    assert "canary-plum" not in export.read_text()
    console.choose("More", "Delete")
    console.submit("Delete")
    console.sees("There are no jobs yet.")

    (script := tmp_path / "夜间.sql").write_text("SELECT '夜';\r\n", encoding="utf-16")
    (stray := tmp_path / "notes.json").write_text("no export")
    for file in (export, script):
        console.click("Import")
        console.submit("Import", {"File": file})
        console.submit("Done")
    console.click("Import")
    console.fill({"File": stray})
    console.click("Import")
    console.sees("notes.json is neither an export nor a .sql file.", console.dialog)
    console.submit("Cancel")

    console.sees("Batch", console.row("moved"))
    console.fill({"Search": "夜"})
    expect(console.row("moved")).to_have_count(0)
    console.follow("夜间")
    expect(console.editor).to_have_text("SELECT '夜';")
    console.follow("Jobs")
    console.follow("moved")
    console.sees("No password is saved for")


def test_connections_the_wizard_and_saved_tables(console, kafka, topic, clickhouse_with_login, table):
    clickhouse = clickhouse_with_login
    clickhouse.create(table, "id Int32, fruit String")
    kafka.send(topic, [{"id": 1, "fruit": "pear", "noise": True}])
    console.follow("Connections")
    console.click("New connection")
    console.submit("Save", {"Name": "bus", "Type": "Kafka", "properties.bootstrap.servers": kafka.address})
    console.click("New connection")
    url = f"jdbc:clickhouse://{clickhouse.address}/default"
    console.fill({"Name": "house", "Type": "ClickHouse", "url": url, "username": clickhouse.user, "password": "wrong"})
    console.click("Test")
    expect(console.dialog.get_by_role("alert")).to_be_visible()
    console.submit("Save", {"password": clickhouse.password})
    console.click("Edit", console.row("house"))
    expect(console.field("password")).to_have_value("")
    console.submit("Save")
    console.click("Test", console.row("house"))
    console.sees("reached", console.dialog.get_by_role("status"))
    console.submit("Done")

    console.follow("Wizard")
    source, sink = console.region("1. Source"), console.region("2. Sink")
    for end, values in [
        (sink, {"Connection": "house", "Table": table}),
        (source, {"Connection": "bus", "Topic": topic}),
    ]:
        console.fill(values, end)
        console.page.keyboard.press("Tab")
        console.click("Read the columns", end)
        expect(console.field("Type of fruit", end)).to_have_value(re.compile("STRING"))
    console.click("Save as a table", source)
    console.submit("Save")
    console.click("Leave out noise")
    console.click("Write the SQL")
    console.click("Create the job")
    console.submit("Create")
    console.click("Start")
    wait_until(lambda: clickhouse.rows(f"SELECT * FROM {table}") == [(1, "pear")], "the row")

    console.follow("Tables")
    console.sees("id, fruit, noise", console.row(topic))
    console.new_job("no DDL", f"SELECT UPPER(fruit) FROM {topic};")
    console.click("Preview")
    console.sees("PEAR", console.region("Results"))


def test_a_dropped_password_and_a_start_that_waits_are_explained(console):
    login = {"url": f"jdbc:postgresql://{LOOPBACK}:{free_port()}/shop", "username": "writer", "password": "unused"}
    console.api("PUT", "/applications/default/connections/away", {"kind": "postgres", "options": login})
    console.follow("Connections")
    console.click("Edit", console.row("away"))
    console.submit("Save", {"username": "other"})
    console.sees("type it again")

    sink = ddl.table("sink", "id INT", {"connector": "jdbc", "table-name": "t", **login})
    console.new_job("early", sink + "INSERT INTO sink VALUES (1);")
    console.click("Start")
    console.follow("See what it waits for")
    console.sees("Connection refused", console.page.get_by_role("log"))
