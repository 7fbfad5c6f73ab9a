"""The manual's examples run and give what the pages show, and its links lead somewhere.

docs/development.md has the conventions. A query that needs only the example tables runs by itself. Every other block
must be claimed, by a test's `@runs` or by an entry of NOT_RUN_HERE.
"""

import json
import os
import re
import ssl
import subprocess
from base64 import b64encode
from decimal import Decimal
from http.server import HTTPServer

import pytest

from lab import ddl
from lab.handler import Handler, Reply
from lab.kafka import Record
from lab.manual import PAGES, anchors, blocks, find_block, links, rows_shown
from lab.millrace import Run, program
from lab.process import LOOPBACK, PATIENCE, ROOT, free_port, installed
from lab.schema_registry import SchemaRegistry
from lab.secure_kafka import PASSWORD, USER
from lab.server import PASSWORD as ADMIN_PASSWORD
from lab.terminal import Terminal

NOT_RUN_HERE = {
    ("README.md", "dev install"): "tests/test_package.py runs it",
    ("docs/install.md", "find_package"): "tests/test_package.py builds with it",
    ("docs/install.md", "g++"): "tests/test_package.py builds with it",
    ("README.md", "./dev demo"): "it starts these tests; tests/test_demo.py runs the demo",
    ("docs/install.md", "useradd"): "it changes the machine; tests/test_package.py verifies the units",
    ("docs/install.md", "docker build"): "it needs a container runtime",
    ("docs/clusters.md", "millrace submit"): "clusters are slow to start; tests/test_submit_*.py run these commands",
    ("docs/clusters.md", "worker 0: running"): "it shows a cluster of several nodes",
    ("docs/guarantees.md", "runtime_test"): "a long search, of which `./dev test` runs a part",
    ("docs/guarantees.md", "./dev faults"): "it takes many minutes; tests/test_faults.py runs short ones",
    ("docs/guarantees.md", "test_random_queries"): "a long search, of which `./dev test` runs a part",
    ("docs/performance.md", "./dev bench"): "it takes an hour, and needs Flink and an idle machine",
    ("docs/architecture.md", "per epoch"): "a diagram",
    ("docs/clickhouse.md", "jdbc:clickhouse:[http"): "a grammar",
    ("docs/library.md", "CREATE [TEMPORARY"): "a grammar",
    ("tests/conformance/README.md", "=== setup"): "a file format, which tests/test_conformance.py reads",
}
BLOCKS = [block for page in PAGES for block in blocks(page)]
NEEDS_MORE = re.compile(r"^-- (In|On) |USING LIBRARY|'connector' *= *'(?!filesystem'|datagen'|print')")
QUERIES = [block for block in BLOCKS if block.language == "sql" and not NEEDS_MORE.search(block.text)]
CLAIMED = {*QUERIES, *(find_block(page, word) for page, word in NOT_RUN_HERE)}

TABLES = {m[1]: m[0] for m in re.finditer(r"CREATE TABLE (\w+)[^;]*;", (ROOT / "docs/example-tables.sql").read_text())}
PRINTS = "CREATE TABLE sink WITH ('connector' = 'print') AS SELECT id FROM src;"
COUNTS_TO_SIX = {"connector": "datagen", "fields.id.kind": "sequence", "fields.id.start": 1, "fields.id.end": 6}
JOB = ddl.table("src", "id INT", COUNTS_TO_SIX) + PRINTS
JOB_ROWS = rows_shown("".join(f"+I[{number}]\n" for number in range(1, 7)))
BROKERS, DATABASE_HOSTS = r"kafka1:[^']*", r"(?<=://)[^/'\"]*(?=/shop)"


def runs(page, **words):
    """Claims the blocks of a page that hold these words, and gives them to the test as arguments of these names."""
    found = [find_block(page, word) for word in words.values()]
    CLAIMED.update(found)
    return pytest.mark.parametrize(list(words), [pytest.param(*found, id=page)])


def swap(text, replacements):
    """Puts the lab's servers and names in place of the page's. Each pattern must match, or a host could stay in."""
    for pattern, new in replacements.items():
        text, count = re.subn(pattern, str(new), text)
        assert count, f"nothing matches {pattern} in {text}"
    return text


@pytest.fixture
def reader(millrace):
    """`millrace` in a folder that is like docs/."""
    for name in ("example-data", "example-tables.sql"):
        (millrace.folder / name).symlink_to(ROOT / "docs" / name)
    return millrace


@pytest.fixture
def shell(millrace):
    """Starts commands in the test's folder."""

    def start(commands, **env):
        path = {"PATH": f"{program().parent}:{os.environ['PATH']}", "no_proxy": LOOPBACK}
        stem = millrace.folder / f"shell-{len(millrace.runs)}"
        millrace.runs.append(Run(["bash", "-ec", commands], stem, millrace.folder, path | env))
        return millrace.runs[-1]

    return start


def assert_result(reader, sql, shown, **env):
    own = re.findall(r"CREATE TABLE (\w+)", sql)
    others = reader.write("\n".join(table for name, table in TABLES.items() if name not in own), "init.sql")
    rows = rows_shown(reader.run(sql, "--init", others, "--output", "table", env=env).stdout)
    assert rows == rows_shown(shown) if shown else len(rows) > 1


def test_no_block_is_passed_over():
    assert [str(block) for block in BLOCKS if block not in CLAIMED] == []


# Queries, and what the program prints


@pytest.mark.parametrize("query", QUERIES, ids=str)
def test_a_query_gives_its_result(reader, query):
    assert_result(reader, query.text, query.result)


def test_each_example_table_is_used():
    assert TABLES
    assert set(TABLES) - {word for query in QUERIES for word in re.findall(r"\w+", query.text)} == set()


@runs("docs/sql.md", error="unknown column")
def test_an_error_in_a_script(reader, error):
    reader.write(error.text.splitlines()[1].strip())
    assert reader.launch("run", "job.sql", "-i", "example-tables.sql").wait(1).stderr == error.text


@runs("docs/running.md", lines='"columns"')
def test_output_as_json(millrace, lines):
    query = "SELECT NULLIF(1, 0) AS id, CAST(NULL AS STRING) AS note"
    assert millrace.run(query).stdout == lines.text


@runs("docs/shell.md", session="millrace>")
def test_a_session_in_the_shell(reader, session):
    command, shown = session.text.split("\n", 1)
    with Terminal([program(), *command.split()[2:]], reader.folder) as terminal:
        for prompt, typed in re.findall(r"^(millrace>| +->) (.*)", shown, re.MULTILINE):
            terminal.wait_for(prompt + "$")
            terminal.type(typed + "\r")
        terminal.wait_for(re.escape(shown))


@runs("docs/shell.md", table="verdict")
def test_checking_a_folder(millrace, shell, table):
    millrace.write(JOB, "jobs/copy.sql")
    hudi = ddl.table("t", "id INT", {"connector": "hudi", "path": "t"})
    millrace.write(f"{hudi}TABLE t;\n\nDELETE FROM t;", "jobs/report.sql")
    assert table.text in shell("millrace check --offline jobs/*.sql").wait(3).stdout


@runs("docs/state.md", error="does not fit this script")
def test_an_edit_that_does_not_fit_the_state(millrace, error):
    script = ddl.table("src", "region INT, n DOUBLE, m DOUBLE", {"connector": "datagen"})
    script += (
        "CREATE TABLE sink WITH ('connector' = 'print') AS SELECT region, SUM(n) AS total FROM src GROUP BY region"
    )
    run = millrace.start(script)
    run.wait_until(lambda: run.stdout)
    run.stop()
    millrace.write(script.replace("SUM(n)", "SUM(m)"))
    assert error.text in millrace.launch("run", "job.sql").wait(1).stderr


# Commands


@runs("docs/running.md", commands="millrace run job.sql")
@runs("docs/moving-from-flink.md", checks="millrace check --offline")
def test_checking_and_running(millrace, shell, commands, checks):
    millrace.write(JOB)
    millrace.write(JOB, "jobs/orders.sql")
    assert "at least once" in shell(checks.text).wait().stdout
    assert rows_shown(shell(commands.text).wait().stdout) == JOB_ROWS


@runs("docs/workers.md", pair="--worker 0/2", revised="MILLRACE_REVISION=")
def test_workers_on_hdfs(millrace, shell, hdfs, pair, revised):
    millrace.write(JOB)
    workers = [shell(line, HADOOP_CONF_DIR=str(hdfs.conf)) for line in pair.text.splitlines()]
    third = shell(swap(revised.text, {"/orders": "/revised"}), HADOOP_CONF_DIR=str(hdfs.conf))
    assert rows_shown("".join(worker.wait().stdout for worker in workers)) == JOB_ROWS
    assert rows_shown(third.wait().stdout).total() == 2


@runs("docs/server.md", command="millrace server")
def test_starting_the_server(shell, command):
    port = free_port()
    server = shell("exec " + swap(command.text, {"8080": port, "/var/lib/millrace": "data"}))
    server.wait_until(lambda: f"http://{LOOPBACK}:{port}" in server.stderr + server.stdout)
    assert "one-time password" in server.stop().stderr + server.stdout


@runs("docs/server.md", commands="millrace job login")
def test_a_job_on_the_server(millrace, shell, job_server, commands):
    millrace.write(JOB, "orders.sql")
    typed = f"exec <<<{ADMIN_PASSWORD}\n"
    output = shell(typed + swap(commands.text, {"127.0.0.1:8080": job_server.address})).wait().stdout
    assert rows_shown(output) == JOB_ROWS
    assert job_server.admin.wait_for(2, "finished")["name"] == "answer"


@runs("docs/server.md", event='"event"')
def test_a_webhooks_event(job_server, event):
    received = []

    class Receiver(Handler):
        def answer(self, request):
            received.append(json.loads(request.body))
            return Reply(200)

    with HTTPServer((LOOPBACK, 0), Receiver) as receiver:
        admin, receiver.timeout = job_server.admin, PATIENCE
        admin.call("createApplication", {"name": "shop"})
        admin.call(
            "updateApplication", {"webhook_url": f"http://{LOOPBACK}:{receiver.server_port}"}, application="shop"
        )
        admin.start(job := admin.add_job("orders", "SELECT nothing", application="shop"), "failed")
        receiver.handle_request()
    (got,) = received
    shown = json.loads(event.text.replace("...", got["message"]))
    assert got == shown | {"time": got["time"], "job": job}


def flags_by_command(millrace, *command):
    text = millrace.launch(*command, "--help").wait().stdout
    yield command, set(re.findall(r"^  (?:-\w,)? +(--[a-z-]+)", text, re.MULTILINE)) - {"--help", "--version"}
    for name in re.findall(r"^  ([a-z]+) ", text.partition("SUBCOMMANDS:")[2], re.MULTILINE):
        yield from flags_by_command(millrace, *command, name)


def test_the_manual_and_the_help_have_the_same_flags(millrace):
    commands = dict(flags_by_command(millrace))
    manual = "".join((ROOT / page).read_text() for page in PAGES)
    assert set().union(*commands.values()) - set(re.findall(r"--[a-z-]+", manual)) == set()
    for words in re.findall(r"\bmillrace ([a-z][^`#\n]*?)(?: -- |[`#\n])", manual):
        command = next(filter(commands.__contains__, [tuple(words.split()[:2]), tuple(words.split()[:1]), ()]))
        assert set(re.findall(r"--[a-z-]+", words)) <= commands[command] or not command, words


@runs("docs/development.md", code="def test_")
def test_the_sample_test(millrace, kafka, topic, clickhouse, proxy, table, code):
    defined = {}
    exec(code.text, defined)
    defined["test_a_refused_insert_is_sent_again"](millrace, kafka, topic, clickhouse, proxy, table)


# Kafka


@pytest.fixture
def kafka(secure_kafka):
    """One broker serves the examples with and without security."""
    return secure_kafka


@pytest.fixture
def on_topic(kafka, topic):
    """Moves an example to the test's topic."""
    return lambda example, at=kafka: swap(
        example.text, {BROKERS: at.address, r"'topic' *= '.*?'": f"'topic' = '{topic}'"}
    )


@runs("docs/kafka.md", orders="TABLE orders")
def test_a_kafka_table_is_written_and_read(millrace, kafka, topic, on_topic, orders):
    millrace.run(on_topic(orders) + "INSERT INTO orders VALUES (1, 9.5, TO_TIMESTAMP_LTZ(1000, 3))")
    assert [(json.loads(m.value()), m.timestamp()[1]) for m in kafka.read(topic)] == [({"id": 1, "total": 9.5}, 1000)]
    rows = millrace.run(on_topic(orders) + "SELECT * FROM orders LIMIT 1").rows
    assert rows == [["1", "9.50", "1970-01-01 00:00:01.000"]]


@runs("docs/kafka.md", lamps="TABLE lamps")
def test_upsert_kafka(millrace, kafka, topic, on_topic, lamps):
    millrace.run(on_topic(lamps) + "INSERT INTO lamps VALUES (1, 'red')")
    assert [(m.key(), m.value()) for m in kafka.read(topic)] == [(b'{"id":1}', b'{"id":1,"hue":"red"}')]
    assert millrace.start(on_topic(lamps) + "TABLE lamps").wait_for_rows(1) == [["1", "red"]]


@runs("docs/kafka.md", invoices="TABLE invoices")
def test_kafka_with_a_password(millrace, kafka, topic, on_topic, invoices):
    kafka.send(topic, [{"id": 1}])
    script = swap(on_topic(invoices, kafka.sasl_tls), {"billing": USER}) + "SELECT * FROM invoices LIMIT 1"
    env = {"KAFKA_PASSWORD": PASSWORD, "SSL_CERT_FILE": str(kafka.folder / "ca.crt")}
    assert millrace.run(script, env=env).rows == [["1"]]


@runs("docs/kafka.md", command="KRB5_CLIENT_KTNAME=")
def test_kafka_with_kerberos(millrace, shell, kafka, topic, kdc, keytab, command):
    kafka.send(topic, [{"id": number} for number in range(1, 7)])
    (millrace.folder / "krb5.conf").symlink_to(kdc.config)
    (millrace.folder / "user.keytab").symlink_to(keytab)
    secure = {"properties.security.protocol": "SASL_PLAINTEXT", "properties.kerberos.domain.name": kafka.sasl.domain}
    millrace.write(ddl.kafka_source(kafka.sasl, topic, "id INT", secure, bounded=True) + PRINTS)
    assert rows_shown(shell(command.text, **kdc.environment).wait().stdout) == JOB_ROWS


@runs("docs/avro.md", orders="TABLE orders")
def test_avro_with_a_registry(millrace, kafka, on_topic, orders):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(kafka.folder / "server.pem")
    env = {"REGISTRY_LOGIN": "user:secret", "SSL_CERT_FILE": str(kafka.folder / "ca.crt")}
    with SchemaRegistry("Basic " + b64encode(b"user:secret").decode(), tls) as registry:
        script = swap(on_topic(orders), {"https://[^']*": registry.url})
        millrace.run(script + "INSERT INTO orders VALUES (1, 9.5)", env=env)
        assert millrace.run(script + "SELECT * FROM orders LIMIT 1", env=env).rows == [["1", "9.50"]]


@runs("docs/cdc.md", query="TABLE orders")
def test_changes_from_debezium(millrace, kafka, topic, on_topic, query):
    new, paid = {"id": 1, "status": "new"}, {"id": 1, "status": "paid"}
    kafka.send(
        topic, [{"op": "c", "after": new}, {"op": "u", "before": new, "after": paid}, {"op": "d", "before": paid}]
    )
    run = millrace.start(on_topic(query))
    assert run.wait_for_rows(2) == [["1", "paid"]] * 2
    assert run.changes[1][0] == "-D"


@runs("docs/time.md", line="too late")
def test_a_late_row(millrace, kafka, topic, line):
    kafka.send(topic, [{"ts": f"2024-05-01 10:00:{second}"} for second in ("10", "34", "02")])
    source = ddl.kafka_source(
        kafka, topic, "ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND", bounded=True
    )
    run = millrace.run(source + "SELECT COUNT(*) FROM src GROUP BY TUMBLE(ts, INTERVAL '10' SECOND)")
    assert swap(line.text, {"clicks": topic}) in run.stderr


@pytest.fixture
def quantities(kafka, unique):
    """Gives a topic that has this quantity at offset 17 of partition 2, and its table."""

    def fill(quantity):
        topic = unique("topic")
        kafka.create(topic, 3)
        kafka.send(topic, [Record({"id": 2, "qty": qty}, partition=2) for qty in [1] * 17 + [quantity]])
        return topic, ddl.kafka_source(kafka, topic, "id INT, qty INT", bounded=True)

    return fill


# ClickHouse


def in_shop(clickhouse, statement):
    for each in ("DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop", statement):
        clickhouse.sql(each)


@runs("docs/clickhouse.md", target="TABLE shop.orders", sink="TABLE orders_out")
def test_a_clickhouse_table_is_written_exactly_once(millrace, clickhouse_with_login, target, sink):
    server = clickhouse_with_login
    in_shop(server, target.text)
    script = swap(sink.text, {DATABASE_HOSTS: server.address})
    script += "INSERT INTO orders_out VALUES (1, 9.5, TIMESTAMP '2024-05-01 10:00:00.123')"
    assert "exactly once" in millrace.run(script, env={"CLICKHOUSE_PASSWORD": server.password}).stderr
    assert server.sql("SELECT id, total, toString(placed, 'UTC') FROM shop.orders") == "1\t9.5\t2024-05-01 10:00:00.123"


@runs("docs/clickhouse.md", target="TABLE shop.stock", sink="TABLE stock")
def test_clickhouse_replaces_rows(millrace, clickhouse, target, sink):
    in_shop(clickhouse, target.text)
    for quantity in (5, 3):
        millrace.run(
            swap(sink.text, {DATABASE_HOSTS: clickhouse.address}) + f"INSERT INTO stock VALUES (1, {quantity})"
        )
    assert clickhouse.rows("SELECT id, qty FROM shop.stock FINAL") == [(1, 3)]


@runs("README.md", in_readme="does not fit")
@runs("docs/clickhouse.md", in_connector="does not fit")
@runs("docs/running.md", error="does not fit", guarantee="sink orders_out")
def test_clickhouses_messages(millrace, clickhouse, quantities, in_readme, in_connector, error, guarantee):
    in_shop(clickhouse, "CREATE TABLE shop.orders (id Int32, qty UInt32) ENGINE = MergeTree ORDER BY id")
    topic, source = quantities(-7)
    sink = ddl.clickhouse_sink(clickhouse, "shop.orders", "id INT, qty INT", name="orders_out")
    log = millrace.run(source + sink + "INSERT INTO orders_out TABLE src", status=1).stderr
    for message in (in_readme, in_connector, error):
        assert swap(message.text, {"orders": topic}) in log
    assert swap(guarantee.text, {"ch1:8123": clickhouse.address, r"\.\.\.\n": ""}) in log
    assert clickhouse.count("shop.orders") == 17


# PostgreSQL


@pytest.fixture
def shop(postgres):
    """A session in a new database, with the role `reader` and no rights for it."""
    postgres.sql("CREATE DATABASE shop")
    postgres.sql("CREATE ROLE reader LOGIN PASSWORD 'secret'")
    with postgres.connect("shop") as session:
        yield session
    postgres.sql("DROP DATABASE shop WITH (FORCE)")
    postgres.sql("DROP ROLE reader")


@runs("docs/postgres.md", source="TABLE sales.customers", customers="TABLE customers")
def test_a_postgres_table_is_read(millrace, postgres, shop, source, customers):
    shop.execute(source.text + "INSERT INTO sales.customers VALUES (1, 'bakery')")
    script = swap(customers.text, {DATABASE_HOSTS: postgres.address}) + "TABLE customers"
    assert millrace.run(script, env={"DB_PASSWORD": "secret"}).rows == [["1", "bakery"]]


@runs("docs/sql.md", goods="INSERT INTO goods", join="LEFT JOIN goods")
def test_a_lookup_join(reader, postgres, shop, goods, join):
    shop.execute(goods.text + "GRANT SELECT ON goods TO reader")
    assert_result(reader, swap(join.text, {DATABASE_HOSTS: postgres.address}), join.result, DB_PASSWORD="secret")


def shop_table(postgres, name, columns):
    login = {"url": f"jdbc:postgresql://{postgres.address}/shop", "username": "reader", "password": "secret"}
    return ddl.table(name, columns, postgres.options("orders") | login)


@runs("docs/postgres.md", progress="TABLE millrace_progress")
def test_the_owner_makes_exactly_once_possible(millrace, postgres, shop, progress):
    shop.execute("CREATE TABLE orders (total numeric); GRANT INSERT ON orders TO reader")
    script = shop_table(postgres, "sink", "total DECIMAL(9, 2)") + "INSERT INTO sink VALUES (9.5)"
    assert ": at least once" in millrace.run(script).stderr
    shop.execute(swap(progress.text, {"writer": "reader"}))
    assert ": exactly once" in millrace.run(script).stderr
    assert shop.execute("TABLE orders").fetchall() == [(Decimal("9.5"),)] * 2


@runs("docs/postgres.md", reading="2147483648", writing="70000")
def test_postgress_messages(millrace, postgres, shop, quantities, reading, writing):
    shop.execute("CREATE TABLE orders (id int, qty smallint); GRANT ALL ON orders TO reader")
    topic, source = quantities(70000)
    orders = shop_table(postgres, "sink", "id INT, qty INT")
    assert swap(writing.text, {"orders": topic}) in millrace.run(source + orders + ddl.COPY, status=1).stderr
    shop.execute("""TRUNCATE orders; ALTER TABLE orders ADD PRIMARY KEY (id), ALTER qty TYPE bigint;
        INSERT INTO orders VALUES (10, 1), (20, 2147483648)""")
    assert reading.text in millrace.run(orders + "TABLE sink", status=1).stderr


@runs("docs/running.md", line='"origin"')
def test_diverting_a_row(millrace, postgres, shop, quantities, line):
    shop.execute("CREATE TABLE orders (id int, qty int CHECK (qty > 0)); GRANT ALL ON orders TO reader")
    topic, source = quantities(-7)
    millrace.run(source + shop_table(postgres, "sink", "id INT, qty INT") + ddl.COPY, status=1)
    millrace.launch("state", "divert", "job.sql", "--to", "rows").wait()
    assert (millrace.folder / "rows").read_text() == swap(line.text, {"orders": topic})


@runs("docs/sandbox.md", orders="'connection'")
def test_a_saved_connection(job_server, postgres, shop, orders):
    shop.execute("CREATE TABLE orders (id bigint, total numeric); GRANT ALL ON orders TO reader")
    login = {"url": f"jdbc:postgresql://{postgres.address}/shop", "username": "reader", "password": "secret"}
    admin = job_server.admin
    admin.call("saveConnection", {"kind": "postgres", "options": login}, application="default", name="warehouse")
    admin.start(admin.add_job("job", orders.text + "INSERT INTO orders VALUES (1, 9.5)"), "finished")
    assert shop.execute("TABLE orders").fetchall() == [(1, Decimal("9.5"))]


# C++


@pytest.fixture(scope="module")
def link():
    """The compiler's arguments for the library beside the program."""
    if "MILLRACE" not in os.environ:
        subprocess.run([ROOT / "dev", "build", "millrace_library"], check=True)
    library, runtime = program().parent, installed("MILLRACE_TOOLS") / "lib"
    return [library / "libmillrace.so", runtime / "libstdc++.so.6", f"-Wl,-rpath,{library}:{runtime}"]


@pytest.fixture
def compiled(reader, shell, link):
    """Compiles a program with the system's compiler, and starts it."""

    def start(code, **env):
        source = reader.write(code, "job.cc")
        subprocess.run(
            ["/usr/bin/g++", "-std=c++20", f"-I{ROOT}/include", source, *link], cwd=reader.folder, check=True
        )
        return shell("./a.out", **env)

    return start


@runs("docs/library.md", code="int main")
def test_the_first_program(compiled, code):
    assert compiled(code.text).wait().stdout == code.result


@runs("docs/library.md", source="class Countdown", sink="JdbcSink", functions="add_function", query="upto(quantity)")
@runs("docs/library.md", error="unlucky")
def test_the_parts_of_a_program(compiled, clickhouse_with_login, source, sink, functions, query, error):
    server = clickhouse_with_login
    in_shop(server, "CREATE TABLE shop.names (id Int32, name String) ENGINE = MergeTree ORDER BY id")
    code = f"""#include <millrace/millrace.h>
        #include <ranges>
        #include <stdexcept>
        {source.text}
        struct Name {{ int32_t id; std::string name; }};
        int main(int argc, char** argv) {{
          return millrace::run(argc, argv, [](millrace::Environment& env) {{
            auto unlucky = env.from_range(0, 9000).map([](int n) {{
              return n == 5000 ? throw std::runtime_error("an unlucky number") : n;
            }});
            {functions.text}
            env.execute_sql(R"sql({query.text})sql");
            auto stream = env.from_source<Countdown>(3).map([](int n) {{ return Name{{n, std::string(n, 'a')}}; }});
            {swap(sink.text, {DATABASE_HOSTS: server.address})}
            env.execute_sql("SET 'parallelism.default' = '1'");  // Ends the statement set.
            unlucky.discard();
          }});
        }}"""
    run = compiled(code, CLICKHOUSE_PASSWORD=server.password).wait(1)
    assert error.text in run.stderr
    assert rows_shown(run.stdout) == rows_shown(query.result)
    assert server.rows("SELECT * FROM shop.names ORDER BY id") == [(1, "a"), (2, "aa"), (3, "aaa")]


@runs("docs/library.md", code="MILLRACE_EXPORT_FUNCTION", command="-shared", query="FUNCTION twice")
def test_a_library_of_functions(reader, shell, code, command, query):
    reader.write(code.text, "shop.cc")
    shell(command.text, PREFIX=str(ROOT), PATH="/usr/bin:/bin").wait()
    assert_result(reader, query.text, query.result)


# Links


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target.read_text()))


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_lead_somewhere(page):
    relative = [link for link in links((ROOT / page).read_text()) if not re.match(r"\w+:", link)]
    assert [link for link in relative if not leads_somewhere(ROOT / page, link)] == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# `OVER` and Top-N\n[a](#over-and-top-n) [b](page.md#gone) `c[1](2)` ![d](d.png)\n```\n# gone\n```"
    )
    assert {link: leads_somewhere(page, link) for link in links(page.read_text())} == {
        "#over-and-top-n": True,
        "page.md#gone": False,
        "d.png": False,
    }
