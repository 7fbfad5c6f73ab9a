"""Kerberos logins over HTTP, with a real KDC. A proxy asks for one at each request, as if every cookie had expired."""

import pytest

from lab import ddl
from lab.kdc import Kdc
from lab.proxy import FaultProxy, any_request

ONE_ROW = ddl.table("sink", "id INT", {"connector": "print"}) + "INSERT INTO sink VALUES (1);"
ENDLESS = (
    ddl.table("src", "id INT", {"connector": "datagen", "rows-per-second": 10})
    + ddl.table("sink", "id INT", {"connector": "print"})
    + ddl.COPY
)


@pytest.fixture
def realm():
    with Kdc() as kdc:
        yield kdc


@pytest.fixture
def front(hdfs):
    with FaultProxy(hdfs.address) as proxy:
        proxy.refuse(None, lambda r: "Authorization" not in r.headers, 401, b"", {"WWW-Authenticate": "Negotiate"})
        yield proxy


@pytest.fixture
def state(front, unique):
    return "--state-dir", f"webhdfs://localhost:{front.address.split(':')[1]}/{unique()}"


def login(kdc, ticket_seconds=3600):
    return {**kdc.environment, "KRB5CCNAME": "MEMORY:job", "KRB5_CLIENT_KTNAME": str(kdc.add("etl", ticket_seconds))}


def test_a_job_waits_for_the_kdc(millrace, realm, state):
    realm.add("HTTP/localhost")
    environment = login(realm)
    realm.stop()
    run = millrace.start(ONE_ROW, *state, env=environment)
    run.wait_for_log("Cannot contact any KDC.*trying again")
    realm.start()
    assert run.wait().stdout == "+I[1]\n"


def test_a_job_outlasts_a_ticket_that_expires_while_the_kdc_is_down(millrace, realm, state):
    realm.add("HTTP/localhost")
    run = millrace.start(ENDLESS, *state, env=login(realm, 2))
    run.wait_until(lambda: run.stdout, "a row")
    realm.stop()
    run.wait_for_log("cannot log in to HDFS.*trying again")
    realm.start()
    run.wait_for_log("working again")


def test_a_login_that_cannot_work_says_why(millrace, realm, state):
    refusal = millrace.run(ONE_ROW, *state, env=realm.environment, status=1).stderr
    assert "No Kerberos credentials available" in refusal and "run kinit" in refusal
    refusal = millrace.run(ONE_ROW, *state, env=login(realm), status=1).stderr
    assert "HTTP/localhost@" in refusal and "the host name in its principal" in refusal


@pytest.mark.parametrize(("cause", "status"), [("Request is a replay (34)", 0), ("Checksum failed", 1)])
def test_a_refused_ticket_ends_the_job_unless_it_was_taken_for_a_replay(millrace, realm, front, state, cause, status):
    realm.add("HTTP/localhost")
    page = f"<title>Error 403 GSSException: Failure unspecified at GSS-API level (Mechanism level: {cause})</title>"
    front.refuse(1, any_request, 403, page.encode())
    assert cause in millrace.run(ONE_ROW, *state, env=login(realm), status=status).stderr
