"""Writing a job in the console."""

import re

from playwright.sync_api import expect

from lab import ddl
from lab.server import PASSWORD

COUNTER = {"connector": "datagen", "rows-per-second": 3, "fields.serial.kind": "sequence"}
TABLES = ddl.table(
    "src", "serial INT, `order` STRING", COUNTER | {"fields.serial.start": 1, "fields.serial.end": 100_000}
) + ddl.table("sink", "serial INT, `order` STRING", {"connector": "blackhole"})


def saved_sql(console):
    return console.api("GET", f"/jobs/{re.search(r'jobs/([0-9]+)', console.page.url)[1]}")["sql"]


def test_completion(console):
    console.api(
        "PUT", "/applications/default/tables/stock", {"sql": ddl.table("stock", "shelf INT", {"connector": "datagen"})}
    )
    console.new_job("words", TABLES)
    expect(console.editor).to_have_attribute("data-language", "sql")
    for before, typed, offered in [
        ("INSERT INTO ", "si", "sink"),
        ("SELECT * FROM ", "sto", "stock"),
        ("SELECT ", "seri", "serial"),
        ("SELECT * FROM stock AS s WHERE s", ".", "shelf"),
        ("SELECT ", "char_len", "CHAR_LENGTH"),
        ("CREATE TABLE k (a INT) WITH ('connector' = '", "kaf", "kafka"),
        ("CREATE TABLE k (a INT) WITH ('connector' = 'kafka', '", "scan.startup.m", "scan.startup.mode"),
        ("CREATE TABLE k (a INT) WITH ('connector' = 'kafka', 'scan.startup.mode' = '", "earl", "earliest-offset"),
        ("CREATE TABLE k (a INT) WITH ('value.format' = 'csv', '", "value.csv.field-d", "value.csv.field-delimiter"),
        ("SET '", "errors.dead", "errors.dead-letter.table"),
    ]:
        console.write_sql(TABLES + before)
        console.page.keyboard.type(typed)
        expect(console.page.locator(".cm-completionLabel").first).to_have_text(offered)
        console.page.keyboard.press("Escape")
    console.write_sql(TABLES + "SELECT * FROM src WHERE src.")
    console.page.keyboard.type("ord")
    console.page.locator(".cm-completionLabel").first.click()
    console.sees("WHERE src.`order`", console.editor)


def test_check_format_and_preview(console):
    console.new_job("checked", TABLES + "insert into sink select serail, '<b>名</b>' from src;")
    console.click("Check")
    results = console.region("Results")
    console.sees("The SQL is not valid", results)
    expect(console.editor.locator(".cm-lintRange-error")).to_have_text("serail")
    results.get_by_role("button", name=re.compile("^Line")).click()
    console.page.keyboard.press("Control+Delete")
    console.page.keyboard.insert_text("serial + 1000")
    console.click("Check")
    console.sees("The job is ready to start.", results)
    expect(console.editor.locator(".cm-lintRange-error")).to_have_count(0)

    console.click("Format")
    console.sees("INSERT INTO sink", console.editor)
    console.click("Preview")
    expect(results.get_by_role("row").last.get_by_role("cell")).to_have_text(["+I", "1001", "<b>名</b>"])
    console.sees("1005", results)
    with console.page.expect_response(lambda response: response.request.method == "DELETE" and response.ok):
        console.click("Stop the preview")


def test_a_wide_preview_has_pages_of_columns(console):
    wide = ", ".join(f"{number} AS c{number}" for number in range(1, 65))
    console.new_job("wide", f"SELECT {wide}, CAST(NULL AS INT) AS nothing;\nSELECT 'narrow';")
    console.click("Preview")
    results = console.region("Results")
    cells = results.get_by_role("row").last.get_by_role("cell")
    expect(cells).to_have_text(["+I", *map(str, range(1, 31))])
    console.click("3", results)
    console.sees("Columns 61 to 65 of 65", results)
    expect(results.get_by_role("columnheader").last).to_contain_text("nothing")
    expect(cells).to_have_text(["+I", "61", "62", "63", "64", "NULL"])
    results.get_by_label("Sink").select_option(index=1)
    expect(cells).to_have_text(["+I", "narrow"])


def test_versions_and_their_differences(console):
    console.new_job("history", "SELECT 1;")
    console.follow("Versions")
    console.click("Keep the draft as a version")
    console.submit("Save", {"Note": "the first"})
    console.follow("SQL and settings")
    console.write_sql("SELECT 2;")
    console.fill({"Parallelism": "3", "Restart policy": "Fixed delay", "Most restarts": "7"})
    console.editor.press("Control+s")
    console.sees("The draft is saved.")
    console.follow("Versions")
    differences = console.region("Differences")
    for line in ("- SELECT 1;", "+ SELECT 2;", "+ parallelism: 3", "+ restart_attempts: 7"):
        console.sees(line, differences)
    console.click("Revert", console.row("the first"))
    console.submit("Revert")
    console.sees("They do not differ.", differences)
    assert saved_sql(console) == "SELECT 1;"


def test_unsaved_edits_are_not_lost(console):
    console.new_job("careful", "SELECT 'mine';")
    console.follow("Jobs")
    console.sees("Leave without saving?", console.dialog)
    console.submit("Cancel")

    console.api("DELETE", "/session")
    console.sees("Your session has ended", console.dialog)
    console.log_in("admin", PASSWORD)
    expect(console.dialog).to_have_count(0)

    [job] = console.api("GET", "/jobs")
    console.api("PATCH", f"/jobs/{job['id']}", {"sql": "SELECT 'theirs';"})
    console.click("Save mine over it")
    expect(console.button("Save")).to_be_disabled()
    assert saved_sql(console) == "SELECT 'mine';"

    console.write_sql("SELECT 'dropped';")
    console.follow("Jobs")
    console.submit("Discard changes")
    console.follow("careful")
    expect(console.editor).to_have_text("SELECT 'mine';")
