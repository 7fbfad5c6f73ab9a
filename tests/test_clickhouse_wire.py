"""URLs, logins, TLS and compression, mostly against the real server."""

import dataclasses
import random

import pytest

from lab import ddl
from lab.handler import Reply
from lab.proxy import FaultProxy, any_request

ONE_ROW = "INSERT INTO sink VALUES (1);"


@pytest.fixture
def real(debian_clickhouse):
    return debian_clickhouse


@pytest.fixture
def insert_one(millrace, real, table):
    """Inserts one row through a URL, in which {0} stands for the server."""
    real.create(table, "id Int32")

    def insert_one(url, status=0, **options):
        sink = ddl.clickhouse_sink(real, table, "id INT", {"url": url.format(real), **options})
        run = millrace.run(sink + ONE_ROW, status=status)
        assert real.count(table) == (1 if status == 0 else 0)
        assert real.password not in run.stderr
        return run

    return insert_one


@pytest.mark.parametrize(
    "url",
    [
        " jdbc:ch://{0.address} ",
        "jdbc:clickhouse://{0.address}/default?compress=0&use_server_time_zone=false&max_threads=1",
        "jdbc:clickhouse://{0.https_address}/default?ssl=true&sslmode=none",
        "jdbc:ch:https://{0.https_address}?sslrootcert={0.ca_file}",
    ],
)
def test_urls_that_work(insert_one, url):
    insert_one(url)


def test_the_login_may_be_in_the_url_but_travels_in_a_header(insert_one, real):
    with FaultProxy(real.address) as proxy:
        insert_one(f"jdbc:ch://{proxy.address}?user={real.user}&password={real.password}", username=None, password=None)
    assert proxy.inserts[0].params["decompress"] == "1"
    assert all(request.headers["Authorization"] and real.password not in request.target for request in proxy.requests)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("jdbc:ch://{0.https_address}", "speaks HTTPS"),
        ("jdbc:ch://{0.address}?ssl=true", "speaks plain HTTP"),
        ("jdbc:ch://127.0.0.1:{0.native_port}", "native-protocol port"),
        ("jdbc:ch://127.0.0.1:{0.native_port}?ssl=true", "native-protocol port"),
        ("jdbc:ch:https://{0.https_address}", "cannot trust the certificate"),
        ("jdbc:ch:https://localhost:{0.https_port}?sslrootcert={0.ca_file}", "cannot trust the certificate"),
        ("jdbc:ch:https://{0.https_address}?sslrootcert={0.folder}/none.pem", "cannot read the URL's sslrootcert"),
        ("jdbc:ch:https://{0.https_address}?sslmode=none&sslcert={0.folder}/none.pem", "sslcert and sslkey"),
        ("jdbc:ch://{0.address}/elsewhere", "is missing"),
        ("jdbc:ch://{0.address}?socket_timout=1", "did you mean 'socket_timeout'?"),
        ("jdbc:ch://{0.address}?insert_qorum=1", "did you mean 'insert_quorum'?"),
        ("jdbc:ch://{0.address}:1?password={0.password}", "a port is not a number"),
    ],
)
def test_a_wrong_url_is_explained(insert_one, url, message):
    assert message in insert_one(url, status=1).stderr


def test_a_refused_login_is_final(insert_one):
    run = insert_one("jdbc:ch://{0.address}", status=1, password="not-the-password")
    assert "refused the login" in run.stderr
    assert "not-the-password" not in run.stderr


def test_settings_are_passed_on_unless_they_break_the_guarantee(millrace, clickhouse, proxy, table):
    clickhouse.create(table, "id Int32")
    url = f"jdbc:ch://{proxy.address}?async_insert=1&custom_settings=log_comment=a%26b"
    run = millrace.run(ddl.clickhouse_sink(proxy, table, "id INT", {"url": url}) + ONE_ROW)
    assert "async_insert is ignored" in run.stderr
    assert proxy.inserts[0].params.items() >= {"async_insert": "0", "log_comment": "a&b"}.items()


def test_no_grant_on_the_servers_table_settings_is_needed(millrace, clickhouse, proxy, table):
    clickhouse.create(table, "id Int32", settings="non_replicated_deduplication_window = 10")
    denied = b"Code: 497. DB::Exception: writer: Not enough privileges. (ACCESS_DENIED)"
    fault = proxy.refuse(None, lambda request: b"merge_tree_settings" in request.body, 403, denied)
    millrace.run(ddl.clickhouse_sink(proxy, table, "id INT", {"sink.delivery-guarantee": "exactly-once"}) + ONE_ROW)
    assert fault.requests
    assert clickhouse.count(table) == 1


@pytest.mark.parametrize(
    "setting",
    [
        "describe_compact_output",
        "extremes",
        "input_format_native_decode_types_in_binary_format",
        "output_format_json_quote_64bit_integers",
        "output_format_tsv_crlf_end_of_line",
    ],
)
def test_the_users_profile_does_not_change_what_is_written_or_read(millrace, clickhouse, proxy, table, setting):
    def with_profile(request):
        return proxy.forward(dataclasses.replace(request, target=request.target.replace("?", f"?{setting}=1&", 1)))

    clickhouse.create(table, "id Int32, j JSON", settings="non_replicated_deduplication_window = 10")
    proxy.intercept(with_profile, None, any_request)
    tables = ddl.clickhouse_sink(proxy, table, "id INT, j STRING", {"sink.delivery-guarantee": "exactly-once"})
    millrace.run(tables + """INSERT INTO sink VALUES (1, '{"a":1}');""")
    assert millrace.run(tables + "SELECT * FROM sink;").rows == [["1", '{"a":1}']]


def test_replicated_tables_may_have_a_default_window_of_their_own(millrace, clickhouse, proxy, table):
    def answer(part, row):
        proxy.intercept(lambda _: Reply(200, row), None, lambda request: part in request.body)

    clickhouse.create(table, "id Int32")
    answer(b"system.tables", b"ReplicatedMergeTree\tReplicatedMergeTree('/t', 'r') ORDER BY id\t\t0\tid\t\n")
    script = ddl.clickhouse_sink(proxy, table, "id INT") + ONE_ROW
    assert "drops a repeated insert" in millrace.check(script).stdout
    answer(b"system.replicated_merge_tree_settings", b"replicated_deduplication_window\t0\n")
    assert "does not deduplicate" in millrace.check(script).stdout


@pytest.mark.parametrize("server", ["clickhouse", "debian_clickhouse"])
def test_odd_names_and_long_column_lists(request, millrace, table, server):
    server = request.getfixturevalue(server)
    more = [f"a_rather_long_column_name_{number}" for number in range(300)]
    server.create(f"`{table} x'; --`", ", ".join(f"{name} Int32" for name in ["id", r"`a\`) b&c=名`", *more]))
    columns = ", ".join(f"{name} INT" for name in ["id", "`a``) b&c=名`", *more])
    values = tuple(range(302))
    millrace.run(ddl.clickhouse_sink(server, f"{table} x'; --", columns) + f"INSERT INTO sink VALUES {values};")
    assert server.rows(f"SELECT * FROM `{table} x'; --`") == [values]


def test_frames_of_many_sizes_pass_the_servers_checksum(millrace, real, table):
    real.create(table, "id String")
    noise = random.Random(1)
    values = [noise.randbytes(size).hex() for size in [*range(0, 160, 5), 400_000]]
    inserts = "".join(f"INSERT INTO sink VALUES ('{value}');\n" for value in values)
    millrace.run(ddl.clickhouse_sink(real, table, "id STRING") + inserts)
    assert real.column(f"SELECT id FROM {table} ORDER BY length(id)") == values


def test_a_job_as_cloud_guides_write_it(millrace, kafka, topic, real, table):
    """Quoted numbers, a host list over unchecked TLS, a driver class, and a Distributed table."""
    stored = """shop Int8, paid UInt8, items Int16, cents Int32, serial Int64, code String, note String,
        weight Float32, score Float64, price Decimal32(2), due Date, placed DateTime"""
    real.create(table, stored, "ReplacingMergeTree PARTITION BY shop ORDER BY (shop, placed)")
    real.create(f"{table}_all", stored, f"Distributed(default_cluster, default, {table}, rand())")
    columns = """`shop` TINYINT, `paid` BOOLEAN, `items` SMALLINT, `cents` INTEGER, `serial` BIGINT, `code` CHAR,
        `note` VARCHAR(10), `weight` FLOAT, `score` DOUBLE, `price` DECIMAL(9,2), `due` DATE, `placed` TIMESTAMP"""
    record = {
        "paid": False, "items": "12", "cents": "70000", "serial": "9007199254740993", "code": "ab", "note": "hello",
        "weight": "0.25", "score": "9.5", "price": "1.2391", "due": "2031-03-09", "placed": "2031-03-01 10:05:10",
    }  # fmt: skip
    kafka.send(topic, [{"shop": str(shop), **record} for shop in (3, 4)])
    with FaultProxy(real.address) as absent:
        pass
    options = {
        "url": f"jdbc:clickhouse://{absent.address},{real.https_address}/default?ssl=true&sslmode=none",
        "driver": "com.clickhouse.jdbc.ClickHouseDriver",
        "sink.buffer-flush.max-rows": "0",
        "sink.buffer-flush.interval": "60s",
    }
    sink = ddl.clickhouse_sink(real, f"{table}_all", columns, options)
    run = millrace.run(ddl.kafka_source(kafka, topic, columns, bounded=True) + sink + ddl.COPY)
    assert "at least once" in run.stderr
    rest = (0, 12, 70000, 9007199254740993, "ab", "hello", 0.25, 9.5, 1.24, "2031-03-09", "2031-03-01 10:05:10")
    assert real.rows(f"SELECT * FROM {table}_all ORDER BY shop") == [(3, *rest), (4, *rest)]
