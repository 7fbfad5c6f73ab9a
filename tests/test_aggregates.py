"""What GROUP BY does over time: its changes, results that fail, and groups that expire."""

from lab import ddl

LARGEST = 2**31 - 1
GAP = ["other,0"] * 5000  # Longer than a batch.


def source(millrace, lines):
    path = millrace.write("".join(line + "\n" for line in lines), "in.csv")
    return ddl.table("src", "k STRING, v INT", {"connector": "filesystem", "path": path, "format": "csv"})


def test_a_batch_changes_each_group_once_and_only_if_its_row_differs(millrace):
    lines = ["a,1", "a,2", *GAP, "a,0", *GAP, "a,4"]
    run = millrace.run(source(millrace, lines) + "SELECT k, SUM(v) FROM src GROUP BY k", "-p", "1")
    assert run.changes == [("+I", ["a", "3"]), ("+I", ["other", "0"]), ("-U", ["a", "3"]), ("+U", ["a", "7"])]


def test_overflow_names_the_group_and_the_call(millrace):
    run = millrace.run(source(millrace, [f"a,{LARGEST}", "a,1"]) + "SELECT k, SUM(v) FROM src GROUP BY k", status=1)
    assert "GROUP BY, key k = 'a': column SUM(v): the result overflows INT" in run.stderr


def test_with_dead_letters_a_group_has_no_row_while_it_overflows(millrace):
    script = (
        source(millrace, [f"a,{LARGEST}", *GAP, "a,1", *GAP, "a,-3"])
        + ddl.table("bad", "payload STRING", {"connector": "print"})
        + ddl.table("sink", "k STRING, total INT", {"connector": "print"})
        + ddl.settings({"errors.dead-letter.table": "bad"})
        + "INSERT INTO sink SELECT k, SUM(v) FROM src GROUP BY k"
    )
    lines = millrace.run(script, "-p", "1").stdout.splitlines()
    assert [line for line in lines if "[a," in line] == [
        f"+I[a, {LARGEST}]",
        f"-D[a, {LARGEST}]",
        f"+I[a, {LARGEST - 2}]",
    ]
    assert lines.count('+I[{"k":"a"}]') == 1


def test_an_expired_group_starts_afresh_with_its_distinct_values(millrace):
    options = {"connector": "datagen", "rows-per-second": "20", "fields.v.min": "7", "fields.v.max": "7"}
    query = "SELECT /*+ STATE_TTL('src' = '1 ms') */ v, COUNT(DISTINCT v) FROM src GROUP BY v"
    run = millrace.start(ddl.table("src", "v INT", options) + query, "-p", "1")
    run.wait_until(lambda: run.changes.count(("+I", ["7", "1"])) >= 2, "the group's second start")


def test_a_case_of_codes_reads_comparisons_that_are_keys(millrace):
    branches = " ".join(f"WHEN v = {code} THEN 'code {code}'" for code in range(1, 5))
    query = f"SELECT CASE {branches} ELSE 'rest' END, COUNT(*) FROM src GROUP BY v = 1, v = 2, v = 3, v = 4"
    run = millrace.run(source(millrace, ["a,2", "a,8", "a,9"]) + query, "-p", "1")
    assert run.changes == [("+I", ["code 2", "1"]), ("+I", ["rest", "2"])]


def test_too_many_grouping_sets_are_refused(millrace):
    keys = ", ".join(f"v + {n}" for n in range(40))
    run = millrace.run(source(millrace, []) + f"SELECT COUNT(*) FROM src GROUP BY CUBE ({keys})", status=1)
    assert "more than 4096 grouping sets" in run.stderr
