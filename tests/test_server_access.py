"""Who may do what on the job server, and what it does with bad requests."""

import base64
import contextlib
import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import ddl
from lab.millrace import program
from lab.process import LOOPBACK, PATIENCE, free_port, wait_until
from lab.server import DESCRIPTION, OPERATIONS, PASSWORD, Client, JobServer, resolve

ROLES = ["public", "viewer", "editor", "administrator"]
SECRET = "hunter2-of-the-lab"
KEYTAB = b"\x05\x02" + SECRET.encode()
NOWHERE = "jdbc:postgresql://db.invalid:5432/shop"  # Only ever saved.


def with_password(password, url=NOWHERE, user="writer"):
    options = {"connector": "jdbc", "url": url, "table-name": "t", "username": user, "password": password}
    return ddl.table("t", "id INT", options)


def encoded(content):
    return base64.b64encode(content).decode()


def test_the_first_password_serves_only_to_choose_another():
    with JobServer(untouched=True) as server:
        first = server.one_time_password
        admin = Client(server).log_in("admin", first)
        assert admin.attempt("listJobs").value["error"]["code"] == "password_change_required"
        admin.call("changePassword", {"current_password": first, "new_password": PASSWORD})
        assert admin.call("listJobs") == []
        assert Client(server).attempt("logIn", {"user": "admin", "password": first}).status == 401
        server.restart()
        assert server.log.count("one-time password") == 1
        assert admin.call("getDescription") == DESCRIPTION
        assert admin.call("getSession")["applications"] == ["default"]
        server.flags += ["--reset-password", "admin"]
        server.restart()
        assert admin.attempt("getSession").status == 401
        assert Client(server).log_in("admin", server.one_time_password).call("getSession")["must_change_password"]


def test_every_route_with_every_role_and_across_applications(job_server):
    admin = job_server.admin
    admin.call("createApplication", {"name": "other"})
    jobs = {name: admin.add_job("kept", "", application=name) for name in ("default", "other")}
    clients = {role: job_server.add_user(role, role, "default") for role in ROLES[1:]}
    clients["public"] = Client(job_server)
    public = {name for name, operation in OPERATIONS.items() if operation["x-role"] == "public"}
    assert public == {"getHealth", "getDescription", "logIn"}
    viewers_writes = {n for n, o in OPERATIONS.items() if o["x-role"] == "viewer" and o["method"] != "GET"}
    assert viewers_writes == {"logOut", "changePassword", "createToken", "deleteToken"}

    # What would end the walk comes last.
    for name in sorted(OPERATIONS.keys() - public, key=lambda name: (name == "logOut", name == "deleteJob", name)):
        operation = OPERATIONS[name]
        wanted = [p["name"] for p in map(resolve, operation.get("parameters", ())) if p.get("required")]
        scoped = "job" in wanted or "application" in wanted
        for role in ROLES:
            for application in ["other", "default"] if scoped and role != "administrator" else ["default"]:
                if name == "deleteJob":
                    jobs["default"] = admin.add_job(role + application, "")
                known = {"application": application, "job": jobs[application]}
                body = {"no_such_field": 1} if "requestBody" in operation else None
                answer = clients[role].attempt(name, body, **{key: known.get(key, 999) for key in wanted})
                unseen = answer.status == 404 and re.search(r"no (application|job) ", answer.value["error"]["message"])
                if role == "public":
                    assert answer.status == 401, name
                elif application == "other":
                    assert unseen, (name, role)
                elif ROLES.index(role) < ROLES.index(operation["x-role"]):
                    assert answer.status == 403, (name, role)
                else:
                    assert answer.status in (200, 204, 400, 404, 409) and not unseen, (name, role, answer.content)

    editor = Client(job_server).log_in("editor")
    assert {job["application"] for job in editor.call("listJobs")} == {"default"}
    assert [application["name"] for application in editor.call("listApplications")] == ["default"]
    assert 'application="other"' not in editor.call("getMetrics")
    assert editor.attempt("listJobs", application="other").status == 404
    assert editor.attempt("createJob", {"application": "other", "name": "new"}).status == 404
    for client in editor, admin:
        assert client.attempt("checkSql", {"sql": "", "job": jobs["other"]}, application="default").status == 404
        assert client.attempt("exportJobs", application="default", job=jobs["other"]).status == 404


def test_tokens_follow_their_user_and_the_audit_log_follows_both(job_server):
    admin, editor = job_server.admin, job_server.add_user("ed", "editor", "default")
    assert editor.attempt("createToken", {"name": "up", "role": "administrator"}).status == 403
    made = editor.call("createToken", {"name": "ci", "expires_in_days": 1})
    token = Client(job_server, made["secret"])
    token.add_job("orders", "")
    assert token.attempt("createToken", {"name": "again"}).status == 403
    admin.call("updateUser", {"role": "viewer"}, user="ed")
    assert token.attempt("deleteJob", job=1).status == 403
    assert [each["name"] for each in admin.call("listTokens")] == ["ci"]
    editor.call("deleteToken", token=made["token"]["id"])
    assert token.attempt("listJobs").status == 401
    entries = {(e["user"], e["action"], e["target"], e["status"]) for e in admin.call("listAudit")}
    assert {("ed", "createJob", "orders", 201), ("ed", "deleteJob", "orders", 403)} <= entries
    assert admin.attempt("deleteUser", user="admin").status == 409
    assert admin.attempt("updateUser", {"role": "editor"}, user="admin").status == 409
    password = admin.call("updateUser", {"reset_password": True}, user="ed")["one_time_password"]
    assert editor.attempt("getSession").status == 401
    Client(job_server).log_in("ed", password)
    admin.call("deleteUser", user="ed")
    assert [user["name"] for user in admin.call("listUsers")] == ["admin"]


def test_parallel_guesses_are_limited_too(job_server):
    def guess(password):
        return Client(job_server).attempt("logIn", {"user": "admin", "password": password})

    with ThreadPoolExecutor(12) as pool:
        assert sorted(answer.status for answer in pool.map(guess, "abcdefghijkl")) == [401] * 5 + [429] * 7
    assert int(guess(PASSWORD).headers["Retry-After"]) > 0


def test_other_sites_are_refused(job_server):
    admin, body = job_server.admin, b'{"name": "shop"}'
    for headers in {"X-Requested-With": ""}, {"Origin": "http://elsewhere.example"}, {"Host": "elsewhere.example"}:
        assert admin.send("POST", "/api/v1/applications", body, headers).value["error"]["code"] == "cross_site"
    assert admin.send("POST", "/api/v1/applications", body, {"Origin": job_server.url}).status == 201
    page = Client(job_server).send("GET", "/")
    assert page.status == 200 and "default-src 'self'" in page.headers["Content-Security-Policy"]
    job_server.flags += ["--host-name", "elsewhere.example"]
    job_server.restart()
    assert admin.send("GET", "/healthz", None, {"Host": "elsewhere.example:443"}).status == 200


def test_connections_that_open_at_once_do_not_wait_for_each_other(job_server):
    """The first are still open, so not yet timed out, when the last has been answered."""
    connections = [job_server.connect() for _ in range(40)]
    os.kill(job_server.pid, signal.SIGSTOP)
    for connection in connections:
        connection.request("GET", "/healthz")
    os.kill(job_server.pid, signal.SIGCONT)
    for connection in connections:
        assert json.load(connection.getresponse()) == {"status": "ok"}
    for connection in connections:
        connection.request("GET", "/healthz")
        assert connection.getresponse().status == 200
        connection.close()


def test_a_request_without_a_length_does_not_swallow_the_next(job_server):
    job = job_server.admin.add_job("brief", "")
    with contextlib.closing(job_server.connect()) as connection:
        connection.putrequest("DELETE", f"/api/v1/jobs/{job}")
        for header in job_server.admin.headers.items():
            connection.putheader(*header)
        connection.endheaders()
        first = connection.getresponse()
        assert (first.status, first.read(), first.will_close) == (204, b"", False)
        connection.request("GET", "/healthz")
        assert json.load(connection.getresponse()) == {"status": "ok"}


@contextlib.contextmanager
def slow_clients(server, count, opening):
    """Each sends `opening`, and then a byte now and then."""
    done = threading.Event()
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        clients = [stack.enter_context(socket.create_connection((LOOPBACK, server.port))) for _ in range(count)]

        def send(text):
            for client in clients:
                with contextlib.suppress(OSError):
                    client.sendall(text)

        def dribble():
            while not done.wait(0.5):
                send(b" ")

        send(opening)
        pool.submit(dribble)
        try:
            yield
        finally:
            done.set()


LOGIN_HEAD = b"POST /api/v1/session HTTP/1.1\r\nHost: localhost\r\nX-Requested-With: millrace\r\n"


@pytest.mark.parametrize("rest", [b"X-Slow:", b"Content-Length: 4000\r\n\r\n"], ids=["head", "body"])
def test_slow_clients_cannot_keep_others_out(job_server, rest):
    with slow_clients(job_server, 150, LOGIN_HEAD + rest):
        assert job_server.admin.call("listJobs") == []


def test_a_slow_client_cannot_keep_the_server_from_stopping(job_server):
    with slow_clients(job_server, 1, LOGIN_HEAD + b"X-Slow:"):
        job_server.admin.call("listJobs")  # So the slow one has been accepted.
        os.kill(job_server.pid, signal.SIGTERM)
        wait_until(lambda: os.waitid(os.P_PID, job_server.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))


def test_a_token_cannot_revoke_a_higher_one(job_server):
    high, low = (job_server.admin.call("createToken", {"name": role, "role": role}) for role in ("editor", "viewer"))
    assert Client(job_server, low["secret"]).attempt("deleteToken", token=high["token"]["id"]).status == 403
    Client(job_server, high["secret"]).call("deleteToken", token=low["token"]["id"])


def test_the_command_line_logs_in_without_the_console():
    with JobServer(untouched=True) as server:

        def log_in(typed, *flags):
            command = [program(), "job", "--server", server.url, "login", "admin", *flags]
            return subprocess.run(command, input=typed, text=True, capture_output=True, timeout=PATIENCE, check=False)

        def role(run):
            assert run.returncode == 0, run.stderr
            return Client(server, run.stdout.strip()).call("getSession")["role"]

        assert "password is wrong" in log_in("guess\n").stderr
        assert "expected a new password" in log_in(server.one_time_password).stderr
        assert role(log_in(f"{server.one_time_password}\r\n{PASSWORD}\r\n")) == "administrator"
        assert role(log_in(PASSWORD, "--role", "viewer", "--days", "1")) == "viewer"


def test_tls():
    with JobServer(tls=True) as server:
        cookie = Client(server).attempt("logIn", {"user": "admin", "password": PASSWORD}).headers["Set-Cookie"]
        assert cookie.endswith("; HttpOnly; SameSite=Strict; Secure")


def test_bad_requests_get_a_clear_answer(job_server):
    def job(**fields):
        return json.dumps({"application": "default", "name": "n", **fields}).encode()

    for body, status, words in [
        (b"{", 400, "not JSON"),
        (b'{"name": "\xff"}', 400, "not JSON"),
        (b"[]", 400, "the body must be of type object"),
        (b"{}", 400, "'application' must be given"),
        (b"[" * 100_000, 413, "32 levels"),
        (job(sql="x" * 5_000_000), 413, "4194304 bytes"),
        (iter([b"x" * 1_000_000] * 5), 413, "4194304 bytes"),
        (job(sql="x" * 1_000_001), 400, "at most 1000000 characters"),
        (job(name="two\nlines"), 400, "on one line"),
        (job(descripton=""), 400, "did you mean 'description'"),
        (job(settings={"parallelism": 2**64 - 1}), 400, "'settings.parallelism' must be at most 256"),
        (job(kind="river"), 400, "one of stream, batch"),
    ]:
        answer = job_server.admin.send("POST", "/api/v1/jobs", body)
        assert (answer.status, words in answer.value["error"]["message"]) == (status, True), answer.content
    for method, path, headers, status in [
        ("POST", "/api/v1/jobs", {"Content-Type": "text/plain"}, 415),
        ("PUT", "/api/v1/jobs", {}, 405),
        ("GET", "/api/v1/jobs/x", {}, 400),
        ("GET", "/api/v1/jobs?aplication=default", {}, 400),
        ("GET", "/api/v1/%ff", {}, 404),
        ("POST", "/" + "x" * 8000, {}, 404),
        ("GET", "/" + "x" * 9000, {}, 414),
    ]:
        answer = job_server.admin.send(method, path, None if method == "GET" else b"{}", headers)
        assert (answer.status, list(answer.value)) == (status, ["error"]), path[:50]
    with socket.create_connection(("127.0.0.1", job_server.port)) as connection:
        connection.sendall(b"nonsense\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 400"
    assert job_server.admin.call("listJobs") == []


@pytest.mark.parametrize("change", [{"url": NOWHERE.replace("db.", "other.")}, {"user": "other"}])
def test_a_password_is_kept_only_for_its_host_and_user(job_server, change):
    admin = job_server.admin
    job = admin.add_job("orders", with_password(SECRET))
    shown = admin.call("getJob", job=job)["sql"]
    assert shown == with_password("")
    assert admin.call("updateJob", {"sql": "-- A note.\n" + shown}, job=job)["missing_secrets"] == []
    changed = admin.call("updateJob", {"sql": with_password("", **change)}, job=job)
    assert len(changed["missing_secrets"]) == len(changed["warnings"]) == 1


def test_a_connection_or_table_tells_when_it_drops_a_password(job_server):
    def connection(password, user):
        return {"kind": "postgres", "options": {"url": closed, "username": user, "password": password}}

    def table(password, user):
        return {"sql": with_password(password, user=user)}

    closed = f"jdbc:postgresql://{LOOPBACK}:{free_port()}/shop"
    admin, here = job_server.admin, {"application": "default"}
    for operation, body in ("saveConnection", connection), ("saveTable", table):
        admin.call(operation, body(SECRET, "writer"), name="t", **here)
        assert "warnings" not in admin.call(operation, body("", "writer"), name="t", **here)
        (warning,) = admin.call(operation, body("", "other"), name="t", **here)["warnings"]
        assert "type it again" in warning
        assert "warnings" not in admin.call(operation, body(SECRET, "writer"), name="t", **here)
    assert "type it again" in admin.call("testConnection", connection("", "other") | {"name": "t"}, **here)["message"]


def test_a_save_answers_with_its_own_revision(job_server):
    job = job_server.admin.add_job("shared", "")

    def save(number):
        return job_server.admin.call("updateJob", {"sql": f"SELECT {number}"}, job=job)["sql"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(save, range(80))) == [f"SELECT {number}" for number in range(80)]


def test_secrets_are_in_no_answer_file_or_export(job_server):
    admin, here = job_server.admin, {"application": "default"}
    job = admin.add_job("orders", with_password(SECRET))
    connection = {"kind": "postgres", "options": {"url": NOWHERE, "username": "writer", "password": SECRET}}
    keytab = {"kind": "keytab", "content_base64": encoded(KEYTAB), "password": SECRET}
    answers = [
        admin.call("saveConnection", connection, name="shop", **here),
        admin.call("saveTable", {"sql": with_password(SECRET)}, name="t", **here),
        admin.call("saveCredential", keytab, name="user.keytab", **here),
        admin.call("saveLibrary", {"content_base64": encoded(b"\x7fELF")}, name="f.so", **here),
        admin.call("updateApplication", {"webhook_url": f"https://chat.invalid/{SECRET}"}, **here),
        admin.call("createVersion", {}, job=job),
        admin.call("getDiff", job=job, **{"from": 1}),
        admin.call("listAudit"),
        *(admin.call(f"list{what}", **here) for what in ("Connections", "Tables", "Credentials", "Libraries", "Jobs")),
        bundle := admin.call("exportJobs", **here),
    ]
    files = b"".join(path.read_bytes() for path in job_server.folder.rglob("*") if path.is_file())
    for secret in SECRET, encoded(KEYTAB), PASSWORD, admin.headers["Cookie"].split("=")[1]:
        assert secret not in json.dumps(answers) and secret.encode() not in files
    assert all(path.stat().st_mode & 0o077 == 0 for path in [job_server.data, *job_server.data.rglob("*")])
    assert admin.attempt("saveLibrary", {"content_base64": encoded(b"PK")}, name="f.jar", **here).status == 400

    admin.call("createApplication", {"name": "copy"})
    things = ["connection shop", "table t", "job orders"]
    assert admin.call("importJobs", bundle, application="copy") == {"created": things, "skipped": []}
    assert admin.call("importJobs", bundle, application="copy") == {"created": [], "skipped": things}
    assert admin.call("exportJobs", application="copy") == bundle
    assert len(admin.call("getJob", job=job + 1)["missing_secrets"]) == 1


def test_an_unusable_data_folder_is_named(job_server, millrace):
    def refusal():
        return millrace.launch("server", "--data-dir", job_server.data, "--port", str(job_server.port)).wait(1).stderr

    assert "another server uses" in refusal()
    job_server.stop()
    key = job_server.data / "secret.key"
    key.write_text(encoded(bytes(32)))
    assert "does not open the saved secrets" in refusal()
    key.unlink()
    assert "is missing" in refusal()
    database = sqlite3.connect(job_server.data / "server.db")
    database.execute("PRAGMA user_version = 999")
    database.close()
    assert "schema version 999" in refusal()
