"""Calls that stand in a job several times, and computed values that are much larger than their input."""

import json
import re
from pathlib import Path

import pytest

from lab import ddl


def numbers(count):
    ids = {"fields.id.kind": "sequence", "fields.id.start": 1, "fields.id.end": count}
    return ddl.table("src", "id INT", {"connector": "datagen", "rows-per-second": 2**31 - 1, **ids})


@pytest.mark.parametrize(
    ("one", "other", "results"),
    [
        ("s IS JSON ARRAY", "s IS JSON OBJECT", ["FALSE", "TRUE"]),
        ("JSON_EXISTS(s, '$.b' TRUE ON ERROR)", "JSON_EXISTS(s, '$.b')", ["TRUE", "FALSE"]),
        ("JSON_QUERY(s, '$.a' WITH WRAPPER)", "JSON_QUERY(s, '$.a')", ["[[1]]", "[1]"]),
        ("JSON_QUERY(s, '$.b' EMPTY ARRAY ON ERROR)", "JSON_QUERY(s, '$.b' EMPTY OBJECT ON ERROR)", ["[]", "{}"]),
        ("JSON_ARRAY(n NULL ON NULL)", "JSON_ARRAY(n)", ["[null]", "[]"]),
        ("JSON_OBJECT('n' VALUE n ABSENT ON NULL)", "JSON_OBJECT('n' VALUE n)", ["{}", '{"n":null}']),
    ],
)
def test_calls_that_differ_only_in_a_clause_are_not_the_same(millrace, one, other, results):
    rows = """FROM (SELECT '{"a":[' || CAST(id AS STRING) || ']}' AS s, NULLIF(id, 1) AS n FROM src)"""
    assert millrace.run(f"{numbers(1)} SELECT {one}, {other} {rows}").rows == [results]
    assert millrace.run(f"{numbers(1)} SELECT MAX({one}), MAX({other}) {rows}").changes[-1][1] == results


@pytest.mark.parametrize(
    ("call", "one", "other", "results"),
    [
        ("CAST(id * CAST({} AS DOUBLE) AS STRING)", "'0.0'", "'-0.0'", ["0.0", "-0.0"]),
        ("MAP_KEYS(IF(id > 0, MAP[{}], MAP['c', 3]))[1]", "'a', 1, 'b', 2", "'b', 2, 'a', 1", ["a", "b"]),
    ],
)
def test_constants_that_are_only_equal_are_not_the_same(millrace, call, one, other, results):
    query = f"SELECT MAX({call.format(one)}), MAX({call.format(other)}) FROM src"
    assert millrace.run(numbers(1) + query).changes[-1][1] == results


def test_a_group_key_that_holds_nan_can_be_selected(millrace):
    key = "COALESCE(NULLIF(id, 1), CAST('NaN' AS DOUBLE))"
    assert millrace.run(f"{numbers(1)} SELECT {key} FROM src GROUP BY {key}").changes[-1][1] == ["NaN"]


def test_a_failure_shows_the_calls_clauses(millrace):
    run = millrace.run(numbers(1) + "SELECT JSON_VALUE(CAST(id AS STRING), '$.a' ERROR ON ERROR) FROM src", status=1)
    assert "JSON_VALUE('1', '$.a' ERROR ON ERROR) finds no such value" in run.stderr


def test_statements_of_one_job_keep_their_own_settings(millrace):
    script = ddl.table("src", "id INT", {"connector": "datagen", "fields.id.min": 7, "fields.id.max": 7})
    script += ddl.table("sink", "s STRING", {"connector": "print"})
    for legacy in ("enabled", "disabled"):
        script += ddl.settings({"table.exec.legacy-cast-behaviour": legacy})
        script += (
            "INSERT INTO sink SELECT CAST(CAST(id * 111 AS STRING) AS VARCHAR(2)) || CAST(id > 0 AS STRING) FROM src;"
        )
    run = millrace.start(script)
    run.wait_until(lambda: "+I[777true]" in run.stdout and "+I[77TRUE]" in run.stdout)
    run.stop()


@pytest.mark.parametrize(
    "rows", ["src", "(SELECT id FROM src GROUP BY id)", "(SELECT id FROM src CROSS JOIN UNNEST(ARRAY[1]) AS t (n))"]
)
def test_values_too_large_for_one_batch_are_computed_in_parts(hosted, rows):
    """A preview may take 512 MiB, and a batch of these values would take more than that."""
    query = f"SELECT id FROM {rows} WHERE CHAR_LENGTH(REPEAT(CAST(MOD(id, 10) AS STRING), 300000)) + id > 302046"
    preview = hosted.preview(numbers(2048) + query)
    assert [row["values"] for row in preview["rows"]] == [["2047"], ["2048"]]


def test_a_large_constant_reaches_every_row_once(hosted):
    preview = hosted.preview(numbers(2048) + "SELECT id, REPEAT('x', 300000) FROM src", max_rows=100)
    assert [row["values"][0] for row in preview["rows"]] == [str(number) for number in range(1, 101)]


def test_many_paths_into_one_text_give_what_each_gives_alone(millrace):
    texts = [
        None, "", "null", "7", "[1]", '"a"', "{}", "{", '{"a":1,"b":', '{"a":1} and more', '{"a":1,"a":[2,3]}',
        ' { "b" : {"c": "x", "a": null}, "\\u0061" : "\\n", "q\\"": 1.50, "d": [{"c": 1}, {"c": 2}] }',
    ]  # fmt: skip
    paths = ["$.a", "$.a[*]", "$.b.c", "$.b.a", "$.b", "$.d..c", "$.d[?(@.c < $.d[1].c)]", "$.none", "$[''q\"'']"]
    forms = [
        "JSON_VALUE(s, '{}' DEFAULT 'empty' ON EMPTY DEFAULT 'error' ON ERROR)",
        "JSON_QUERY(s, '{}' EMPTY ARRAY ON EMPTY EMPTY OBJECT ON ERROR)",
        "JSON_EXISTS(s, '{}' UNKNOWN ON ERROR)",
        "JSON_VALUE(JSON_QUERY(s, '$.b'), '{}')",
    ]
    calls = [form.format(f"{mode} {path}") for form in forms for mode in ("lax", "strict") for path in paths]
    values = ", ".join("(CAST(NULL AS STRING))" if text is None else f"({ddl.literal(text)})" for text in texts)

    def select(columns):
        return millrace.run(f"SELECT {', '.join(columns)} FROM (VALUES {values}) AS t (s)").rows

    # Each of these reads a text of its own.
    apart = [call.replace("(s,", f"(COALESCE(s, NULLIF('{i}' || s, s)),") for i, call in enumerate(calls)]
    rows = select(calls)
    assert rows == select(apart)
    assert rows[-1][:3] == ["\n", "empty", "x"]


def test_each_branch_of_a_case_reads_its_own_member(millrace):
    text = """'{"k' || CAST(MOD(id, 70) AS STRING) || '":' || IF(MOD(id, 7) > 0, CAST(id AS STRING), NULL) || '}'"""
    branches = " ".join(f"WHEN {key} THEN JSON_VALUE(s, '$.k{key}')" for key in range(70))
    rows = f"(SELECT id, {text} AS s FROM src)"
    run = millrace.run(f"{numbers(200)} SELECT CASE MOD(id, 70) {branches} END, JSON_VALUE(s, '$.k1') FROM {rows}")
    assert run.rows == [[str(n) if n % 7 else None, str(n) if n % 70 == 1 else None] for n in range(1, 201)]


@pytest.mark.parametrize("text", ["body", "body || REPEAT(' ', 1 / n)"], ids=["column", "may fail"])
def test_members_are_read_under_overlapping_conditions(millrace, text):
    rows = ", ".join(f"({n}, '{json.dumps({f'k{key}': 10 * n + key for key in range(1, 6)})}')" for n in range(6))
    calls = ", ".join(f"IF(n NOT IN (0, {key}), JSON_VALUE({text}, '$.k{key}'), 'no')" for key in range(1, 6))
    run = millrace.run(f"SELECT {calls} FROM (VALUES {rows}) AS t (n, body)")
    assert run.rows == [["no" if n in (0, key) else str(10 * n + key) for key in range(1, 6)] for n in range(6)]


@pytest.mark.parametrize("connector", ["kafka", "filesystem"])
def test_short_records_of_a_very_wide_table_take_little_memory(millrace, request, connector):
    """2,048 of these rows take 330 MiB."""
    records = [{"c1": number} for number in range(4096)]
    columns = ", ".join(f"c{i} DECIMAL(20)" for i in range(10_000))
    if connector == "kafka":
        kafka, topic = request.getfixturevalue("kafka"), request.getfixturevalue("topic")
        kafka.send(topic, records)
        source = ddl.kafka_source(kafka, topic, columns)
    else:
        path = millrace.write("".join(json.dumps(record) + "\n" for record in records), "rows.json")
        options = {"connector": "filesystem", "path": path, "format": "json", "source.monitor-interval": "100ms"}
        source = ddl.table("src", columns, options)
    run = millrace.start(source + "SELECT * FROM src WHERE c1 = 4095")
    assert run.wait_for_rows(1)[0][:2] == [None, "4095"]
    peak_kib = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{run.pid}/status").read_text())[1]
    run.stop()
    assert int(peak_kib) < 200 * 1024


def test_a_case_of_codes_chooses_among_the_columns_that_a_view_computes(millrace):
    view = "CREATE VIEW v AS SELECT id, id * 10 AS tens, 12 / (id - 1) AS share FROM src;"
    case = "CASE id WHEN 1 THEN tens WHEN 2 THEN -id WHEN 3 THEN share WHEN 4 THEN 0 ELSE tens END"
    assert millrace.run(f"{numbers(5)} {view} SELECT {case} FROM v").rows == [["10"], ["-2"], ["6"], ["0"], ["50"]]


LABEL = "CASE id " + " ".join(f"WHEN {code} THEN 'l{code}'" for code in range(600)) + " END"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT share FROM (SELECT * FROM v WHERE label IS NOT NULL) WHERE rest > 0",
        "SELECT share FROM (SELECT share, rest FROM v WHERE label IS NOT NULL) WHERE rest > 0",
        "SELECT share FROM v WHERE label IS NOT NULL AND label <> 'l1'",
        "SELECT share FROM v WHERE label = 'l2' OR label = 'l3'",
        "SELECT share FROM (SELECT * FROM v WHERE NULLIF(label, '') IS NOT NULL) WHERE rest > 0",
    ],
)
def test_a_filter_on_a_long_mapping_still_guards_the_other_columns(millrace, query):
    view = f"CREATE VIEW v AS SELECT {LABEL} AS label, 12 / (id - 1) AS share, id - 1 AS rest FROM src;"
    assert millrace.run(numbers(3) + view + query).rows == [["12"], ["6"]]


def test_a_top_n_is_found_beside_filters_on_a_long_mapping(millrace):
    view = f"CREATE VIEW v AS SELECT {LABEL} AS label, ROW_NUMBER() OVER (ORDER BY id DESC) AS place FROM src;"
    query = "SELECT label FROM v WHERE label <> 'l1' AND label <> 'l2' AND place = 1"
    assert millrace.run(numbers(3) + view + query).changes[-1][1] == ["l3"]


def test_a_filter_on_a_random_column_does_not_hold_back_a_later_one(millrace):
    view = "CREATE VIEW v AS SELECT id, 12 / (id - 1) AS share, RAND() AS chance FROM src;"
    query = "SELECT share FROM (SELECT * FROM v WHERE chance < 2) WHERE id > 1"
    assert millrace.run(numbers(3) + view + query).rows == [["12"], ["6"]]
