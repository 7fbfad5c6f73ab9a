"""Compares Millrace with Flink on seeded random expressions."""

import argparse
import json
import sys
from random import Random

from lab.expressions import COLUMNS, HOLE, USES, make_row
from tests.conformance.conformance import Block, Flink, run_case

PER_QUERY = 25


def make_setup(dice):
    rows = [make_row(dice, dice.randint(0, 4), dice.randint(0, 5)) for _ in range(12)]
    lines = [
        json.dumps({"id": number} | {name: value for name, value in row.items() if dice.random() > 0.1})
        for number, row in enumerate(rows)
    ]
    columns = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
    script = [
        f"SET 'table.local-time-zone' = '{dice.choice(['UTC', 'Asia/Shanghai', 'America/New_York'])}';",
        "SET 'sql.overflow' = 'flink';",
        f"CREATE TABLE t (id INT, {columns})",
        "WITH ('connector' = 'filesystem', 'path' = '${dir}/t.json', 'format' = 'json');",
    ]
    return Block("setup", [("file t.json", lines), ("sql", script)])


def make_expression(dice, kind, depth):
    if depth == 0 or kind not in USES:
        return kind
    return (
        "("
        + HOLE.sub(lambda hole: make_expression(dice, hole[1], dice.randrange(depth)), dice.choice(USES[kind]))
        + ")"
    )


def comparable(kind, expression):
    """The order of a map's entries is not defined."""
    return f"JSON_STRING({expression})" if kind == "m" else expression


def differences(flink, setup, expressions):
    """Asks for many at once, since Flink is slow to start a query, and halves the list where the two disagree."""
    case = Block("case random", [("sql", [f"SELECT id, {', '.join(expressions)} FROM t;"])])
    flink.record(setup, case)
    problem = run_case(setup, case)
    if len(expressions) > 1 and (problem or case.text("error")):
        half = len(expressions) // 2
        yield from differences(flink, setup, expressions[:half])
        yield from differences(flink, setup, expressions[half:])
    elif problem:
        yield expressions[0], case.text("error"), problem


def compare(seed, count):
    dice = Random(seed)
    different = refused = 0
    with Flink() as flink:
        for done in range(0, count, PER_QUERY):
            kinds = dice.choices(list(USES), [len(uses) for uses in USES.values()], k=min(PER_QUERY, count - done))
            expressions = [comparable(kind, make_expression(dice, kind, 3)) for kind in kinds]
            for expression, error, problem in differences(flink, make_setup(dice), expressions):
                refused += bool(error)
                different += not error
                print(f"{expression}\n    {f'only Flink fails: {error}' if error else problem}", flush=True)
    print(f"{count} expressions, {different} with other results, {refused} that fail only in Flink", file=sys.stderr)
    return int(different > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./dev conformance random", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=500, help="how many expressions")
    args = parser.parse_args()
    sys.exit(compare(args.seed, args.count))
