"""SASL and TLS against a real broker and a real KDC."""

import pytest

from lab import ddl
from lab.hosted import credential
from lab.kdc import REALM
from lab.process import wait_until
from lab.secure_kafka import KEY_PASSWORD, ODD_USER, PASSWORD, STORE_PASSWORD, USER

WRONG = "canary-plum-0"
PLAIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
SCRAM = "org.apache.flink.kafka.shaded.org.apache.kafka.common.security.scram.ScramLoginModule required"
KRB5 = "com.sun.security.auth.module.Krb5LoginModule required"
SELECT = "SELECT * FROM src;"
TRUST = {"ssl.truststore.location": "@ca.crt"}


@pytest.fixture(scope="module")
def kafka(secure_kafka):
    return secure_kafka


@pytest.fixture(scope="module")
def seeded(kafka):
    """A topic with one record."""
    kafka.create("seeded")
    kafka.send("seeded", [{"id": 1}])
    return "seeded"


@pytest.fixture(autouse=True)
def isolated(monkeypatch, kdc, millrace):
    """Gives every run the lab's realm, and checks that none shows a password."""
    for name, value in kdc.environment.items():
        monkeypatch.setenv(name, value)
    yield
    for run in millrace.runs:
        assert "canary-plum" not in run.stdout + run.stderr


@pytest.fixture
def options(kafka):
    """A table's options for a listener. @NAME is the path of a file of the broker's, and <NAME is its text."""

    def fill_in(value):
        if value.startswith("@"):
            return kafka.folder / value[1:]
        return (kafka.folder / value[1:]).read_text() if value.startswith("<") else value

    def options(listener, properties):
        given = {"security.protocol": listener.protocol, **properties}
        return {f"properties.{name}": fill_in(value) for name, value in given.items()}

    return options


@pytest.fixture
def source(kafka, seeded, options):
    def source(listener, properties):
        listener = getattr(kafka, listener)
        return ddl.kafka_source(listener, seeded, "id INT", options(listener, properties), bounded=True)

    return source


def password(mechanism, secret=PASSWORD):
    module = PLAIN if mechanism == "PLAIN" else SCRAM
    return {"sasl.mechanism": mechanism, "sasl.jaas.config": f'{module} username="{USER}" password="{secret}";'}


def kerberos(keytab, domain="hadoop.orchard.test", principal=USER):
    jaas = f'{KRB5} useKeyTab=true storeKey=true keyTab="{keytab}" principal="{principal}@{REALM}";'
    return {"sasl.jaas.config": jaas, "kerberos.domain.name": domain}


def store(kind, name, secret=STORE_PASSWORD):
    return {f"ssl.{kind}store.location": f"@{name}", f"ssl.{kind}store.password": secret}


ODD_LOGIN = rf"""{PLAIN} /* a comment */ \
    username = '{ODD_USER}'
    password="canary-plum \"\65\"; it's=\\é" ;"""


@pytest.mark.parametrize(
    ("listener", "properties"),
    [
        ("sasl", password("PLAIN")),
        ("sasl", {"sasl.mechanism": "PLAIN", "sasl.jaas.config": ODD_LOGIN}),
        ("sasl", password("SCRAM-SHA-256")),
        ("sasl_tls", password("SCRAM-SHA-512") | TRUST),
        ("tls", store("trust", "trust.jks") | {"ssl.truststore.type": "JKS", "ssl.protocol": "TLSv1.3"}),
        ("tls", {"ssl.truststore.location": "@trust.jks"}),
        ("tls", store("trust", "trust.p12")),
        ("tls", {"ssl.truststore.certificates": "<ca.crt"}),
        ("mutual_tls", TRUST | store("key", "client.p12")),
        ("mutual_tls", TRUST | store("key", "client.jks") | {"ssl.key.password": KEY_PASSWORD}),
        ("mutual_tls", TRUST | {"ssl.keystore.location": "@client.pem", "ssl.keystore.type": "PEM"}),
        (
            "mutual_tls",
            TRUST
            | {"ssl.keystore.key": "<sealed.key", "ssl.keystore.certificate.chain": "<client.crt"}
            | {"ssl.key.password": KEY_PASSWORD},
        ),
    ],
)
def test_logins_and_stores(millrace, source, listener, properties):
    assert millrace.run(source(listener, properties) + SELECT).rows == [["1"]]


def test_a_password_from_the_environment(millrace, source):
    script = source("sasl", password("SCRAM-SHA-512", "${env:KAFKA_PASSWORD}")) + SELECT
    assert millrace.run(script, env={"KAFKA_PASSWORD": PASSWORD}).rows == [["1"]]


@pytest.mark.parametrize("line_break", [" ", "\\n", " \\\r\n  "])
def test_pem_text_as_it_is_pasted(millrace, kafka, source, line_break):
    text = (kafka.folder / "ca.crt").read_text().replace("\n", line_break)
    assert millrace.run(source("tls", {"ssl.truststore.certificates": text}) + SELECT).rows == [["1"]]


def test_the_environment_names_the_default_authorities(millrace, kafka, source):
    assert millrace.run(source("tls", {}) + SELECT, env={"SSL_CERT_FILE": f"{kafka.folder}/ca.crt"}).rows == [["1"]]


def test_a_certificate_must_name_the_host_unless_that_is_turned_off(millrace, kafka, source):
    by_name = TRUST | {"bootstrap.servers": f"localhost:{kafka.tls.port}", "broker.address.family": "v4"}
    assert "names another host" in millrace.run(source("tls", by_name) + SELECT, status=1).stderr
    unchecked = by_name | {"ssl.endpoint.identification.algorithm": ""}
    assert millrace.run(source("tls", unchecked) + SELECT).rows == [["1"]]


@pytest.mark.parametrize("origin", ["jaas", "settings", "client keytab", "ticket cache"])
def test_kerberos_credentials(millrace, kdc, keytab, source, origin):
    properties = kerberos(keytab, domain="") if origin == "jaas" else {}
    login = {"security.kerberos.login.keytab": keytab, "security.kerberos.login.principal": USER}
    settings = ddl.settings(login) if origin == "settings" else ""
    env = {
        "client keytab": {"KRB5_CLIENT_KTNAME": str(keytab)},
        "ticket cache": {"KRB5CCNAME": kdc.kinit(USER, keytab)},
    }
    run = millrace.run(settings + source("sasl_by_host", properties) + SELECT, env=env.get(origin))
    assert run.rows == [["1"]]


def test_two_domains_and_principals_in_one_job(millrace, kafka, kdc, keytab, source, options, topic):
    other = options(kafka.sasl_tls, kerberos(kdc.add("packer"), "hadoop.meadow.test", "packer") | TRUST)
    once = {"sink.delivery-guarantee": "exactly-once", "sink.transactional-id-prefix": topic}
    millrace.run(
        source("sasl", kerberos(keytab)) + ddl.kafka_sink(kafka.sasl_tls, topic, "id INT", other | once) + ddl.COPY
    )
    assert [message.value() for message in wait_until(lambda: kafka.read(topic), "the commit")] == [b"1"]
    assert kdc.tickets_issued("packer") == 1


def test_upsert_kafka(millrace, kafka, source, options, topic):
    upsert = {"connector": "upsert-kafka", "format": None, "key.format": "json", "value.format": "json"}
    upsert |= options(kafka.sasl_tls, password("SCRAM-SHA-256") | TRUST)
    columns = "id INT, PRIMARY KEY (id) NOT ENFORCED"
    millrace.run(source("plain", {}) + ddl.kafka_sink(kafka.sasl_tls, topic, columns, upsert) + ddl.COPY)
    back = ddl.kafka_source(kafka.sasl_tls, topic, columns, upsert | {"scan.startup.mode": None}, bounded=True)
    assert millrace.run(back + SELECT, "--fresh").rows == [["1"]]


def test_jobs_outlive_their_tickets_and_a_restart_of_the_broker(millrace, kafka, kdc, options, topic):
    script = ddl.kafka_source(
        kafka.sasl, topic, "id INT", options(kafka.sasl, {"kerberos.domain.name": kafka.sasl.domain})
    )
    environments = {
        "brief": {"KRB5_CLIENT_KTNAME": str(kdc.add("brief", ticket_seconds=6))},
        "cached": {"KRB5CCNAME": kdc.kinit("cached", kdc.add("cached", ticket_seconds=6))},
    }
    runs = [
        millrace.start(millrace.write(script + SELECT, f"{name}.sql"), env=env) for name, env in environments.items()
    ]
    lost = kdc.add("lost", ticket_seconds=6)
    doomed = millrace.start(ddl.settings({"security.kerberos.login.keytab": lost}) + script + SELECT)
    kafka.send(topic, [{"id": 1}])
    doomed.wait_for_rows(1)
    lost.unlink()
    doomed.wait_for_log("warning: Kerberos: cannot read .* the present ticket lasts another")
    doomed.wait_for_log("warning: Kerberos: .* a new one needs a ticket")
    for name, run in zip(environments, runs, strict=True):
        run.wait_for_rows(1)
        run.wait_until(lambda name=name: kdc.tickets_issued(name) >= 4, "the first ticket to expire")
    kafka.kill()
    kafka.start()
    kafka.send(topic, [{"id": 2}])
    for run in runs:
        assert run.wait_for_rows(2) == [["1"], ["2"]]
        run.stop()
    assert f"cannot read the keytab {lost}" in doomed.wait(1).stderr.partition("error: ")[2]


def test_a_kdc_that_is_away_is_waited_for(millrace, kdc, keytab, source):
    kdc.stop()
    try:
        run = millrace.start(source("sasl", kerberos(keytab)) + SELECT)
        run.wait_for_log("Cannot contact any KDC")
    finally:
        kdc.start()
    assert run.wait().rows == [["1"]]


@pytest.fixture
def refusals(millrace, kafka, seeded, source, options):
    """What `run` says about a source, and `check` about a sink."""

    def refusals(listener, properties):
        target = getattr(kafka, listener)
        sink = ddl.kafka_sink(target, seeded, "id INT", options(target, properties))
        runs = [
            millrace.run(source(listener, properties) + SELECT, status=1),
            millrace.check(sink + "INSERT INTO sink VALUES (1);", status=1),
        ]
        assert "trying again" not in runs[0].stderr
        return [run.stdout + run.stderr for run in runs]

    return refusals


@pytest.mark.parametrize(
    ("listener", "properties", "message"),
    [
        ("sasl", password("PLAIN", WRONG), "check 'properties.sasl.jaas.config'"),
        ("sasl", password("SCRAM-SHA-512", WRONG), "check 'properties.sasl.jaas.config'"),
        ("sasl_by_host", password("PLAIN"), "check 'properties.sasl.mechanism'"),
        ("sasl", {}, "there is no valid ticket"),
        ("sasl", kerberos("absent.keytab"), "cannot read the keytab absent.keytab of 'properties.sasl.jaas.config'"),
        ("tls", {}, "is not trusted"),
        ("mutual_tls", TRUST, "'properties.ssl.keystore.location'"),
        ("tls", store("trust", "trust.jks", WRONG), "'properties.ssl.truststore.password' is wrong"),
        ("tls", store("trust", "trust.p12", WRONG), "'properties.ssl.truststore.password' is wrong"),
        ("tls", store("trust", "absent.jks"), "option 'properties.ssl.truststore.location': cannot open"),
        ("tls", store("trust", "server.properties"), "is not JKS, PKCS12 or PEM"),
        ("tls", store("key", "trust.jks"), "holds no private key"),
        ("tls", store("key", "client.jks") | {"ssl.key.password": WRONG}, "'properties.ssl.key.password' is wrong"),
        ("sasl", {"security.protocol": "PLAINTEXT"}, "speaks SASL_PLAINTEXT, but 'properties.security.protocol'"),
        ("tls", {"security.protocol": "PLAINTEXT"}, "speaks SSL, but"),
        ("mutual_tls", {"security.protocol": "PLAINTEXT"}, "speaks SSL or SASL_SSL, but"),
        ("plain", {"security.protocol": "SSL"}, "speaks PLAINTEXT, but"),
        ("sasl_tls", TRUST | {"security.protocol": "SSL"}, "speaks SASL_SSL, but"),
        ("plain", password("PLAIN") | {"security.protocol": "SASL_PLAINTEXT"}, "'properties.security.protocol'"),
        ("sasl", {"sasl.mechanism": "PLAIN"}, "'properties.sasl.jaas.config' is missing"),
        ("sasl", password("PLAIN", f'{WRONG}"'), 'must list its options as name="value"'),
        ("sasl", {"sasl.jaas.config": password("PLAIN")["sasl.jaas.config"]}, "is GSSAPI by default"),
        ("tls", {"ssl.truststore.pasword": WRONG}, "did you mean 'properties.ssl.truststore.password'?"),
    ],
)
def test_refusals_are_final_and_name_the_option(refusals, listener, properties, message):
    for output in refusals(listener, properties):
        assert message in output


def test_unknown_principals(refusals, keytab):
    for output in refusals("sasl", kerberos(keytab, domain="hadoop.nowhere.test")):
        assert "kafka/hadoop.nowhere.test" in output
        assert "'properties.kerberos.domain.name'" in output
    for output in refusals("sasl", kerberos(keytab, principal="stranger")):
        assert f"cannot log in with the keytab {keytab} of 'properties.sasl.jaas.config'" in output


def test_other_mechanisms_are_unsupported(millrace, source):
    assert "OAUTHBEARER" in millrace.run(source("sasl", {"sasl.mechanism": "OAUTHBEARER"}) + SELECT, status=3).stderr


@pytest.fixture
def mrs(kafka, keytab, options, monkeypatch):
    """The three options of a job for Huawei MRS in secure mode, which names no credentials."""
    monkeypatch.setenv("KRB5_CLIENT_KTNAME", str(keytab))
    return options(kafka.sasl, {"sasl.kerberos.service.name": "kafka", "kerberos.domain.name": kafka.sasl.domain})


def test_an_mrs_job_into_clickhouse(millrace, kafka, topic, clickhouse, table, mrs):
    clickhouse.create(table, "id Int8, price Decimal(9, 2)")
    kafka.send(topic, [{"id": "3", "price": "1.25"}])
    columns = "id TINYINT, price DECIMAL(9, 2)"
    sink = ddl.clickhouse_sink(clickhouse, table, columns, {"sink.buffer-flush.max-rows": 0})
    millrace.run(ddl.kafka_source(kafka.sasl, topic, columns, mrs, bounded=True) + sink + ddl.COPY)
    assert clickhouse.sql(f"SELECT id, price FROM {table}").split() == ["3", "1.25"]


def test_mrs_jobs_into_out_of_and_through_a_database(millrace, kafka, topic, unique, postgres, table, mrs):
    postgres.create(table, "id int PRIMARY KEY, name varchar(32)")
    kafka.send(topic, ["7,Ada"])
    kafka.create(out := unique("out"))
    columns = "id INT, name VARCHAR(32)"
    csv = mrs | {"format": None, "value.format": "csv"}
    tables = (
        ddl.kafka_source(kafka.sasl, topic, f"{columns}, seen AS PROCTIME()", csv, bounded=True)
        + ddl.kafka_sink(kafka.sasl, out, columns, csv)
        + ddl.table("people", columns, postgres.options(table))
    )
    for statement in (
        "INSERT INTO people SELECT id, name FROM src",
        "INSERT INTO sink SELECT * FROM people",
        "INSERT INTO sink SELECT s.id + 1, p.name FROM src s JOIN people FOR SYSTEM_TIME AS OF s.seen p ON s.id = p.id",
    ):
        millrace.run(f"{tables}{statement};", "--fresh")
    assert [message.value() for message in kafka.read(out)] == [b"7,Ada", b"8,Ada"]


def test_uploaded_credentials_serve_a_hosted_job(hosted, kafka, kdc, keytab, topic, clickhouse, table, mrs):
    clickhouse.create(table, "id Int32")
    kafka.send(topic, [{"id": 3}])
    sql = ddl.kafka_source(kafka.sasl, topic, "id INT", mrs, bounded=True)
    sql += ddl.clickhouse_sink(clickhouse, table, "id INT") + ddl.COPY
    assert "this application has no keytab" in hosted.ask("check", sql=sql)["problems"][0]["message"]
    uploads = [credential("keytab", keytab, principal=USER), credential("krb5_conf", kdc.config)]
    assert hosted.start(sql, credentials=uploads).wait()["state"] == "finished"
    assert clickhouse.column(f"SELECT id FROM {table}") == [3]


@pytest.mark.parametrize(
    ("listener", "properties"),
    [
        ("mutual_tls", {}),
        ("mutual_tls", {"ssl.truststore.location": "/opt/trust.p12", "ssl.keystore.location": "client.p12"}),
        ("sasl_tls", kerberos(f"/opt/{USER}.keytab", "hadoop.meadow.test")),
    ],
)
def test_a_hosted_job_may_name_uploaded_files(hosted, kafka, kdc, keytab, source, listener, properties):
    uploads = [
        credential("trust_store", kafka.folder / "trust.p12", password=STORE_PASSWORD),
        credential("key_store", kafka.folder / "client.p12", password=STORE_PASSWORD),
        credential("keytab", keytab),
        credential("krb5_conf", kdc.config),
    ]
    preview = hosted.preview(source(listener, properties) + SELECT, credentials=uploads)
    assert (preview.get("problem"), [row["values"] for row in preview["rows"]]) == (None, [["1"]])
