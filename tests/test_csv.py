"""CSV as people save it, from files and from Kafka. The conformance cases hold Flink's own rules."""

import pytest

from lab import ddl
from lab.kafka import Record

COLUMNS = "id INT, name STRING"
ROWS = [["1", "Zoë"], ["2", "b"]]


@pytest.fixture
def read(millrace):
    def read(text, options=None, columns=COLUMNS, status=0, select="*"):
        options = {f"csv.{key}": value for key, value in (options or {}).items()}
        source = {"connector": "filesystem", "path": millrace.write(text, "in.csv"), "format": "csv", **options}
        return millrace.run(f"{ddl.table('t', columns, source)}SELECT {select} FROM t;", status=status)

    return read


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('\ufeff"1","Zoë"\r\n"2","b"', {}),
        ("1,Zoë\r2,b\r", {}),
        ("\n1,Zoë\n \n2,b\n\n", {}),
        ("ID,Name\n1,Zoë\n2,b\n", {"ignore-first-line": True}),
        ('\n"the\nnumber",who\r1,Zoë\r2,b\r', {"ignore-first-line": True}),
        ("id,name\n1,Zoë\n2,b\n", {"ignore-parse-errors": True}),
        ('# a,"b\n  1,Zoë\n#\n2,b\n', {"allow-comments": True}),
        (' 1 , Zoë\t\n2, "b" \n', {"trim-spaces": True}),
        ('1,Zoë,x,"y\nz"\n2,b\n', {"ignore-trailing-unmappable": True}),
        ("1，Zoë\n2，b\n", {"field-delimiter": "，"}),
        ('1,Zoë\n3,"open\n2,b\n', {"ignore-parse-errors": True}),
        ('1,Zoë\n3,"open\n2,"b"\n', {"ignore-parse-errors": True}),
        ("1,Zoë\n3\n2,b\n", {"ignore-parse-errors": True, "fail-on-missing-columns": True}),
    ],
)
def test_other_spellings_give_the_same_rows(read, text, options):
    assert read(text, options).rows == ROWS


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "id,name\n1,a\n",
            {},
            "line 1: the line is a header with the columns' names; to skip it, set 'csv.ignore-first-line'",
        ),
        ("number,who\n1,a\n", {}, "if this line is a header, set 'csv.ignore-first-line' = 'true'"),
        (
            "name,id\n1,2\n",
            {"ignore-first-line": True},
            "in.csv: the header names the table's columns in another order",
        ),
        ("# source\n1,a\n", {}, "set 'csv.allow-comments' = 'true'"),
        ("Report\nid,name\n", {"ignore-first-line": True}, "the line looks like a header"),
        ("1,a\nTotal\n", {}, "the line has 1 field, but the table has 2 columns"),
        ("1;a\n", {}, "set 'csv.field-delimiter' = ';'"),
        ("1\ta\n", {}, "set 'csv.field-delimiter' = '\\t'"),
        ("1,a\n", {"field-delimiter": ";"}, "set 'csv.field-delimiter' = ','"),
        ("1,Zoë\n".encode("latin-1"), {}, "line 1: column name: 'Zo\\xeb' is not valid UTF-8"),
        ("1,a\n".encode("utf-16"), {}, "UTF-16"),
        ('1,"a\nb"\n2,"3 inch\n', {}, "line 3: the field '\"3 inch' has no closing quote"),
        (
            "1,a\n,b\n",
            {},
            "line 2: column id: an empty field cannot be read as INT; to read it as NULL, set 'csv.null-literal' = ''",
        ),
        ("1,a,b,c\n", {}, "the line has 4 fields, but the table has 2 columns"),
        ("1,a,\n", {"allow-trailing-comma": False}, "the line has 3 fields"),
        ("1,a\n", {"field-delimiter": "||"}, "must be one character"),
    ],
)
def test_a_message_names_the_cause(read, text, options, message):
    assert message in read(text, options, status=1).stderr


def test_a_header_is_no_row_of_text_unless_that_is_asked_for(read):
    assert read("id,name\n", columns="id STRING, name STRING", status=1).rows == []
    assert read("id,name\n", {"ignore-first-line": False}, "id STRING, name STRING").rows == [["id", "name"]]


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("BOOLEAN", "yes", "expected true or false"),
        ("DECIMAL(5, 2)", "1000", "does not fit DECIMAL(5, 2)"),
        ("DOUBLE", "1e400", "does not fit DOUBLE"),
        ("DATE", "2023-02-30", "is not a valid DATE"),
        ("ROW<a INT, b INT>", "1;2;3", "has 3 fields, but the ROW has 2"),
    ],
)
def test_a_value_that_flink_would_change_is_a_row_error(read, kind, text, message):
    assert message in read(text, columns=f"v {kind}", status=1).stderr


def test_reads_every_type(read):
    columns = "b BOOLEAN, f FLOAT, d DATE, t TIME(3), z TIMESTAMP_LTZ(3), y BYTES, r ROW<a INT, b STRING>, l ARRAY<INT>"
    text = "1,1.5f,2024-1-2,03:04,2024-01-02 03:04:05.5Z,YWI=,N;x,1;N\n" + ",".join("N" * 8)
    first = [
        "TRUE",
        "1.5",
        "2024-01-02",
        "03:04:00.000",
        "2024-01-02 03:04:05.500",
        "x'6162'",
        "(NULL, x)",
        "[1, NULL]",
    ]
    assert read(text, {"null-literal": "N"}, columns).rows == [first, [None] * 8]


def test_empty_and_bad_fields_can_be_null(read):
    assert read(',""\n', {"empty-string-as-null": True}).rows == [[None, None]]
    assert read("x,a\n2\n", {"ignore-parse-errors": True}).rows == [[None, "a"], ["2", None]]


def test_quoted_lines_may_span_buffers_and_keep_their_numbers(read):
    names = [f'{n}\n"{"x" * (n % 300)}\r\n,' for n in range(10_000)]
    text = "".join('{},"{}"\n'.format(n, name.replace('"', '""')) for n, name in enumerate(names))
    run = read(text + "bad,x\n", status=1, select="name, id")
    assert [name for name, _ in run.rows] == names
    assert "line 30001: column id" in run.stderr


def test_reads_messages(millrace, kafka, topic):
    kafka.send(topic, ['1,"3 inch,8', Record(None, key="k"), "", "2,a,3\n3,b,4\n", "4,wide,"])
    options = {"format": "csv", "csv.disable-quote-character": True}

    def run(status):
        source = ddl.kafka_source(kafka, topic, "id INT, size STRING, n INT", options, bounded=True)
        return millrace.run(source + "SELECT * FROM src;", status=status)

    strict = run(1)
    assert strict.rows == [["1", '"3 inch', "8"], ["2", "a", "3"], ["3", "b", "4"]]
    assert "offset 4: column n: an empty field" in strict.stderr
    options["csv.null-literal"] = ""
    assert run(0).rows[3:] == [["4", "wide", None]]
