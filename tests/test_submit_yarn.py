"""`millrace submit --to yarn` on real YARN. Applications start slowly, so all the jobs are submitted at once."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

from lab import ddl
from lab.clickhouse import ClickHouse
from lab.hadoop import USER, Hdfs, Yarn, write_site
from lab.handler import Handler, Reply
from lab.kafka import Kafka, Record
from lab.millrace import Millrace, program
from lab.process import LOOPBACK, ROOT, free_port, wait_until

PATIENCE = 400
# It holds what YARN, its launch script, a shell and a parser of flags would each take for their own.
SECRET = "s3cr3t"
PASSWORD = f"[{SECRET},${{COMPONENT_ID}} {{{{HOME}}}} <LOG_DIR> $1 `id` '\"; \\]"
HOME = f"/user/{USER}/.millrace"
SMALL = ("--memory", "256mb")

COLUMNS = """`pid` TINYINT, `uid` BOOLEAN, `Int_16` SMALLINT, `Int_32` INTEGER, `Int_64` BIGINT, `String_x` CHAR,
    `String_y` VARCHAR(10), `float_32` FLOAT, `float_64` DOUBLE, `Decimal_x` DECIMAL(9,2), `Date_x` DATE,
    `DateTime_x` TIMESTAMP"""
TARGET_COLUMNS = """pid Int8, uid UInt8, Int_16 Int16, Int_32 Int32, Int_64 Int64, String_x String, String_y String,
    float_32 Float32, float_64 Float64, Decimal_x Decimal32(2), Date_x Date, DateTime_x DateTime"""
RECORD = {
    "pid": "3", "uid": False, "Int_16": "6533", "Int_64": "1844674407370955614", "String_x": "x", "String_y": "y",
    "float_32": "0.5", "float_64": "95.1", "Decimal_x": "0.451", "Date_x": "2021-05-29",
    "DateTime_x": "2021-05-21 10:05:10",
}  # fmt: skip
REMEMBERS = "non_replicated_deduplication_window = 100"
TOPIC = "yarn_input"


class Cluster:
    def __init__(self, servers, millrace):
        self.millrace = millrace
        self.hdfs = servers(Hdfs)
        self.yarn = servers(Yarn, self.hdfs)
        self.kafka = servers(Kafka)
        self.clickhouse = servers(ClickHouse, "writer", PASSWORD)
        self.package = millrace.folder / "package"
        for part, built in (("bin", program()), ("lib", ROOT / "build/libmillrace.so")):
            (self.package / part).mkdir(parents=True)
            shutil.copy(built, self.package / part)

    def launch(self, *args, env=None):
        environment = {"HADOOP_CONF_DIR": str(self.yarn.conf), "MILLRACE_CLUSTER": "yarn", **(env or {})}
        return self.millrace.launch("submit", *args, env=environment)

    def command(self, *args, status=0, env=None):
        return self.launch(*args, env=env).wait(status, PATIENCE)

    def submit(self, job, *args, status=0, env=None):
        return self.command(job, "--package", self.package, *SMALL, *args, status=status, env=env)

    def application(self, name):
        applications = self.yarn.get("/ws/v1/cluster/apps")["apps"]["app"]
        return max((each for each in applications if each["name"] == f"millrace-{name}"), key=lambda each: each["id"])

    def workers(self, name):
        """The processes that run the job itself, by their MILLRACE_WORKER."""
        found = {}
        for pid in self.yarn.container_processes():
            with contextlib.suppress(OSError):
                environment = Path(f"/proc/{pid}/environ").read_text()
                if f"/state/{name}\0" in environment:
                    found[re.search("MILLRACE_WORKER=([0-9/]+)", environment)[1]] = pid
        return found

    def revision(self, name):
        environment = Path(f"/proc/{min(self.workers(name).values())}/environ").read_text()
        return int(re.search("MILLRACE_REVISION=([0-9]+)", environment)[1])

    def wait_for_workers(self, name, *numbers):
        wait_until(lambda: self.workers(name).keys() == set(numbers), f"the workers {numbers}", PATIENCE)

    def submit_example(self, name, password, *flags, env=None):
        arguments = ("--tableName", name, "--ckHost", LOOPBACK, "--ckPort", str(self.clickhouse.port))
        login = ("--user", "writer", "--password", password)
        return self.submit(ROOT / "build/examples" / name, *flags, "--", *arguments, *login, env=env)


@pytest.fixture(scope="module")
def cluster(servers, tmp_path_factory):
    with Millrace(tmp_path_factory.mktemp("yarn")) as millrace:
        subprocess.run([ROOT / "dev", "build", "examples"], check=True)
        cluster = Cluster(servers, millrace)
        kafka, clickhouse = cluster.kafka, cluster.clickhouse

        kafka.create(TOPIC, 5)
        clickhouse.create("test1", TARGET_COLUMNS, "MergeTree PARTITION BY pid ORDER BY (pid, DateTime_x)", REMEMBERS)
        flush = {"sink.buffer-flush.max-rows": 0, "sink.buffer-flush.interval": "200ms"}
        sink = ddl.clickhouse_sink(
            clickhouse, "test1", COLUMNS, {"driver": "com.clickhouse.jdbc.ClickHouseDriver", **flush}
        )
        guide = millrace.write(ddl.kafka_source(kafka, TOPIC, COLUMNS) + sink + ddl.COPY, "guide.sql")
        cluster.submit(guide, "--workers", "2", "--queue", "streams")

        for name, bounded in (("wrong-batch", True), ("late-table", False)):
            options = {"connector": "datagen", "rows-per-second": 10, "number-of-rows": 5 if bounded else None}
            sink = ddl.clickhouse_sink(clickhouse, name.replace("-", "_"), "id INT", {"password": "${env:PASSWORD}"})
            script = millrace.write(ddl.table("src", "id INT", options) + sink + ddl.COPY, f"{name}.sql")
            cluster.submit(script, env={"PASSWORD": PASSWORD})

        for name in ("stream_job", "batch_job"):
            columns = "id UInt32, key1 String, value1 UInt8, key2 Int64, value2 Float64"
            clickhouse.create(name, columns, settings=REMEMBERS)
        cluster.submit_example("stream_job", "${env:PASSWORD}", "--workers", "2", env={"PASSWORD": PASSWORD})
        cluster.submit_example("batch_job", PASSWORD)
        yield cluster
        cluster.yarn.stop()


def test_no_secret_is_where_others_can_read_it(cluster):
    cluster.wait_for_workers("guide", "0/2", "1/2")
    yarn, secret = cluster.yarn, SECRET.encode()
    for name in ("guide", "late-table", "stream-job", "batch-job"):
        assert SECRET not in json.dumps(yarn.get(f"/app/v1/services/millrace-{name}"))
    for pid in yarn.container_processes():
        with contextlib.suppress(OSError):
            assert secret not in Path(f"/proc/{pid}/cmdline").read_bytes()

    holders = {
        path: status["permission"]
        for path, status in cluster.hdfs.files(f"/user/{USER}").items()
        if "/state/" not in path and "/reports/" not in path and status["length"] < 1e6
        if secret in cluster.hdfs.read(path)
    }
    assert holders[f"{HOME}/jobs/guide/bundle"] == "600"
    assert {Path(path).name for path in holders} == {"bundle"}

    copies = 0
    for path in yarn.folder.rglob("*"):
        with contextlib.suppress(OSError):
            if not path.is_symlink() and path.is_file() and path.stat().st_size < 1e6 and secret in path.read_bytes():
                copies += 1
                assert path.is_relative_to(yarn.folder / "nm-local-dir/usercache")
                assert not path.stat().st_mode & 0o007, path
    assert copies > 0


def test_a_stream_job_is_started_again_until_it_works(cluster):
    failing = re.compile("failure ([3-9]|[0-9]{2}), at .*: error: .*late_table")
    wait_until(lambda: failing.search(cluster.command("status", "late-table").stdout), "three failures", PATIENCE)
    assert re.findall("again in ([0-9]+) s", cluster.command("logs", "late-table").stdout)[:2] == ["1", "2"]
    cluster.clickhouse.create("late_table", "id Int32")
    wait_until(lambda: cluster.clickhouse.count("late_table"), "rows", PATIENCE)


def test_a_worker_that_has_been_replaced_does_not_start_again(cluster):
    cluster.clickhouse.sql("CREATE TABLE IF NOT EXISTS late_table (id Int32) ENGINE = MergeTree ORDER BY id")
    wait_until(lambda: cluster.clickhouse.count("late_table"), "rows", PATIENCE)
    bundle = cluster.millrace.write(cluster.hdfs.read(f"{HOME}/jobs/late-table/bundle"), "bundle")
    # This one fences the container's worker, whose replacement fences this one.
    stray = cluster.millrace.launch("worker", bundle, env={"MILLRACE_WORKER": "0/1"}).wait(1, PATIENCE)
    assert "another process has taken over" in stray.stderr and "starting it again" not in stray.stderr


def test_a_stream_job_keeps_every_row_once_through_a_kill_and_scaling(cluster):
    sent, sending = [], threading.Event()

    def send():
        sender = cluster.kafka.sender()
        while not sending.wait(0.1):
            numbers = range(len(sent), len(sent) + 20)
            sender.send(TOPIC, [Record({**RECORD, "Int_32": number}, partition=number % 5) for number in numbers])
            sent.extend(numbers)

    def wait_for_rows():
        wanted = len(sent) + 20
        query = f"SELECT uniqExact(Int_32) FROM test1 WHERE Int_32 < {wanted}"
        wait_until(lambda: cluster.clickhouse.column(query) == [wanted], "the rows of all partitions", PATIENCE)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        cluster.wait_for_workers("guide", "0/2", "1/2")
        wait_for_rows()
        assert cluster.application("guide")["queue"].endswith("streams")
        shown = cluster.command("status", "guide").stdout
        assert "guide: running" in shown and "worker 1: running on " in shown
        assert re.search("== worker 1\n.*exactly once", cluster.command("logs", "guide").stdout, re.DOTALL)
        assert "is running already" in cluster.submit("guide.sql", status=1).stderr

        os.killpg(os.getpgid(cluster.workers("guide")["1/2"]), signal.SIGKILL)
        wait_for_rows()
        revision = cluster.revision("guide")
        cluster.command("scale", "guide", "3")
        cluster.wait_for_workers("guide", "0/3", "1/3", "2/3")
        assert cluster.revision("guide") > revision
        wait_for_rows()
        cluster.command("scale", "guide", "1")
        cluster.wait_for_workers("guide", "0/1")
    finally:
        sending.set()
        sender.join()
    wait_until(lambda: cluster.clickhouse.count("test1") >= len(sent), "the last rows", PATIENCE)
    cluster.command("stop", "guide")
    cluster.wait_for_workers("guide")
    assert cluster.clickhouse.column("SELECT Int_32 FROM test1 ORDER BY Int_32") == sent
    assert "there is no job named guide" in cluster.command("status", "guide", status=1).stderr
    left = cluster.hdfs.files(HOME)
    assert any("/state/guide/" in path for path in left) and not any("/jobs/guide/" in path for path in left)
    assert sum("/packages/" in path for path in left) == 1


@pytest.mark.parametrize("example", ["stream_job", "batch_job"])
def test_a_program_gets_its_arguments_and_succeeds(cluster, example):
    name = example.replace("_", "-")
    assert "worker 0: finished" in cluster.command("status", name, "--wait").stdout
    assert cluster.application(name)["finalStatus"] == "SUCCEEDED"
    assert cluster.clickhouse.column(f"SELECT id FROM {example} ORDER BY id") == list(range(1, 1001))


def test_a_job_that_has_finished_starts_anew(cluster):
    cluster.command("status", "batch-job", "--wait")
    assert "starts anew" in cluster.submit_example("batch_job", PASSWORD).stderr
    wait_until(lambda: cluster.clickhouse.count("batch_job") == 2000, "the second run's rows", PATIENCE)


def test_a_wrong_bounded_job_ends_and_says_why(cluster):
    shown = cluster.command("status", "wrong-batch", "--wait", status=1).stdout
    assert "wrong-batch: failed" in shown and re.search("error: .*wrong_batch", shown)
    assert "wrong_batch" in cluster.command("logs", "wrong-batch").stdout


def test_what_the_cluster_cannot_give_is_refused_with_advice(cluster):
    def refusal(*flags):
        return cluster.command("guide.sql", "--name", "refused", "--package", cluster.package, *flags, status=1).stderr

    assert re.search("unknown queue: nightly.*give --queue", refusal("--queue", "nightly"))
    assert "ask for less with --memory" in refusal("--memory", "1tb")
    assert not any("refused" in path for path in cluster.hdfs.files(f"/user/{USER}"))


@contextlib.contextmanager
def resource_manager(replies, note=lambda _: None):
    """Gives the address of a server that answers paths with these replies, and all else with 404."""

    class Answers(Handler):
        def answer(self, request):
            note(request)
            return replies.get(request.target.split("?")[0], Reply(404, b"<html>"))

    with ThreadingHTTPServer((LOOPBACK, 0), Answers) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"{LOOPBACK}:{server.server_port}"
        server.shutdown()


def in_state(state):
    return {"/ws/v1/cluster/info": Reply(200, json.dumps({"clusterInfo": {"haState": state}}).encode())}


def configure(cluster, folder, *addresses):
    shutil.copytree(cluster.yarn.conf, folder / "conf", dirs_exist_ok=True)
    managers = {f"rm{number}": address for number, address in enumerate(addresses)}
    settings = {f"webapp.address.{name}": address for name, address in managers.items()}
    settings |= {"ha.enabled": "true", "ha.rm-ids": ",".join(managers)}
    write_site(folder / "conf/yarn-site.xml", {f"yarn.resourcemanager.{key}": value for key, value in settings.items()})
    return {"HADOOP_CONF_DIR": str(folder / "conf")}


def test_the_active_resource_manager_is_found(cluster, tmp_path):
    away = f"{LOOPBACK}:{free_port()}"
    with resource_manager(in_state("STANDBY")) as standby:
        env = configure(cluster, tmp_path, away, standby, cluster.yarn.address)
        assert "late-table: " in cluster.command("status", "late-table", env=env).stdout
        env = configure(cluster, tmp_path, away, standby)
        assert f"{standby} is on standby" in cluster.command("status", "late-table", env=env, status=1).stderr


@pytest.mark.parametrize(
    ("replies", "advice"),
    [
        (in_state("ACTIVE"), "set yarn.webapp.api-service.enable to true"),
        ({"/ws/v1/cluster/info": Reply(401, b"<html>")}, "run kinit or give --keytab"),
        ({}, "does not answer as a resource manager"),
    ],
)
def test_a_cluster_that_cannot_be_used_says_what_to_change(cluster, tmp_path, replies, advice):
    with resource_manager(replies) as address:
        env = configure(cluster, tmp_path, address)
        assert advice in cluster.submit("guide.sql", "--name", "refused", env=env, status=1).stderr


def with_services(version, start):
    version_reply = Reply(200, json.dumps({"hadoop_version": version}).encode())
    return in_state("ACTIVE") | {"/app/v1/services/version": version_reply, "/app/v1/services": start}


def test_a_master_that_cannot_start_is_reported_with_its_cause(cluster, tmp_path):
    diagnostics = "AM exited with  exitCode: -1000\nFailing this attempt.Diagnostics: No space available\n\tat org.a.B"
    refusal = Reply(400, json.dumps({"diagnostics": diagnostics}).encode())
    with resource_manager(with_services("3.4.2", refusal)) as address:
        env = configure(cluster, tmp_path, address)
        script = cluster.millrace.write("SELECT 1;", "one.sql")
        run = cluster.submit(script, "--name", "no-space", env=env, status=1)
    assert "exitCode: -1000: No space available\n" in run.stderr


@pytest.mark.parametrize(("version", "knows_visibility"), [("3.1.1", False), ("3.3.1", True)])
def test_a_resource_manager_gets_only_the_fields_that_it_knows(cluster, tmp_path, version, knows_visibility):
    requests = []
    script = cluster.millrace.write("SELECT 1;", "one.sql")
    with resource_manager(with_services(version, Reply(400, b"{}")), requests.append) as address:
        cluster.submit(script, env=configure(cluster, tmp_path, address), status=1)
    (start,) = (request for request in requests if request.method == "POST")
    files = json.loads(start.body)["components"][0]["configuration"]["files"]
    assert ["visibility" in file for file in files] == [knows_visibility] * 2


def test_a_job_that_may_have_started_behind_a_gateway_keeps_its_files(cluster, tmp_path):
    script = cluster.millrace.write("SELECT 1;", "unsure.sql")
    with resource_manager(with_services("3.4.2", Reply(504, b"<html>"))) as address:
        env = configure(cluster, tmp_path, address)
        assert "HTTP status 504" in cluster.submit(script, env=env, status=1).stderr
        assert "unsure: " in cluster.command("status", "unsure", env=env).stdout
        cluster.command("stop", "unsure", env=env)


def test_with_kerberos_the_workers_and_the_master_get_a_login(cluster, tmp_path):
    env = configure(cluster, tmp_path, cluster.yarn.address)
    secure = {**cluster.hdfs.core_site, "hadoop.security.authentication": "kerberos"}
    write_site(tmp_path / "conf/core-site.xml", secure)
    (tmp_path / "keytab").write_bytes(b"\x05\x02" + SECRET.encode())

    def described(*flags, status=0):
        return cluster.submit("guide.sql", "--dry-run", *flags, env=env, status=status)

    assert "give them a login with --keytab" in described(status=1).stderr
    keytab = ("--keytab", tmp_path / "keytab")
    for principal in ((), ("--principal", "etl@ORCHARD.TEST")):
        assert "a principal with a host part" in described(*keytab, *principal, status=1).stderr
    assert "has a character other than" in described(*keytab, "--principal", "a/b; id", status=1).stderr
    text = described(*keytab, "--principal", "etl/_HOST@ORCHARD.TEST").stdout
    login = json.loads(text)["kerberos_principal"]
    assert login["principal_name"] == "etl/_HOST@ORCHARD.TEST"
    assert re.fullmatch("hdfs:///user/.*/jobs/guide/keytab", login["keytab"]) and SECRET not in text
