"""Distributed tables, and updates and deletes for the engines that merge them."""

import dataclasses
import re

import pytest

from lab import ddl
from lab.clickhouse import ClickHouse
from lab.distributed_front import SHARD, TOKEN, DistributedFront
from lab.kafka import Record

PLAIN = "MergeTree ORDER BY id"
WINDOW = "non_replicated_deduplication_window = 100"
KEYED = "id INT PRIMARY KEY NOT ENFORCED"
ONE_FLUSH = {"sink.buffer-flush.interval": "0s", "sink.buffer-flush.max-rows": 0}


@pytest.fixture(scope="module")
def second_shard():
    with ClickHouse() as server:
        yield server


@pytest.fixture
def front(clickhouse, second_shard):
    with DistributedFront([clickhouse, second_shard]) as front:
        yield front


@pytest.fixture
def script(kafka, topic, table):
    def script(server, columns="id INT", bounded=True, options=None):
        flush = ONE_FLUSH if bounded else {"sink.buffer-flush.interval": "10ms"}
        source = ddl.kafka_source(kafka, topic, columns.replace(KEYED, "id INT"), bounded=bounded)
        return source + ddl.clickhouse_sink(server, f"{table}_all", columns, {**flush, **(options or {})}) + ddl.COPY

    return script


def numbered(*bounds):
    return [{"id": number} for number in range(*bounds)]


def ids(shards, table):
    return sorted(number for shard in shards for number in shard.column(f"SELECT id FROM {table}"))


def one_row(server, table, columns="id INT"):
    return ddl.clickhouse_sink(server, f"{table}_all", columns) + "INSERT INTO sink VALUES (1);"


@pytest.mark.parametrize("columns", ["id INT", KEYED])
def test_lost_replies_and_kills_leave_each_row_once(millrace, kafka, topic, front, table, script, columns):
    front.create(table, "id Int32", PLAIN, WINDOW)
    job = script(front, columns, bounded=False, options={"sink.delivery-guarantee": "exactly-once"})
    # Each repeat meets other weights, under which a new choice would be the other shard.
    for turn, weights in enumerate([[1, 0], [0, 1], [1, 1], [3, 1]]):
        front.weights = weights
        run = millrace.start(job)
        run.wait_until(lambda sent=20 * turn: kafka.committed(topic, topic).get(0, 0) == sent)
        front.swallow_reply()
        front.stall(forward=True)
        kafka.send(topic, numbered(20 * turn, 20 * turn + 20))
        run.wait_until(lambda held=turn + 1: len(front.stalled) == held)
        run.kill()
        front.heal()
    front.weights = [0, 1]
    run = millrace.start(job)
    run.wait_until(lambda: kafka.committed(topic, topic) == {0: 80})
    assert ids(front.shards, table) == list(range(80))
    assert all(shard.count(table) >= 20 for shard in front.shards)
    assert "duplicates" not in run.stop().stderr


def test_a_key_stays_on_its_shard(millrace, kafka, topic, front, table, script):
    front.create(table, "id Int64", PLAIN, WINDOW)
    kafka.send(topic, numbered(12))
    millrace.run(script(front, KEYED))
    millrace.run(script(front, KEYED).replace("id INT", "id BIGINT"), "--fresh")
    first, second = (ids([shard], table) for shard in front.shards)
    assert sorted(first + second) == sorted(2 * list(range(12)))
    assert not set(first) & set(second)
    assert first[::2] == [0, 2, 4, 6, 7]  # Keys that are stored already rely on this in every later version.


def test_a_shard_that_is_down_holds_the_offsets_and_no_other_rows(millrace, kafka, topic, front, table, script):
    front.create(table, "id Int32", PLAIN, WINDOW)
    kafka.send(topic, numbered(60))
    front.down = {2}
    run = millrace.start(script(front, KEYED))
    run.wait_until(lambda: len(front.inserts) > 3)
    assert kafka.committed(topic, topic) in ({}, {0: 0})
    front.down = set()
    run.wait()
    assert [insert.params[SHARD] for insert in front.inserts].count("1") == 1
    assert ids(front.shards, table) == list(range(60))


def test_rows_for_a_shard_that_was_removed_go_elsewhere_with_a_warning(millrace, kafka, topic, front, table, script):
    front.create(table, "id Int32", PLAIN, WINDOW)
    kafka.send(topic, numbered(30))
    front.down = {2}
    run = millrace.start(script(front, KEYED))
    run.wait_for_log("All connection tries failed")
    front.weights = [1]
    assert re.search("duplicates are possible: .* shards have changed", run.wait().stderr)
    assert set(ids(front.shards[:1], table)) == set(range(30))


def test_a_real_sharding_key_is_left_to_the_server(millrace, front, table):
    front.create(table, "id Int32", PLAIN, WINDOW, key="cityHash64(id)")
    front.refuse()
    front.intercept(lambda request: setattr(front, "weights", [2, 1]))
    run = millrace.run(one_row(front, table, KEYED))
    assert "exactly once" in run.stderr
    assert "shards have changed" in run.stderr
    first, again, after_change = (insert.params for insert in front.inserts)
    assert SHARD not in first
    assert first["distributed_foreground_insert"] == "1"
    assert first[TOKEN] == again[TOKEN] != after_change[TOKEN]


@pytest.mark.parametrize(
    ("key", "denied", "reason"),
    [
        ("intHash32(rand())", set(), "may spread a repeated insert"),
        ("toUInt32(seen)", set(), "may spread a repeated insert"),
        ("rand()", {b"system.clusters"}, "SELECT on system.clusters"),
    ],
)
def test_a_token_is_not_used_twice_where_that_could_lose_rows(millrace, front, table, key, denied, reason):
    front.create(table, "id Int32, seen DateTime DEFAULT now()", PLAIN, WINDOW, key)
    front.denied = denied
    front.refuse()
    assert re.search(f"at least once.*{reason}", millrace.run(one_row(front, table)).stderr)
    first, again = (insert.params[TOKEN] for insert in front.inserts)
    assert first != again


def test_equal_rows_are_kept_by_shards_that_always_deduplicate(millrace, front, table):
    def without_the_switch(request):
        target = re.sub(r"(insert_deduplicate=0|deduplicate_insert=disable)&", "", request.target)
        return front.forward(dataclasses.replace(request, target=target))

    front.create(table, "id Int32", PLAIN, WINDOW, "intHash32(rand())")
    front.weights = [1, 0]
    front.intercept(without_the_switch, times=None)
    for _ in range(3):
        assert "at least once" in millrace.run(one_row(front, table), "--fresh").stderr
    assert front.shards[0].count(table) == 3


def test_the_weakest_shard_decides_the_guarantee(millrace, front, table):
    front.create(table, "id Int32", PLAIN, WINDOW)
    front.shards[1].sql(f"ALTER TABLE {table} MODIFY SETTING non_replicated_deduplication_window = 0")
    assert f"ALTER TABLE default.{table} ON CLUSTER 'pair' MODIFY" in millrace.check(one_row(front, table)).stdout
    front.denied = {b"cluster("}  # Then the server's own table is all that can be seen.
    assert "where the table drops a repeated insert" in millrace.check(one_row(front, table)).stdout
    front.shards[0].sql(f"DROP TABLE {table}")
    assert "not known whether the shards' table" in millrace.check(one_row(front, table)).stdout


def test_a_server_without_tokens_gets_no_rows_that_it_would_drop(millrace, front, table):
    front.create(table, "id Int32", PLAIN)
    front.hidden = {TOKEN, "distributed_foreground_insert", "async_insert"}
    front.shards[1].sql(f"ALTER TABLE {table} MODIFY SETTING {WINDOW}")
    assert "would drop a flush whose rows equal" in millrace.run(one_row(front, table, KEYED), status=1).stderr
    front.shards[1].sql(f"ALTER TABLE {table} RESET SETTING non_replicated_deduplication_window")
    for _ in range(3):
        assert "at least once" in millrace.run(one_row(front, table, KEYED), "--fresh").stderr
    assert sorted(shard.count(table) for shard in front.shards) == [0, 3]


def test_a_flush_for_one_shard_is_split_to_fit_its_window(millrace, kafka, topic, front, table, script):
    engine = "MergeTree PARTITION BY intDiv(id, 5) ORDER BY id"
    front.create(table, "id Int32", engine, "non_replicated_deduplication_window = 4")
    kafka.send(topic, numbered(40))
    front.intercept(lambda request: front.forward(request) and front.forward(request), times=None)
    millrace.run(script(front))
    assert ids(front.shards, table) == list(range(40))


def create_on_cluster(server, database, table, columns, engine):
    server.sql(f"CREATE TABLE {database}.{table} ON CLUSTER pair ({columns}) ENGINE = {engine}")
    distributed = f"Distributed(pair, {database}, {table}, rand())"
    server.sql(f"CREATE TABLE {database}.{table}_all ON CLUSTER pair ({columns}) ENGINE = {distributed}")


def test_a_partitioned_replacing_table_on_a_real_cluster(millrace, kafka, topic, real_pair, table, script):
    stored = "id Int8, paid UInt8, code String, weight Float32, price Decimal32(2), due Date, placed DateTime"
    engine = f"ReplicatedReplacingMergeTree('/tables/{{shard}}/{table}', '{{replica}}')"
    create_on_cluster(real_pair[0], "default", table, stored, f"{engine} PARTITION BY id ORDER BY (id, placed)")
    columns = "id TINYINT, paid BOOLEAN, code VARCHAR(9), weight FLOAT, price DECIMAL(9,2), due DATE, placed TIMESTAMP"
    rest = {"paid": 1, "code": "a", "weight": 0.5, "price": 1.25, "due": "2031-03-09", "placed": "2031-03-01 10:05:10"}
    kafka.send(topic, [{**row, **rest, "paid": True} for row in numbered(40)])
    url = f"jdbc:clickhouse://{real_pair[1].address},{real_pair[0].address}/default"
    assert "at least once" in millrace.run(script(real_pair[0], columns, options={"url": url})).stderr
    assert ids(real_pair, table) == list(range(40))
    assert real_pair[0].rows(f"SELECT * FROM {table}_all WHERE id = 7") == [(7, *rest.values())]


def test_equal_flushes_all_reach_a_real_cluster(millrace, real_pair, table):
    real_pair[0].sql(f"CREATE DATABASE {table} ON CLUSTER pair")
    engine = f"ReplicatedMergeTree('/tables/{{layer}}-{{shard}}/{table}', '{{replica}}') ORDER BY id"
    create_on_cluster(real_pair[0], table, "t", "id UInt32", engine)
    for _ in range(12):
        millrace.run(one_row(real_pair[0], f"{table}.t"), "--fresh")
    assert ids(real_pair, f"{table}.t") == [1] * 12


def test_no_offset_is_committed_while_a_real_shard_is_stopped(millrace, kafka, topic, real_pair, table, script):
    engine = f"ReplicatedMergeTree('/tables/{{shard}}/{table}', '{{replica}}') ORDER BY id"
    create_on_cluster(real_pair[0], "default", table, "id Int32", engine)
    real_pair[1].stop()
    kafka.send(topic, numbered(60))
    try:
        run = millrace.start(script(real_pair[0]))
        run.wait_for_log("(?s)at least once.*All connection tries failed")
        assert kafka.committed(topic, topic) in ({}, {0: 0})
    finally:
        real_pair[1].start()
    run.wait()
    assert set(ids(real_pair, table)) == set(range(60))
    assert kafka.committed(topic, topic) == {0: 60}


REPLACING = ("id Int32, n Int32, version UInt64, gone UInt8", "ReplacingMergeTree(version, gone) ORDER BY id")
COLLAPSING = ("id Int32, n Int32, sign Int8", "CollapsingMergeTree(sign) ORDER BY id")
VERSIONED = ("id Int32, n Int32, sign Int8, version UInt64", "VersionedCollapsingMergeTree(sign, version) ORDER BY id")


def upserts(*pairs):
    return [Record(None if n is None else {"id": key, "n": n}, {"id": key}) for key, n in pairs]


@pytest.fixture
def changes(kafka, topic):
    """A job that copies a topic of upserts."""

    def changes(server, target, strategy="replacing", options=None):
        columns = f"{KEYED}, n INT"
        source = {"connector": "upsert-kafka", "topic": topic, "properties.bootstrap.servers": kafka.address}
        source |= {"properties.group.id": topic, "key.format": "json", "value.format": "json"}
        sink = {"sink.update-strategy": strategy, "sink.buffer-flush.interval": "10ms", **(options or {})}
        tables = ddl.table("src", columns, source) + ddl.clickhouse_sink(server, target, columns, sink)
        return tables + ddl.COPY

    return changes


def test_updates_and_deletes_merge_on_each_shard(millrace, kafka, topic, front, table, changes):
    front.create(table, *REPLACING, WINDOW)
    expected = {}

    def send(*pairs):
        kafka.send(topic, upserts(*pairs))
        expected.update(pairs)

    def has_merged():
        rows = [row for shard in front.shards for row in shard.rows(f"SELECT id, n FROM {table} FINAL")]
        return sorted(rows) == sorted((key, n) for key, n in expected.items() if n is not None)

    job = changes(front, f"{table}_all")
    send(*((key, 0) for key in range(10)), (1, 1), (2, None), (3, None), (3, 3))
    run = millrace.start(job)
    run.wait_until(has_merged)
    front.stall(forward=True)
    send((4, None), (5, 5), (6, 6), (2, 2), (7, None))
    run.wait_until(lambda: front.stalled)
    run.kill()
    front.heal()
    run = millrace.start(job)
    send((4, 4), (5, None), (6, 66))
    run.wait_until(has_merged)
    run.stop()
    bodies = {(insert.params[TOKEN], insert.body) for insert in front.inserts}
    assert len(dict(bodies)) == len(bodies) < len(front.inserts)


def test_versions_rise_across_fresh_starts(millrace, clickhouse, table):
    clickhouse.create(table, *REPLACING)
    clickhouse.sql(f"SYSTEM STOP MERGES {table}")
    options = {"connector": "clickhouse", "sink.update-strategy": "replacing"}
    for n in range(3):
        sink = ddl.clickhouse_sink(clickhouse, table, f"{KEYED}, n INT", options)
        millrace.run(f"{sink}INSERT INTO sink VALUES (1, {n});", "--fresh")
    versions = clickhouse.column(f"SELECT version FROM {table} ORDER BY n")
    assert versions[0] < versions[1] < versions[2]


@pytest.mark.parametrize(
    ("columns", "engine", "reason"),
    [
        (REPLACING[0], "ReplacingMergeTree(version) ORDER BY id", "with both arguments"),
        (REPLACING[0].replace("UInt64", "UInt32"), REPLACING[1], "must be UInt64"),
        (REPLACING[0], REPLACING[1] + " PARTITION BY n", "partition key uses column 'n'"),
        (REPLACING[0], REPLACING[1].replace("BY id", "BY tuple(id % 2)"), "lacks column 'id'"),
    ],
)
def test_a_table_that_would_merge_wrongly_is_refused(millrace, clickhouse, table, changes, columns, engine, reason):
    clickhouse.create(table, columns, engine)
    assert reason in millrace.run(changes(clickhouse, table), status=1).stderr


@pytest.mark.parametrize("ttl", ["toDateTime(n) + INTERVAL 1 DAY", "day + INTERVAL 1 DAY WHERE gone = 1"])
def test_a_delete_outlasts_the_tables_ttl(millrace, kafka, topic, clickhouse, table, changes, ttl):
    clickhouse.create(table, REPLACING[0] + ", day Date MATERIALIZED toDate(n)", f"{REPLACING[1]} TTL {ttl}")
    assert "its TTL uses column 'n'" in millrace.run(changes(clickhouse, table), status=1).stderr
    clickhouse.sql(f"ALTER TABLE {table} MODIFY COLUMN n Int32 DEFAULT toInt32(now())")
    run = millrace.start(changes(clickhouse, table))
    for n, rows in [(2**31 - 1, [1]), (None, [])]:
        kafka.send(topic, upserts((1, n)))
        run.wait_until(lambda rows=rows: clickhouse.column(f"SELECT id FROM {table} FINAL") == rows)


def test_collapsing_does_not_read_from_the_query_cache(millrace, clickhouse, proxy, table):
    clickhouse.create(table, *COLLAPSING)
    options = {"url": f"jdbc:ch://{proxy.address}?use_query_cache=1", "sink.update-strategy": "collapsing"}
    millrace.run(ddl.clickhouse_sink(proxy, table, f"{KEYED}, n INT", options) + "INSERT INTO sink VALUES (1, 1);")
    assert ["use_query_cache" in read.params for read in proxy.requests if b" FINAL " in read.body] == [False]


def test_changes_that_would_be_spread_over_shards_are_refused(millrace, front, table, changes):
    front.create(table, *REPLACING, WINDOW)
    front.hidden = {SHARD}
    assert "would be spread over the shards" in millrace.run(changes(front, f"{table}_all"), status=1).stderr


@pytest.mark.parametrize("window", [WINDOW, ""], ids=["tokens", "no tokens"])
@pytest.mark.parametrize("layout", [COLLAPSING, VERSIONED], ids=["plain", "versioned"])
def test_signed_rows_add_up_across_repeats_and_restarts(millrace, kafka, topic, front, table, changes, layout, window):
    front.create(table, *layout, window)
    front.shards[0].sql(f"SYSTEM STOP MERGES {table}")
    expected = {}

    def send(*pairs):
        kafka.send(topic, upserts(*pairs))
        expected.update(pairs)

    def check(run):
        run.wait_until(lambda: kafka.committed(topic, topic) == kafka.end_offsets(topic))
        live = sorted((key, n, 1) for key, n in expected.items() if n is not None)
        sums = f"SELECT id, n, toInt32(sum(sign)) AS copies FROM {table} GROUP BY id, n HAVING copies != 0"
        for query in (sums, f"SELECT id, n, sign FROM {table} FINAL"):
            assert sorted(row for shard in front.shards for row in shard.rows(query)) == live

    job = changes(front, f"{table}_all", "collapsing")
    send(*((key, 0) for key in range(10)), (1, 1), (2, None), (3, None), (3, 3), (99, None))
    run = millrace.start(job)
    check(run)
    front.swallow_reply()
    front.stall(forward=True)
    send((4, None), (5, 5), (6, 6), (2, 2), (7, None))
    run.wait_until(lambda: front.stalled)
    run.kill()
    front.heal()
    run = millrace.start(job)
    send((4, 4), (5, None), (6, 66), (0, None), (9, 9))
    check(run)


@pytest.mark.parametrize(
    ("columns", "engine", "reason"),
    [
        (*REPLACING, "must be CollapsingMergeTree or"),
        (COLLAPSING[0], COLLAPSING[1].replace("BY id", "BY (id, n)"), "sorting key uses column 'n'"),
        (COLLAPSING[0].replace("id Int32", "id Float64"), COLLAPSING[1], "cannot be found by column 'id'"),
    ],
)
def test_a_table_that_would_collapse_wrongly_is_refused(millrace, clickhouse, table, changes, columns, engine, reason):
    clickhouse.create(table, columns, engine)
    assert reason in millrace.run(changes(clickhouse, table, "collapsing"), status=1).stderr


def test_collapsing_does_not_read_from_a_replica_that_may_lag(millrace, real_pair, table, changes):
    engine = f"ReplicatedCollapsingMergeTree('/tables/{table}', 'one', sign) ORDER BY id"
    real_pair[0].create(table, COLLAPSING[0], engine)
    assert "select_sequential_consistency" in millrace.run(changes(real_pair[0], table, "collapsing"), status=1).stderr


DEAD_LETTERS = ddl.table("bad", "`offset` BIGINT", {"connector": "print"})
DEAD_LETTERS += ddl.settings({"errors.dead-letter.table": "bad"})


def set_aside(run):
    return sorted(map(int, re.findall(r"\+I\[(\d+)]", run.stdout)))


@pytest.mark.parametrize("window", [WINDOW, ""], ids=["tokens", "no tokens"])
@pytest.mark.parametrize("bad", [[1], [0, 3, 5]], ids=["second shard", "both shards"])
def test_a_shard_that_refuses_a_row_doubles_no_other(millrace, kafka, topic, front, table, script, bad, window):
    front.create(table, "id Int32", PLAIN, window)
    for shard in front.shards:
        shard.sql(f"ALTER TABLE {table} ADD CONSTRAINT good CHECK NOT has({bad}, id)")
    kafka.send(topic, numbered(8))
    assert f"offset {bad[0]}: " in millrace.run(script(front, KEYED), status=1).stderr
    assert set_aside(millrace.run(DEAD_LETTERS + script(front, KEYED))) == bad
    assert ids(front.shards, table) == [n for n in range(8) if n not in bad]


def test_a_flush_for_several_shards_is_split_to_fit_their_windows(millrace, kafka, topic, front, table, script):
    front.create(table, "id Int32", "MergeTree PARTITION BY id ORDER BY id", "non_replicated_deduplication_window = 8")
    kafka.send(topic, numbered(12))
    front.intercept(lambda request: front.forward(request) and front.forward(request), times=None)
    assert "wrote 12" in millrace.run(script(front, KEYED)).stderr
    assert ids(front.shards, table) == list(range(12))


@pytest.mark.parametrize(("strategy", "layout"), [("replacing", REPLACING), ("collapsing", COLLAPSING)])
def test_a_refused_change_is_set_aside_alone(millrace, kafka, topic, front, table, changes, strategy, layout):
    front.create(table, layout[0] + ", CONSTRAINT good CHECK n >= 0", layout[1], WINDOW)
    kafka.send(topic, upserts((0, 0), (1, 1), (2, 2), (1, -1), (0, 5), (3, 3), (2, None)))
    front.swallow_reply()
    run = millrace.start(DEAD_LETTERS + changes(front, f"{table}_all", strategy))
    run.wait_until(lambda: kafka.committed(topic, topic) == {0: 7})
    assert set_aside(run.stop()) == [3]
    rows = [row for shard in front.shards for row in shard.rows(f"SELECT id, n FROM {table} FINAL")]
    assert sorted(rows) == [(0, 5), (1, 1), (3, 3)]


def test_use_local_chooses_shards_whatever_the_sharding_key(millrace, kafka, topic, front, table, script):
    front.create(table, "id Int32, kind Int32", PLAIN, WINDOW, key="cityHash64(id)")
    kafka.send(topic, [{"id": n, "kind": n % 4} for n in range(20)])

    def run(options, status=0):
        options = {"connector": "clickhouse", "use-local": True, **options}
        return millrace.run(script(front, "id INT, kind INT", options=options), status=status).stderr

    by_kind = {"sink.partition-strategy": "hash", "sink.partition-key": "kind"}
    assert "exactly once" in run(by_kind)
    assert [set(shard.column(f"SELECT kind FROM {table}")) for shard in front.shards] == [{0, 2}, {1, 3}]
    assert ids(front.shards, table) == list(range(20))
    run({})
    run({"sink.sharding.use-table-definition": True})
    assert [SHARD in insert.params for insert in front.inserts] == [True, True, True, False]
    assert "not a column" in run(by_kind | {"sink.partition-key": "kind, sort"}, status=1)
    assert "needs 'sink.partition-key'" in run({"sink.partition-strategy": "hash"}, status=1)
