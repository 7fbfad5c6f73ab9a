"""Jobs with state by key on the job server."""

import re
import select
import socket

import pytest

from lab import ddl
from lab.process import LOOPBACK, wait_until

HERE = {"application": "default"}
COLUMNS = "k INT, s INT, ts AS TO_TIMESTAMP_LTZ(s * 1000, 3), WATERMARK FOR ts AS ts"
PAIRS = (
    ddl.table("sink", "k INT, a INT, b INT", {"connector": "print"})
    + "INSERT INTO sink SELECT * FROM src MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES A.s AS a, B.s AS b"
    + " AFTER MATCH SKIP PAST LAST ROW PATTERN (A B) DEFINE B AS TRUE);"
)
TINY_MEMORY = ddl.settings({"state.memory.size": 1})
NUMBERS = ddl.table(
    "src",
    "s INT, k AS s % 2, ts AS PROCTIME()",
    {"connector": "datagen", "fields.s.kind": "sequence", "fields.s.start": 1, "fields.s.end": 4},
)


@pytest.fixture
def admin(job_server):
    return job_server.admin


def test_state_is_shown_spilled_saved_and_restored(job_server, admin, millrace, kafka, topic):
    def state():
        return next((node["state"] for node in admin.call("getStatus", job=job)["plan"] if "state" in node), {})

    def matches():
        return re.findall(r"\+I\[(.*)\]", admin.call("getLog", job=job)["text"])

    def stop():
        admin.call("stopJob", {}, job=job)
        admin.wait_for(job, "stopped")

    kafka.send(topic, [{"k": 1, "s": 10}, {"k": 2, "s": 20}, {"k": 3, "s": 5}])
    job = admin.add_job("pairs", TINY_MEMORY + ddl.kafka_source(kafka, topic, COLUMNS) + PAIRS)
    admin.start(job)
    wait_until(lambda: state().items() >= {"entries": 2, "watermark": 20_000}.items())
    wait_until(lambda: admin.call("getJob", job=job)["counters"]["late_rows"] == 1)
    assert admin.call("getStatus", job=job)["counters"]["state_bytes"] == state()["bytes"] > 0
    assert list((job_server.data / f"jobs/{job}").rglob("*spill*"))

    metrics = admin.call("getMetrics")
    labels = r'application="default",name="pairs",node="\d+",operator="MATCH_RECOGNIZE"'
    assert 'millrace_job_late_rows_total{application="default",name="pairs"} 1\n' in metrics
    assert re.search(f"millrace_job_state_entries{{{labels}}} 2\n", metrics)
    assert re.search(f"millrace_job_watermark_milliseconds{{{labels}}} 20000\n", metrics)
    env = {"MILLRACE_SERVER": job_server.url, "MILLRACE_TOKEN": admin.call("createToken", {"name": "cli"})["secret"]}
    shown = millrace.launch("job", "show", "pairs", env=env).wait().stdout
    assert re.search(r"MATCH_RECOGNIZE +2 +\d+ +\d+ +1970-01-01 00:00:20.000\nlate rows: 1\n", shown)

    stop()
    assert "millrace_job_state_entries{" not in admin.call("getMetrics")
    admin.call("createSavepoint", {"name": "open"}, job=job)
    kafka.send(topic, [{"k": 1, "s": 30}])
    admin.start(job)
    wait_until(lambda: matches() == ["1, 10, 30"] and state().get("entries") == 1)
    stop()
    admin.call("restoreSavepoint", job=job, name="open")
    admin.start(job)
    wait_until(lambda: matches() == ["1, 10, 30"] * 2)


def test_after_an_edit_only_the_changed_steps_state_is_dropped(job_server, admin, millrace, kafka, topic):
    def script(aggregate):
        queries = {"kept": "COUNT(*)", "edited": aggregate}
        text = ddl.kafka_source(kafka, topic, "k INT, s INT")
        for name in queries:
            text += ddl.table(name, "v BIGINT", {"connector": "print", "print-identifier": name})
        inserts = "".join(f"INSERT INTO {name} SELECT {query} FROM src;" for name, query in queries.items())
        return f"{text} EXECUTE STATEMENT SET BEGIN {inserts} END;"

    def wait_for_lines(*lines):
        wait_until(lambda: set(lines) <= set(admin.call("getLog", job=job)["text"].splitlines()))

    kafka.send(topic, [{"k": 1, "s": 10}])
    job = admin.add_job("totals", script("SUM(s)"))
    admin.start(job)
    wait_for_lines("kept> +I[1]", "edited> +I[10]")
    admin.call("updateJob", {"sql": script("MIN(s)")}, job=job)
    admin.call("restartJob", {}, job=job)
    assert "--drop-state" in admin.wait_for(job, "failed")["error"]

    kafka.send(topic, [{"k": 1, "s": 30}])
    env = {"MILLRACE_SERVER": job_server.url, "MILLRACE_TOKEN": admin.call("createToken", {"name": "cli"})["secret"]}
    millrace.launch("job", "start", "totals", "--drop-state", env=env).wait()
    wait_for_lines("kept> +U[2]", "edited> +I[30]")


def test_a_preview_has_state_and_may_spill_but_not_choose_where(admin, tmp_path):
    place = {"preview": admin.call("startPreview", {"sql": TINY_MEMORY + NUMBERS + PAIRS}, **HERE)["id"], **HERE}
    wait_until(lambda: admin.call("getPreview", **place)["state"] != "running")
    assert sorted(row["values"] for row in admin.call("getPreview", **place)["rows"]) == [
        ["0", "2", "4"],
        ["1", "1", "3"],
    ]
    elsewhere = ddl.settings({"state.spill-directory": tmp_path}) + NUMBERS + PAIRS
    assert "state.spill-directory" in admin.call("checkSql", {"sql": elsewhere}, **HERE)["problems"][0]["message"]


def test_several_workers_are_refused_before_the_cluster_hears_of_the_job(admin, tmp_path):
    with socket.create_server((LOOPBACK, 0)) as cluster:
        address = f"{LOOPBACK}:{cluster.getsockname()[1]}"
        (config := tmp_path / "kubeconfig").write_text(
            f"clusters: [{{name: c, cluster: {{server: 'http://{address}'}}}}]\n"
            "contexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c\n"
        )
        pods = {"kind": "kubernetes", "kubeconfig": str(config), "image": "m", "state_url": f"webhdfs://{address}/s"}
        admin.call("saveCluster", {**pods, "max_workers": 2}, name="pods", **HERE)
        placement = {"kind": "cluster", "cluster": "pods", "workers": 2}
        job = admin.add_job("wide", NUMBERS + PAIRS, settings={"placement": placement})
        assert re.search(r"MATCH_RECOGNIZE.*one worker", admin.start(job, "failed")["error"])
        assert admin.call("getStatus", job=job)["problem"]["line"] == (NUMBERS + PAIRS).count("\n") + 1
        assert select.select([cluster], [], [], 0)[0] == []
