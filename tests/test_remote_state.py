"""A job's state on HDFS and S3."""

import json
import os
import re
import subprocess
from dataclasses import replace

import pytest

from lab import ddl
from lab.hadoop import write_site
from lab.handler import Reply
from lab.kdc import Kdc
from lab.process import ROOT, free_port
from lab.proxy import FaultProxy, any_request
from lab.s3 import BUCKET, S3, SECRET_KEY
from lab.secure_hdfs import SecureHdfs

ONE_ROW = ddl.table("sink", "id INT", {"connector": "print"}) + "INSERT INTO sink VALUES (1);"
STANDBY = b'{"RemoteException":{"exception":"StandbyException","message":"not supported in state standby"}}'


@pytest.fixture
def s3(servers):
    return servers(S3)


@pytest.fixture(params=["hdfs", "s3"])
def store(request, unique, s3):
    """A new folder's URL through a fault proxy, the environment that reaches it, and the proxy.

    SeaweedFS starts first either way, so its warm-up passes while HDFS starts.
    """
    server = request.getfixturevalue(request.param)
    with FaultProxy(server.address) as proxy:
        if request.param == "hdfs":
            yield f"webhdfs://{proxy.address}/{unique()}", {}, proxy
        else:
            yield f"s3://{BUCKET}/{unique()}", through(proxy, server), proxy


def through(proxy, s3):
    return {**s3.environment, "AWS_ENDPOINT_URL_S3": f"http://{proxy.address}"}


def publishes(request):
    return request.method == "PUT" and "-epoch" in request.target and "op=CREATE" not in request.target


def is_probe(request):
    return request.target.startswith("/isActive")


def java_exception(name, message):
    return json.dumps({"RemoteException": {"exception": name, "message": message}}).encode()


@pytest.fixture
def numbers(millrace, postgres, table):
    """A script that writes 0 to 1999 to PostgreSQL in about two seconds."""
    postgres.create(table, "id int")
    field = {"fields.id.kind": "sequence", "fields.id.start": 0, "fields.id.end": 1999}
    source = ddl.table("src", "id INT", {"connector": "datagen", "rows-per-second": 1000, **field})
    return millrace.write(source + ddl.table("sink", "id INT", postgres.options(table)) + ddl.COPY)


def test_keeps_the_promises_of_a_local_folder(store):
    url, environment, _ = store
    program = ROOT / "build/state_test"
    if not program.exists():
        pytest.skip("run ./dev build state_test first")
    environment = {**os.environ, **environment, "MILLRACE_TEST_STORAGE": url}
    subprocess.run([program, "--gtest_filter=*StorageContract*"], env=environment, check=True)


def test_state_by_key_is_resumed_from_a_savepoint(millrace, store):
    url, environment, _ = store
    source = ddl.table("src", "id INT", {"connector": "filesystem", "path": "in.csv", "format": "csv"})
    script = (
        source + ddl.table("sink", "total INT", {"connector": "print"}) + "INSERT INTO sink SELECT SUM(id) FROM src;"
    )
    millrace.write("1\n2\nbad\n", "in.csv")
    millrace.run(script, "--state-dir", url, env=environment, status=1)
    millrace.write("1\n2\n4\n", "in.csv")
    for action in ("save", "restore"):
        millrace.launch("state", action, "half", "--state-dir", url, env=environment).wait()
        assert millrace.run(script, "--state-dir", url, env=environment).stdout == "-U[3]\n+U[7]\n"


def test_workers_rescale_through_lost_replies_and_an_outage(millrace, postgres, table, numbers, store):
    url, environment, proxy = store
    environment = {**environment, "MILLRACE_STATE_DIR": url}
    two = [millrace.start(numbers, "--worker", f"{index}/2", env=environment) for index in range(2)]
    for run in two:
        run.wait_for_log("running as worker")
    two[0].wait_until(lambda: postgres.count(table), "some rows")
    two[1].kill()
    lost, refused = proxy.swallow_reply(2, publishes), proxy.refuse(3, any_request)
    for run in [millrace.start(numbers, "--worker", f"{index}/3", env=environment) for index in range(3)]:
        run.wait()
    two[0].wait(None)
    assert (len(lost.requests), len(refused.requests)) == (2, 3)
    assert postgres.column(f"SELECT id FROM {table} ORDER BY id") == list(range(2000))


def test_the_state_commands_take_a_url(millrace, postgres, table, store):
    url, environment, _ = store
    postgres.create(table, "id int CHECK (id <> 2)")
    script = ddl.settings({"state.checkpoints.dir": url}) + ddl.table("sink", "id INT", postgres.options(table))
    script += "INSERT INTO sink VALUES (1), (2), (3);"

    def state(*args):
        return millrace.launch("state", *args, "job.sql", env=environment).wait().stdout

    millrace.run(script, status=1, env=environment)
    assert f"state in {url}/job: " in state("show")
    assert "sound; read 0 bytes" not in state("verify")
    assert "2 rows in the outbox" in state("save", "stuck")
    assert "with 2 undelivered rows" in state("discard")
    assert state("list").startswith("stuck: ")
    state("restore", "stuck")
    state("delete", "stuck")
    assert state("list") == ""
    assert "moved 1 row" in state("divert", "--to", "out")
    millrace.run(script, env=environment)
    assert postgres.column(f"SELECT id FROM {table} ORDER BY id") == [1, 3]


def test_finds_the_active_name_node_of_a_name_service(millrace, hdfs, unique):
    folder = "/" + unique()
    with FaultProxy(hdfs.address) as standby:
        standby.refuse(None, is_probe, 404)  # As an older version does.
        refused = standby.refuse(None, any_request, 403, STANDBY)
        nodes = {"down": f"127.0.0.1:{free_port()}", "standby": standby.address, "active": hdfs.address}
        addresses = {f"dfs.namenode.http-address.lake.{name}": address for name, address in nodes.items()}
        write_site(millrace.folder / "core-site.xml", {"fs.defaultFS": "hdfs://${service}", "service": "lake"})
        write_site(millrace.folder / "hdfs-site.xml", {"dfs.ha.namenodes.lake": ", ".join(nodes), **addresses})
        environment = {"HADOOP_CONF_DIR": str(millrace.folder)}
        millrace.run(ONE_ROW, "--state-dir", f"hdfs:{folder}", env=environment)
        assert (len(refused.requests), len(standby.requests)) == (1, 2)
        shown = millrace.launch("state", "show", "--state-dir", f"hdfs://{folder}", env=environment).wait()
        assert "has finished" in shown.stdout
    assert [status["permission"] for status in hdfs.files(folder).values()] == ["600"]


@pytest.mark.parametrize(
    ("probe", "status", "body"),
    [
        (405, 200, b'{"FileStatuses":{"FileStatus":[]}}'),
        (404, 403, java_exception("RetriableException", "Namenode is in startup mode")),
        (503, 503, b"<html>"),
    ],
    ids=["an observer that lags", "starting", "down behind a gateway"],
)
def test_passes_over_a_name_node_that_answers_but_is_not_active(millrace, hdfs, unique, probe, status, body):
    folder = unique()
    millrace.run(ONE_ROW, "--state-dir", f"webhdfs://{hdfs.address}/{folder}")
    with FaultProxy(hdfs.address) as other:
        other.refuse(None, is_probe, probe)
        other.refuse(None, any_request, status, body)
        url = f"webhdfs://{other.address},{hdfs.address}/{folder}"
        assert "has finished" in millrace.launch("state", "show", "--state-dir", url).wait().stdout


def test_waits_out_an_exception_without_a_message(millrace, hdfs, unique):
    with FaultProxy(hdfs.address) as proxy:
        proxy.refuse(1, any_request, 500, java_exception("NullPointerException", None))
        run = millrace.run(ONE_ROW, "--state-dir", f"webhdfs://{proxy.address}/{unique()}")
    assert "(NullPointerException)" in run.stderr and run.stdout == "+I[1]\n"


def test_avoids_a_data_node_that_fails_unless_it_is_the_only_one(millrace, hdfs, unique):
    with FaultProxy(hdfs.address) as proxy, FaultProxy(hdfs.address) as data_node:
        data_node.intercept(lambda _: None, None, any_request)
        proxy.refuse(1, lambda r: "op=CREATE" in r.target, 307, b"", {"Location": f"http://{data_node.address}/"})
        replies = []

        def record(request):
            replies.append(proxy.forward(request))
            return replies[-1]

        proxy.intercept(record, None, lambda request: "excludedatanodes" in request.params)
        millrace.run(ONE_ROW, "--state-dir", f"webhdfs://{proxy.address}/{unique()}")
    assert [b"Failed to find datanode" in reply.body for reply in replies] == [True]


@pytest.mark.parametrize("exception", ["FileNotFoundException", "LeaseExpiredException"])
def test_writes_a_draft_again_that_another_worker_has_removed(millrace, hdfs, unique, exception):
    refusal = java_exception(exception, "File does not exist: draft")
    with FaultProxy(hdfs.address) as proxy:
        removed = proxy.refuse(1, lambda r: "op=CREATE" in r.target and "-draft" in r.target, 404, refusal)
        run = millrace.run(ONE_ROW, "--state-dir", f"webhdfs://{proxy.address}/{unique()}")
    assert len(removed.requests) == 1
    assert run.stdout == "+I[1]\n"


def test_names_a_gateway_that_cannot_replace_a_file(millrace, hdfs, postgres, table, unique):
    postgres.create(table, "id int")
    script = ddl.table("sink", "id INT", postgres.options(table)) + "INSERT INTO sink VALUES (1);"
    with FaultProxy(hdfs.address) as gateway:

        def write_and_fail(request):
            hdfs.write(request.target.split("?")[0].removeprefix("/webhdfs/v1"), b"half")
            return Reply(502)

        def rename_plainly(request):
            return gateway.forward(replace(request, target=re.sub("&renameoptions=[A-Z]+", "", request.target)))

        gateway.intercept(write_and_fail, 1, lambda request: "-rows?op=CREATE" in request.target)
        gateway.intercept(rename_plainly, None, lambda request: "renameoptions" in request.params)
        run = millrace.run(script, "--state-dir", f"webhdfs://{gateway.address}/{unique()}", status=1)
    assert "give the name nodes' own addresses" in run.stderr


def test_names_a_user_who_may_not_write(millrace, hdfs):
    run = millrace.run(
        ONE_ROW, "--state-dir", f"webhdfs://{hdfs.address}/theirs", env={"HADOOP_USER_NAME": "guest"}, status=1
    )
    assert "Permission denied: user=guest" in run.stderr


def test_logs_in_to_hdfs_with_kerberos(millrace, postgres, table):
    postgres.create(table, "id int")
    script = ddl.table("sink", "id INT", postgres.options(table)) + "INSERT INTO sink VALUES (1), (2);"
    with Kdc() as kdc, SecureHdfs(kdc) as hdfs:
        url = f"webhdfs://{hdfs.host}/job"
        assert "run kinit" in millrace.run(script, "--state-dir", url, env=kdc.environment, status=1).stderr
        tokens = lambda: hdfs.log("namenode").count("Creating password for identifier")  # noqa: E731
        before = tokens()
        millrace.run(script, "--state-dir", url, env=hdfs.login)
        assert tokens() == before + 1
        assert "has finished" in millrace.launch("state", "show", "--state-dir", url, env=hdfs.login).wait().stdout
    assert postgres.count(table) == 2


def test_reads_a_listing_in_pages(millrace, s3, unique):
    url = f"s3://{BUCKET}/{unique()}"
    millrace.run(ONE_ROW, "--state-dir", url, env=s3.environment)

    def empty_page(request):
        token = f"<NextContinuationToken>{request.params['prefix']}0</NextContinuationToken>"  # SeaweedFS's are keys.
        return Reply(200, f"<ListBucketResult><IsTruncated>true</IsTruncated>{token}</ListBucketResult>".encode())

    with FaultProxy(s3.address) as proxy:
        first_pages = proxy.intercept(empty_page, None, lambda r: "?delimiter" in r.target)
        assert (
            "has finished"
            in millrace.run(ONE_ROW, "--state-dir", url, "--worker", "0/1", env=through(proxy, s3)).stderr
        )
        assert first_pages.requests


def s3_error(code, more=""):
    return f'<?xml version="1.0"?>\n<Error><Code>{code}</Code>{more}</Error>'.encode()


def lists(request):
    return "list-type" in request.params


def writes_rows(request):
    return request.method == "PUT" and request.target.endswith("-rows")


@pytest.mark.parametrize(
    ("when", "status", "body"),
    [
        (writes_rows, 200, s3_error("InternalError")),
        (writes_rows, 400, s3_error("IncompleteBody")),
        (writes_rows, 503, s3_error("SlowDown")),
        (publishes, 200, s3_error("SlowDown")),
        (publishes, 409, s3_error("ConditionalRequestConflict")),
        (lists, 200, s3_error("InternalError")),
        (lists, 200, b'<?xml version="1.0"?>\n<ListBucketResult><IsTruncated>false</IsTruncated><Contents><Ke'),
        (lists, 307, s3_error("TemporaryRedirect")),
    ],
)
def test_sends_again_what_s3_has_failed_at(millrace, postgres, table, s3, unique, when, status, body):
    postgres.create(table, "id int")
    script = ddl.table("sink", "id INT", postgres.options(table)) + "INSERT INTO sink VALUES (1);"
    with FaultProxy(s3.address) as proxy:
        failed = proxy.refuse(1, when, status, body)
        millrace.run(script, "--state-dir", f"s3://{BUCKET}/{unique()}", env=through(proxy, s3))
    assert [request.target for request in proxy.requests if when(request)][:2] == [failed.requests[0].target] * 2
    assert postgres.count(table) == 1


def test_takes_only_the_stores_word_that_a_file_is_missing(millrace, s3, unique):
    url = f"s3://{BUCKET}/{unique()}"
    millrace.run(ONE_ROW, "--state-dir", url, env=s3.environment)
    with FaultProxy(s3.address) as proxy:
        proxy.refuse(None, lambda request: not lists(request), 404, b"<html>no such route</html>")
        refusal = millrace.run(ONE_ROW, "--state-dir", url, env=through(proxy, s3), status=1).stderr
    assert "HTTP status 404" in refusal and "damaged" not in refusal


def test_refuses_a_store_that_ignores_the_condition(millrace, s3, unique):
    with FaultProxy(s3.address) as proxy:
        proxy.refuse(None, lambda request: "If-None-Match" in request.headers, 200, b"")
        run = millrace.run(ONE_ROW, "--state-dir", f"s3://{BUCKET}/{unique()}", env=through(proxy, s3), status=1)
    assert "does not honour conditional writes" in run.stderr
    assert run.stdout == ""


@pytest.mark.parametrize(
    ("status", "body", "advice"),
    [
        (403, s3_error("RequestTimeTooSkewed"), "clock"),
        (400, s3_error("ExpiredToken"), "temporary keys"),
        (400, s3_error("TokenRefreshRequired"), "temporary keys"),
        (400, s3_error("InvalidToken"), "AWS_SESSION_TOKEN"),
        (400, s3_error("AuthorizationHeaderMalformed", "<Region>eu-west-1</Region>"), "set AWS_REGION to eu-west-1"),
        (501, s3_error("NotImplemented"), "(NotImplemented); check"),
    ],
)
def test_says_what_else_s3_refuses(millrace, s3, status, body, advice):
    with FaultProxy(s3.address) as proxy:
        proxy.refuse(None, any_request, status, body)
        assert (
            advice in millrace.run(ONE_ROW, "--state-dir", f"s3:/{BUCKET}/j", env=through(proxy, s3), status=1).stderr
        )


@pytest.mark.parametrize(
    ("bucket", "change", "message"),
    [
        (BUCKET, {"AWS_SECRET_ACCESS_KEY": SECRET_KEY + "?"}, "check AWS_ACCESS_KEY_ID"),
        (BUCKET, {"AWS_ACCESS_KEY_ID": ""}, "needs the environment variables"),
        (f"key:{SECRET_KEY}@{BUCKET}", {}, "is written s3://BUCKET/FOLDER"),
    ],
)
def test_says_what_is_wrong_with_the_keys(millrace, s3, bucket, change, message):
    run = millrace.run(ONE_ROW, "--state-dir", f"s3://{bucket}/job", env={**s3.environment, **change}, status=1)
    assert message in run.stderr
    assert SECRET_KEY not in run.stderr
