"""`millrace sql`, on a terminal and in a pipe."""

import contextlib
import json
import stat
import subprocess

import pytest

from lab import ddl
from lab.millrace import program
from lab.terminal import Terminal, width

PROMPT = r"\nmillrace>\Z"
GOODS = "CREATE VIEW goods (id, 名称, `order`) AS VALUES (1, 'tea', 7);"


@pytest.fixture
def shell(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(init="", *args, **size):
            (tmp_path / "init.sql").write_text(init)
            terminal = stack.enter_context(Terminal([program(), "sql", "-i", "init.sql", *args], tmp_path, **size))
            terminal.wait_for(PROMPT)
            return terminal

        yield start


def piped(text, *args):
    data = text.encode() if isinstance(text, str) else text
    done = subprocess.run([program(), "sql", *args], input=data, capture_output=True, timeout=60)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_a_statement_takes_several_lines_and_an_error_keeps_the_session(shell):
    terminal = shell(GOODS, "-D", "table.local-time-zone=Asia/Shanghai")
    terminal.type("SELECT idd\r")
    terminal.wait_for(r"->\Z")
    terminal.type("FROM goods;\r")
    terminal.wait_for(r"error: input:1:8: unknown column 'idd'; did you mean 'id'\?\n.*\n.*" + PROMPT)
    terminal.type("SET 'table.local-time-zone' = 'Mars';\r")
    terminal.wait_for(r"must name a time zone.*\n.*\n.*" + PROMPT)
    terminal.type("CREATE TABLE made WITH ('connector' = 'nope') AS TABLE goods;\r")
    terminal.wait_for(r"unknown connector.*\n.*\n.*" + PROMPT)
    terminal.type("SHOW TABLES; SELECT FROM_UNIXTIME(0), 'a;\r")
    terminal.wait_for(r"\| goods +\|\n.*\n1 row\n +->\Z")
    terminal.type("b' FROM goods;\r")
    terminal.wait_for(r"\| 1970-01-01 08:00:00 \| a;\\nb +\|\n.*\n1 row" + PROMPT)
    terminal.type("clear; SELECT 'afresh';\r")
    terminal.wait_for(r"\| afresh \|\n.*\n1 row" + PROMPT)
    terminal.type("quit\r")
    assert terminal.wait() == 0


def test_ctrl_c_stops_a_query_or_drops_the_input(shell):
    terminal = shell(ddl.table("ticks", "n INT", {"connector": "datagen", "rows-per-second": 20}))
    terminal.type("SELECT 'tick' FROM ticks;\r")
    terminal.wait_for(r"\| tick ")
    terminal.type("\x03")
    terminal.wait_for(r"\d+ rows?" + PROMPT)
    terminal.type("SELECT nonsense\r")
    terminal.wait_for(r"->\Z")
    terminal.type("\x03")
    terminal.wait_for(r"\^C" + PROMPT)
    terminal.type("SELECT 6 * 7;\r")
    terminal.wait_for(r" 42 \|\n.*\n1 row" + PROMPT)
    terminal.type("\x04")
    assert terminal.wait() == 0


def test_history_is_private_and_holds_no_password(shell, tmp_path):
    history = tmp_path / ".millrace_history"
    history.touch(mode=0o644)
    first = shell()
    first.type("CREATE TABLE t (a INT) WITH ('connector' = 'jdbc', -- canary\r")
    first.wait_for(r"->\Z")
    first.type("'url' = 'jdbc:postgresql://h/d?password=canary', 'password' = 'canary');\r")
    first.wait_for(PROMPT)
    first.type("SELECT '茶' || '叶';\r")
    first.wait_for("1 row" + PROMPT)
    assert "connector" in history.read_text()
    assert "canary" not in history.read_text()
    assert stat.S_IMODE(history.stat().st_mode) == 0o600
    second = shell()
    up, home, end, delete, backspace = "\x1b[A", "\x1b[1~", "\x1b[4~", "\x1b[3~", "\x7f"
    second.type(f"{up}{home}{delete}s{end}{backspace} || '蛋';\r")
    second.wait_for(r"sELECT '茶' \|\| '叶' \|\| '蛋';(?s:.*)\| 茶叶蛋 ")


def test_shells_share_the_history_and_cut_it_to_size(shell, tmp_path):
    history = tmp_path / ".millrace_history"
    history.write_text("_HiStOrY_V2_\n" + "".join(f"old{n};\n" for n in range(1500)))
    shells = [shell(), shell()]
    for n in range(4):
        shells[n % 2].type(f"SELECT\r{n} + 100;\r")
        shells[n % 2].wait_for(rf" {n + 100} \|\n.*\n1 row" + PROMPT)
    header, *entries = history.read_text().splitlines()
    assert header == "_HiStOrY_V2_"
    assert entries[:-4] == [f"old{n};" for n in range(502, 1500)]
    assert entries[-4:] == [rf"SELECT\012{n}\040+\040100;" for n in range(4)]


def test_completion(shell):
    terminal = shell(GOODS)
    for keys, line in [
        ("sel", "select"),
        ("SELECT FROM_UNIX", "SELECT FROM_UNIXTIME"),
        ("SELECT 1 FROM go", "SELECT 1 FROM goods"),
        ("SELECT 1 FROM goods g WHERE g.名", "g.名称"),
        ("SELECT 1 FROM goods g WHERE g.or", "g.`order`"),
        ("SET 'table.local", "'table.local-time-zone'"),
        ("CREATE TABLE t (a INT) WITH ('connector' = 'kaf", "'kafka'"),
        ("CREATE TABLE t (a INT) WITH ('connector' = 'kafka', 'scan.startup.mo", "'scan.startup.mode'"),
        ("CREATE TABLE t (a INT) WITH ('connector' = 'kafka', 'scan.startup.mode' = 'ear", "'earliest-offset'"),
        ("SELECT 1 FROM goods WHERE ", "`order` +id +名称\nmillrace> SELECT 1 FROM goods WHERE"),
    ]:
        terminal.type(keys + "\t")
        terminal.wait_for(line + r"\Z")
        terminal.type("\x03")
        terminal.wait_for(PROMPT)


def test_changing_rows_are_redrawn_in_place(shell, kafka, topic):
    upsert = {"connector": "upsert-kafka", "format": None, "key.format": "json", "value.format": "json"}
    columns = "id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED"
    source = ddl.kafka_source(kafka, topic, columns, upsert | {"scan.startup.mode": None})
    sink = ddl.kafka_sink(kafka, topic, columns, upsert)

    def write(rows):
        assert piped(f"{sink} INSERT INTO sink VALUES {rows};")[0] == 0

    write("(1, 'tea'), (2, 'milk')")
    terminal = shell(source, rows=9, columns=40)
    terminal.type("TABLE src;\r")
    terminal.wait_for(r"1 \| tea .*\n.*milk.*\n.*\n2 rows\Z")
    write("(1, '乌龙茶')")
    table = terminal.wait_for(r"(?s)\+-.*1 \| 乌龙茶 .*milk.*-\+(?=\n2 rows\Z)")[0]
    assert [width(line) for line in table.split("\n")] == [15] * 6
    write(f"(3, '{'长' * 30}'), (4, 'x')")
    table = terminal.wait_for(r"(?s)\+-.*\nthe last 3 of 4 rows\Z")[0]
    assert max(map(width, table.split("\n"))) < 40
    terminal.type("\x03")
    terminal.wait_for(r"(?s)乌龙茶.*milk.*长{30}.*\n4 rows" + PROMPT)
    assert "tea" not in terminal.screen
    assert terminal.screen.count("milk") == 1


SCRIPT = """-- it's a script; with a set
CREATE TABLE out (n INT) WITH ('connector' = 'print');
EXECUTE STATEMENT SET BEGIN
  INSERT INTO out SELECT CASE WHEN TRUE THEN 1 END; /* ;
  */
END;
SELECT ';' AS s"""


@pytest.mark.parametrize("saved", [SCRIPT, "\ufeff" + SCRIPT.replace("\n", "\r\n"), SCRIPT + ";;\nEXIT;\nSELECT 2;"])
def test_piped_input(saved):
    status, out, _ = piped(saved, "--output", "jsonl")
    assert status == 0
    assert out.splitlines() == [
        "+I[1]",
        '{"columns":[{"name":"s","type":"CHAR(1) NOT NULL"}]}',
        '{"op":"+I","row":[";"]}',
    ]


def test_long_strings_and_comments_end_where_they_do_in_a_file():
    lines = 100_000  # Reading each token again for every line would take minutes.
    script = "SELECT CHAR_LENGTH('" + "it''s;\n" * lines + "') /*\n" + "+ it's;\n" * lines
    script += "*/ /*\n*/, E'\n\\';\n' AS\n`e`; SELECT 2;"
    status, out, _ = piped(script, "--output", "jsonl")
    assert status == 0
    assert [json.loads(line)["row"] for line in out.splitlines()[1::2]] == [[str(6 * lines), "\n';\n"], ["2"]]


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        (b"SELECT nope;", 1, "stdin:3:8: unknown column"),
        (b"SHOW JOBS;", 3, "stdin:3:1: Millrace does not support SHOW JOBS"),
        ("SELECT '茶';".encode("gbk"), 1, "stdin:3: this line is not UTF-8"),
        (b"SELECT 'open;", 1, "stdin:3:8: this string has no closing quote"),
    ],
)
def test_piped_input_ends_at_the_first_error(fault, status, message):
    result = piped(b"SELECT 11;\n\n" + fault + b"\nSELECT 22;")
    assert (result[0], "11" in result[1], "22" in result[1]) == (status, True, False)
    assert message in result[2]
