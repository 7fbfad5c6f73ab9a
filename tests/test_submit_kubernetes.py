"""`millrace submit --to kubernetes` against a real API server and its controllers. The tests stand in for the nodes."""

import base64
import json
import shutil
import subprocess
import sys

import pytest

from lab import ddl
from lab.millrace import program
from lab.pods import run_container, variables_of
from lab.process import free_port, wait_until
from lab.s3 import BUCKET, S3

PASSWORD = "pass-$(WORKER_INDEX)-word"
FLAGS = ("--image", "millrace:test", "--volume-claim", "states")
LOST = "echo 'Unable to connect to the server: unexpected EOF' >&2; exit 1"
CLICKHOUSE = {"connector": "jdbc", "url": "jdbc:clickhouse://127.0.0.1:1", "table-name": "t", "username": "u"}
STREAM = (
    ddl.table("src", "id INT", {"connector": "datagen"})
    + ddl.table("sink", "id INT", {**CLICKHOUSE, "password": PASSWORD})
    + ddl.COPY
)
BOUNDED = (
    ddl.table("sink", "note STRING", {"connector": "print", "print-identifier": "${env:LABEL}${file:suffix}"})
    + "INSERT INTO sink VALUES ('${env:LABEL} $(HOME)');"
)
# Asks for its own health from a child, which suspends it in between. The first step brings the loopback interface up.
PROBING = """
import fcntl, http.client, os, signal, socket, struct, time
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
def wait_for(status):
    while True:
        probe = http.client.HTTPConnection("127.0.0.1", {port})
        probe.request("GET", "{path}")
        if probe.getresponse().status == status:
            return print(status, flush=True)
        time.sleep(0.05)
if os.fork() == 0:
    for number, status in ((0, 200), (signal.SIGSTOP, 503), (signal.SIGCONT, 200)):
        os.kill(os.getppid(), number)
        wait_for(status)
else:
    os.wait()
"""


@pytest.fixture
def space(kubernetes, unique):
    """A namespace that admits only pods of the strictest security standard."""
    name = unique().replace("_", "-").strip("-")
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
    kubernetes.kubectl("create", "--filename=-", stdin=json.dumps(manifest))
    return name


@pytest.fixture
def submit(millrace, kubernetes, space):
    def run(*args, status=0, env=None):
        environment = {**kubernetes.environment, **(env or {})}
        return millrace.launch("submit", *args, "--to", "kubernetes", "--namespace", space, env=environment).wait(
            status
        )

    return run


@pytest.fixture
def pods(kubernetes, space):
    def wait_for(count):
        def listed():
            found = kubernetes.objects("pods", "--namespace", space)
            return len(found) == count and found

        return wait_until(listed, f"{count} pods")

    return wait_for


def worker_of(pod):
    return variables_of(pod)["MILLRACE_WORKER"]


def set_status(kubernetes, pod, phase, **container):
    known = {"name": "worker", "image": "millrace:test", "imageID": "", "ready": False, "restartCount": 0}
    patch = json.dumps({"status": {"phase": phase, "containerStatuses": [{**known, **container}]}})
    where = (pod["metadata"]["name"], "--namespace", pod["metadata"]["namespace"])
    kubernetes.kubectl("patch", "pod", *where, "--subresource=status", "--type=merge", "--patch", patch)


def test_a_stream_job_is_submitted_scaled_and_stopped(millrace, kubernetes, space, submit, pods):
    script = millrace.write(STREAM, "Orders_v2.sql")
    submit(script, *FLAGS, "-w", "2", "-p", "3", "--memory", "512mb")
    first = pods(2)
    assert [worker_of(pod) for pod in first] == ["0/2", "1/2"]
    container = first[0]["spec"]["containers"][0]
    assert container["resources"]["limits"] == {"cpu": "3", "memory": "512Mi"}
    assert container["livenessProbe"]["httpGet"]["path"] == "/metrics"
    everything = kubernetes.objects("statefulsets,pods,secrets", "--namespace", space)
    assert PASSWORD.encode() in base64.b64decode(everything[-1].pop("data")["bundle"])
    assert PASSWORD not in json.dumps(everything)
    assert "is starting already" in submit(script, *FLAGS, status=1).stderr
    assert "worker 1 has not started" in submit("logs", "orders-v2", "--worker", "1", status=1).stderr

    set_status(kubernetes, first[0], "Running", state={"running": {}})
    end = {"exitCode": 1, "finishedAt": "2030-01-01T00:00:00Z", "message": "started\nerror: no such table\n  ^\n"}
    waiting = {"waiting": {"reason": "CrashLoopBackOff"}}
    set_status(kubernetes, first[1], "Running", state=waiting, lastState={"terminated": end}, restartCount=4)
    assert submit("status", "orders-v2").stdout.splitlines() == [
        "orders-v2: starting (statefulset/millrace-orders-v2)",
        "worker 0: running",
        "worker 1: waiting (CrashLoopBackOff)",
        "  failure 4, at 2030-01-01T00:00:00Z: error: no such table",
    ]

    submit("scale", "orders-v2", "3")
    assert [worker_of(pod) for pod in pods(3)] == ["0/3", "1/3", "2/3"]
    old, new = (int(variables_of(pod)["MILLRACE_REVISION"]) for pod in (first[0], pods(3)[0]))
    assert old < new
    submit("stop", "orders-v2")
    assert kubernetes.objects("statefulsets,pods,secrets", "--namespace", space) == []
    assert "there is no job named orders-v2" in submit("stop", "orders-v2", status=1).stderr


def test_a_bounded_job_runs_with_its_submitters_values_and_succeeds(millrace, kubernetes, submit, pods, tmp_path):
    millrace.write(" and a file\n", "suffix")
    script = millrace.write(BOUNDED)
    submit(script, *FLAGS, env={"LABEL": "a variable"})
    (pod,) = pods(1)
    done = run_container(kubernetes, pod, tmp_path / "pod")
    assert done.returncode == 0, done.stderr
    assert "a variable and a file> +I[${env:LABEL} $(HOME)]" in done.stderr
    assert f":{pod['spec']['containers'][0]['ports'][0]['containerPort']}/metrics" in done.stderr
    assert any((tmp_path / "pod/mnt/state/job").iterdir())
    unpacked = list((tmp_path / "pod/millrace-job").rglob("*"))
    assert unpacked and not any(path.stat().st_mode & 0o077 for path in unpacked)
    set_status(kubernetes, pod, "Succeeded", state={"terminated": {"exitCode": 0}})
    assert "job: succeeded" in submit("status", "job", "--wait").stdout


def test_the_workers_drop_the_state_of_an_edited_step_if_asked(millrace, kubernetes, submit, pods, tmp_path):
    def run(aggregate, lines, *flags):
        source = ddl.table("src", "n INT", {"connector": "filesystem", "path": "in.csv", "format": "csv"})
        sink = ddl.table("sink", "n INT", {"connector": "print"})
        script = millrace.write(f"{source} {sink} INSERT INTO sink SELECT {aggregate} FROM src;")
        submit(script, *FLAGS, "--file", millrace.write(lines, "in.csv"), *flags)
        done = run_container(kubernetes, pods(1)[0], tmp_path / "pod")
        submit("stop", "job")
        return done.stderr

    assert "line 2" in run("SUM(n)", "1\nbad\n")
    assert "+I[5]" in run("MIN(n)", "1\n5\n", "--drop-state")


def test_a_job_whose_scaling_fails_says_that_it_is_down_and_can_be_scaled_again(kubernetes, space, submit, pods):
    submit("/opt/jobs/load", "--installed", *FLAGS)
    job = ("job/millrace-load", "--namespace", space)
    kubernetes.kubectl("label", *job, "app.kubernetes.io/managed-by-")  # Now another's object has the name.
    assert "the old workers of load have ended" in submit("scale", "load", "2", status=1).stderr
    kubernetes.kubectl("delete", *job, "--cascade=foreground")
    assert "load: stopped" in submit("status", "load").stdout
    submit("scale", "load", "2")
    assert sorted(worker_of(pod) for pod in pods(2)) == ["0/2", "1/2"]


def test_a_programs_probes_fail_while_it_is_suspended(kubernetes, submit, pods, tmp_path):
    job = tmp_path / "probing"
    submit(job, "--installed", *FLAGS)
    (pod,) = pods(1)
    container = pod["spec"]["containers"][0]
    (port,) = container["ports"]
    ask = container["livenessProbe"]["httpGet"]
    assert ask == container["startupProbe"]["httpGet"] == container["readinessProbe"]["httpGet"]
    assert ask["port"] == port["name"]
    job.write_text(f"#!{sys.executable}" + PROBING.format(port=port["containerPort"], path=ask["path"]))
    job.chmod(0o700)
    done = run_container(kubernetes, pod, tmp_path / "pod")
    assert (done.returncode, done.stderr.split()) == (0, ["200", "503", "200"])


def test_state_on_s3_keeps_old_workers_out_and_a_finished_job_makes_way(
    millrace, kubernetes, servers, space, submit, pods, tmp_path
):
    env = {**servers(S3).environment, "LABEL": "row"}
    millrace.write("", "suffix")
    flags = ("--image", "m", "--state-dir", f"s3://{BUCKET}/{space}", "--name", "job")
    assert "there is no state in" in submit(millrace.write(BOUNDED), *flags, env=env).stderr
    (old,) = pods(1)
    submit("scale", "job", "2")
    submit("scale", "job", "1")
    done = run_container(kubernetes, *pods(1), tmp_path / "new", network=True)
    assert done.returncode == 0 and "row> +I" in done.stderr, done.stderr
    late = run_container(kubernetes, old, tmp_path / "old", network=True)
    assert late.returncode == 1 and "a higher MILLRACE_REVISION" in late.stderr, late.stderr

    submit("stop", "job")
    assert "starts anew" in submit(millrace.write(STREAM), *flags, env=env).stderr
    submit("stop", "job")
    away = {**env, "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{free_port()}"}
    assert "cannot see the state from here" in submit(millrace.write(STREAM), *flags, env=away).stderr


def test_a_program_that_is_used_wrongly_fails_at_once(kubernetes, submit, pods):
    submit("/opt/jobs/load", "--installed", *FLAGS, "-w", "2")
    pod, _ = pods(2)
    assert worker_of(pod) == "0/2"
    set_status(kubernetes, pod, "Failed", state={"terminated": {"exitCode": 2, "message": "error: --host is needed"}})
    shown = submit("status", "load", "--wait", status=1).stdout
    assert "load: failed" in shown and "error: --host is needed" in shown
    submit("/opt/jobs/load", "--installed", *FLAGS)  # A job that has ended gives up its name.


def test_a_dry_run_prints_a_manifest_without_secrets_and_needs_no_cluster(millrace, kubernetes, space):
    script = millrace.write(STREAM)
    flags = ("--to", "kubernetes", "--image", "m", "--state-dir", "s3://bucket/job", "--namespace", space, "--dry-run")
    manifest = millrace.launch("submit", script, *flags, env={"AWS_SECRET_ACCESS_KEY": PASSWORD}).wait().stdout
    assert PASSWORD not in manifest and json.loads(manifest)["kind"] == "StatefulSet"
    kubernetes.kubectl("create", "--dry-run=server", "--validate=strict", "--filename=-", stdin=manifest)


def test_a_checkpoint_directory_counts_in_hadoops_short_spelling(millrace):
    script = millrace.write("SET 'execution.checkpointing.dir' = 's3:/bucket/jobs';" + STREAM)
    assert "StatefulSet" in millrace.launch("submit", script, "--to=kubernetes", "--image=m", "--dry-run").wait().stdout


@pytest.mark.parametrize(("service_host", "has_timeout"), [("", True), ("127.0.0.1", False)])
def test_in_a_pod_kubectl_gets_no_flag_that_hides_the_service_account(millrace, service_host, has_timeout):
    kubectl = millrace.write("""#!/bin/sh\necho "$@" >> calls\necho '{"items": []}'\n""", "bin/kubectl")
    kubectl.chmod(0o755)
    environment = {"PATH": f"{kubectl.parent}:/usr/bin:/bin", "KUBERNETES_SERVICE_HOST": service_host}
    millrace.launch("submit", "status", "job", "--to", "kubernetes", env=environment).wait(1)
    assert ("--request-timeout" in (millrace.folder / "calls").read_text()) == has_timeout


def test_a_pod_that_its_node_has_turned_away_says_why(kubernetes, space, submit, pods):
    submit("/opt/jobs/load", "--installed", *FLAGS)
    (pod,) = pods(1)
    patch = json.dumps({"status": {"phase": "Failed", "reason": "Evicted", "message": "The node was low on memory."}})
    where = (pod["metadata"]["name"], "--namespace", space)
    kubernetes.kubectl("patch", "pod", *where, "--subresource=status", "--type=merge", "--patch", patch)
    assert "  Evicted: The node was low on memory." in submit("status", "load").stdout


def test_a_lost_answer_ends_no_wait_and_takes_no_secret_from_a_job(millrace, kubernetes, space, pods):
    real = shutil.which("kubectl", path=kubernetes.environment["PATH"])
    script = f'{real} "$@" || exit\nif [ "$2" = "$(cat lose)" ] && [ -e armed ]; then rm armed; {LOST}; fi\n'
    kubectl = millrace.write("#!/bin/sh\n" + script + '[ "$1" != create ] || touch armed\n', "bin/kubectl")
    kubectl.chmod(0o755)
    environment = {**kubernetes.environment, "PATH": f"{kubectl.parent}:/usr/bin:/bin"}
    flags = ("--to", "kubernetes", "--namespace", space)

    millrace.write("--filename=-", "lose")  # The first creation, of the Secret, arms it for the second.
    millrace.launch("submit", "/opt/jobs/load", "--installed", *FLAGS, *flags, env=environment).wait(1)
    assert len(kubernetes.objects("jobs,secrets", "--namespace", space)) == 2

    millrace.write("statefulsets,jobs,pods", "lose")
    waiting = millrace.launch("submit", "status", "load", "--wait", *flags, env=environment)
    waiting.wait_for_log("load: starting")
    millrace.write("", "armed")
    waiting.wait_for_log("Unable to connect.*trying again")
    set_status(kubernetes, *pods(1), "Succeeded", state={"terminated": {"exitCode": 0}})
    assert "load: succeeded" in waiting.wait().stdout


@pytest.mark.parametrize(
    ("cause", "advice"),
    [
        ("getting credentials: exec: executable sso failed with exit code 1", "log in to the cluster"),
        ("tls: failed to verify certificate: x509: certificate has expired", "check the certificates"),
    ],
)
def test_a_login_that_has_run_out_ends_a_wait(millrace, cause, advice):
    found = json.dumps({"items": [{"kind": "Job", "spec": {"completions": 1}}]})
    refusal = f"echo 'Unable to connect to the server: {cause}' >&2; exit 1"
    script = f"#!/bin/sh\nif [ -e asked ]; then {refusal}; fi\ntouch asked\necho '{found}'\n"
    kubectl = millrace.write(script, "bin/kubectl")
    kubectl.chmod(0o755)
    environment = {"PATH": f"{kubectl.parent}:/usr/bin:/bin"}
    run = millrace.launch("submit", "status", "load", "--wait", "--to", "kubernetes", env=environment).wait(1)
    assert "load: starting" in run.stderr
    assert f"{cause}; {advice}" in run.stderr


def test_refusals_say_what_to_change(millrace, kubernetes, space, submit):
    script = millrace.write(STREAM)
    assert "--image" in submit(script, "--volume-claim", "states", status=1).stderr
    assert "--volume-claim" in submit(script, "--image", "m", status=1).stderr
    for local in ("/tmp/state", "file:///tmp/state", "file://state"):
        assert "a URL such as" in submit(script, "--image", "m", "--state-dir", local, status=1).stderr
    assert "sets MILLRACE_WORKER itself" in submit(script, *FLAGS, "--env", "MILLRACE_WORKER", status=1).stderr
    assert "--queue is only for YARN" in submit(script, *FLAGS, "--queue", "q", status=2).stderr
    assert "with its unit" in submit(script, *FLAGS, "--memory", "512", status=2).stderr
    assert "lower-case letters" in submit(script, *FLAGS, "--name", "a,b=c", status=1).stderr
    assert "only the name" in submit(script, *FLAGS, "--env", "A=b", status=1).stderr
    assert "holds 1 MiB" in submit(script, *FLAGS, "--file", millrace.write(bytes(1 << 20), "big"), status=1).stderr
    assert "this user needs to create" in submit(script, *FLAGS, "--context", "stranger", status=1).stderr
    no_kubectl = millrace.write("", "empty/file").parent
    lacking = subprocess.run(
        [program(), "submit", "status", "job", "--to", "kubernetes"], env={"PATH": no_kubectl}, capture_output=True
    )
    assert b"put it on PATH" in lacking.stderr
    elsewhere = ("submit", script, *FLAGS, "--to", "kubernetes", "--namespace", "nowhere")
    assert "create that namespace" in millrace.launch(*elsewhere, env=kubernetes.environment).wait(1).stderr
    assert "job.sql:1:" in submit(millrace.write("INSERT INTO nothing VALUES (1);"), *FLAGS, status=1).stderr
    anew = ("submit", "--to", "kubernetes", "/opt/load", "--installed", *FLAGS, "--", "--fresh")
    assert "give it to submit" in millrace.launch(*anew).wait(1).stderr
    limited = millrace.write(STREAM.replace("FROM src", "FROM src LIMIT 5"))
    assert "LIMIT on more than one worker" in submit(limited, *FLAGS, "-w", "2", status=3).stderr
    assert "cannot reach the state" in submit(limited, *FLAGS, "--fresh", status=1).stderr
    assert "LABEL is not set" in submit(millrace.write(BOUNDED), *FLAGS, status=1).stderr
    assert kubernetes.objects("statefulsets,jobs,secrets", "--namespace", space) == []
