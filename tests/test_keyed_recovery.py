"""A job with state by key is stopped at an awkward moment."""

import subprocess

import pytest

from lab import ddl

ROWS = 20_000
TOTALS = "k INT, n BIGINT, PRIMARY KEY (k) NOT ENFORCED"
QUICK_FLUSH = {"sink.buffer-flush.interval": "50ms"}
TIMED = "k INT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts"
BY_MINUTE = (
    "SELECT k, COUNT(*) FROM TABLE(TUMBLE(TABLE src, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) "
    "GROUP BY k, window_start, window_end"
)


@pytest.mark.parametrize("outbox", ["256mb", "64kb"])
def test_a_scan_that_starts_over_counts_no_row_twice(millrace, postgres, postgres_proxy, unique, outbox):
    scanned, totals = unique(), unique()
    postgres.sql(f"CREATE TABLE {scanned} AS SELECT generate_series(1, {ROWS}) AS id")
    postgres.create(totals, "k int PRIMARY KEY, n bigint, note text")
    text = ddl.table("src", "id INT", postgres.options(scanned, postgres_proxy.address))
    text += ddl.table("sink", "note STRING, " + TOTALS, postgres.options(totals) | QUICK_FLUSH)
    text += "INSERT INTO sink SELECT REPEAT('x', 100), id % 5000, COUNT(*) FROM src GROUP BY id % 5000;"

    # With a small outbox, the scan hangs until rows have gone out.
    setattr(postgres_proxy, "silent_after" if outbox == "64kb" else "cut_after", 200_000)
    run = millrace.start(text, "-D", f"outbox.max-size={outbox}")
    if outbox == "64kb":
        run.wait_until(lambda: postgres.count(totals))
        postgres_proxy.cut()
    run.wait(1)
    assert "commits nothing until this scan ends" in run.stderr
    assert ("go out before the scan ends" in run.stderr) == (postgres.count(totals) > 0) == (outbox == "64kb")
    postgres_proxy.cut_after = postgres_proxy.silent_after = None
    millrace.run(text)
    assert postgres.rows(f"SELECT count(*), min(n), max(n) FROM {totals}") == [(5000, 4, 4)]


@pytest.mark.parametrize(
    ("mode", "query"), [("streaming", BY_MINUTE), ("batch", "SELECT k, COUNT(*) FROM src GROUP BY k")]
)
def test_a_file_that_comes_after_the_final_results_waits_for_the_next_run(millrace, postgres, table, mode, query):
    def script(more_options):
        options = {"connector": "filesystem", "path": "in", "format": "csv", **more_options}
        text = ddl.settings({"execution.runtime-mode": mode}) + ddl.table("src", TIMED, options)
        return text + ddl.table("sink", TOTALS, postgres.options(table)) + f"INSERT INTO sink {query};"

    postgres.create(table, "k int PRIMARY KEY, n bigint CONSTRAINT closed CHECK (n < 0)")
    millrace.write("1,0\n1,1\n", "in/first.csv")
    assert "keeps 1 row for the next run" in millrace.run(script({}), status=1).stderr
    postgres.sql(f"ALTER TABLE {table} DROP CONSTRAINT closed")
    millrace.write("1,2\n", "in/second.csv")
    if mode == "streaming":
        endless = millrace.run(script({"source.monitor-interval": "1s"}), status=1)
        assert "GROUP BY TUMBLE has given its final results" in endless.stderr
    assert "rows that have come since wait for the next" in millrace.run(script({})).stderr
    assert postgres.rows(f"SELECT k, n FROM {table}") == [(1, 2)]
    millrace.run(script({}))
    assert postgres.rows(f"SELECT k, n FROM {table}") == [(1, 3)]


def test_a_stop_does_not_wait_for_billions_of_windows(millrace):
    millrace.write("".join(f"{k},0\n" for k in range(30_000)), "in.csv")
    run = millrace.start(
        ddl.table("src", TIMED, {"connector": "filesystem", "path": "in.csv", "format": "csv"})
        + "SELECT k FROM TABLE(HOP(TABLE src, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '1' DAY)) "
        + "GROUP BY k, window_start, window_end HAVING SUM(ms) + k = 0;"
    )
    run.wait_for_rows(1)
    run.stop()


def test_a_spill_folder_that_cannot_be_used_is_refused_at_the_start(millrace):
    text = "SELECT k, COUNT(*) FROM (VALUES (1)) AS t(k) GROUP BY k;"
    run = millrace.run(text, "-D", "state.spill-directory=job.sql/spill", status=1)
    assert "cannot spill state to job.sql/spill: Not a directory" in run.stderr


# The program finds the clock an hour ahead of the kernel's, as if it were set back after every look at it.
CLOCK_SET_BACK = """
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
extern "C" int clock_gettime(clockid_t clock, timespec* time) {
  const long result = syscall(SYS_clock_gettime, clock, time);
  time->tv_sec += clock == CLOCK_REALTIME ? 3600 : 0;
  return result;
}
"""


def test_a_clock_that_is_set_back_does_not_prolong_a_wait(millrace):
    library = millrace.folder / "clock.so"
    subprocess.run(["g++", "-shared", "-fPIC", millrace.write(CLOCK_SET_BACK, "clock.cc"), "-o", library], check=True)
    source = ddl.table("src", "n INT", {"connector": "datagen", "rows-per-second": 100, "number-of-rows": 20})
    run = millrace.run(source + "SELECT COUNT(*) FROM src;", env={"LD_PRELOAD": str(library)})
    assert run.rows[-1] == ["20"]
