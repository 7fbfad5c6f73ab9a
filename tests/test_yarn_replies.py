"""What `millrace submit` makes of a resource manager's rarer replies. HDFS is real, and YARN an imitation."""

import contextlib
import json
from urllib.parse import urlsplit

import pytest

from lab.hadoop import USER, write_site
from lab.handler import Reply
from lab.proxy import FaultProxy, any_request

INFO, SERVICE, APPLICATION = "/ws/v1/cluster/info", "/app/v1/services/millrace-job", "/ws/v1/cluster/apps/app_1"
FOLDER = f"/user/{USER}/.millrace/jobs/job"


def answer(status=200, **body):
    return Reply(status, json.dumps(body).encode())


def application(state, result="UNDEFINED", diagnostics=""):
    return answer(app={"state": state, "finalStatus": result, "diagnostics": diagnostics})


def asks(path, method="GET"):
    return lambda request: (request.method, urlsplit(request.target).path) == (method, path)


class Manager:
    """Is active, and knows a job that waits. Whatever its proxy intercepts gets another reply than `replies` has."""

    def __init__(self, stack):
        self.replies = {
            INFO: answer(clusterInfo={"haState": "ACTIVE"}),
            "/app/v1/services/version": answer(hadoop_version="3.4.2"),
            SERVICE: answer(id="app_1", components=[]),
            APPLICATION: application("ACCEPTED"),
        }
        server = stack.enter_context(FaultProxy(""))
        server.intercept(lambda request: self.replies[urlsplit(request.target).path], None, any_request)
        self.proxy = stack.enter_context(FaultProxy(server.address))


@pytest.fixture
def managers():
    with contextlib.ExitStack() as stack:
        yield Manager(stack), Manager(stack)


@pytest.fixture
def submit(millrace, hdfs, managers):
    hdfs.call("DELETE", FOLDER, "DELETE", recursive="true")
    hdfs.write(f"{FOLDER}/record", json.dumps({"service": {"components": [{"number_of_containers": 1}]}}).encode())
    settings = {f"webapp.address.rm{index}": each.proxy.address for index, each in enumerate(managers)}
    settings |= {"ha.enabled": "true", "ha.rm-ids": "rm0,rm1"}
    write_site(millrace.folder / "yarn-site.xml", {f"yarn.resourcemanager.{k}": v for k, v in settings.items()})
    write_site(millrace.folder / "core-site.xml", hdfs.core_site | hdfs.hdfs_site)
    environment = {"HADOOP_CONF_DIR": str(millrace.folder), "MILLRACE_CLUSTER": "yarn"}
    return lambda *args: millrace.launch("submit", *args, env=environment)


def test_a_command_follows_a_failover(submit, managers):
    old, new = managers

    def step_down(request):
        old.replies[INFO] = answer(clusterInfo={"haState": "STANDBY"})
        return Reply(307, b"This is standby RM.", {"Location": f"http://{new.proxy.address}{request.target}"})

    old.proxy.intercept(step_down, None, asks(APPLICATION))
    new.replies[APPLICATION] = application("FINISHED", "SUCCEEDED")
    assert "job: succeeded" in submit("status", "job").wait().stdout


def test_waiting_outlasts_replies_that_say_nothing_of_the_job(submit, managers):
    manager = managers[0]
    manager.proxy.intercept(lambda _: application("ACCEPTED"), 1, asks(APPLICATION))
    for reply in (Reply(200, b"<html>Sign in</html>"), answer(500, diagnostics="Connection refused")):
        manager.proxy.intercept(lambda _, reply=reply: reply, 1, asks(APPLICATION))
    manager.replies[APPLICATION] = application("FINISHED", "SUCCEEDED")
    run = submit("status", "job", "--wait").wait()
    assert "is not JSON" in run.stderr and "Connection refused" in run.stderr


def test_a_job_whose_master_does_not_answer_can_be_stopped(submit, managers):
    managers[0].proxy.intercept(lambda _: answer(500, diagnostics="Connection refused"), None, asks(SERVICE))
    submit("stop", "job").wait()
    assert any(map(asks(SERVICE, "DELETE"), managers[0].proxy.requests))


def test_the_workers_reports_decide_once_the_application_is_forgotten(submit, managers, hdfs):
    managers[0].replies[APPLICATION] = answer(404, RemoteException={"exception": "NotFoundException"})
    shown = submit("status", "job").wait().stdout
    assert "job: stopped" in shown and "no longer knows this application" in shown
    hdfs.write(f"{FOLDER}/reports/0", b"\xa1\x68finished\xf5")  # CBOR for {"finished": true}.
    assert "job: succeeded" in submit("status", "job", "--wait").wait().stdout


def test_a_refusal_by_the_login_filter_is_one_in_json_too(submit, managers):
    managers[0].replies[INFO] = answer(403, message="Unauthorized access", servlet="default")
    assert "refused the login" in submit("status", "job").wait(1).stderr
