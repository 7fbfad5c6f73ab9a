"""What awkward rows cost through each interface. All but the preview read them from a file of JSON, at two sizes."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import expect

from bench import interfaces
from bench.engines import Engine, cost_of
from bench.report import Figures, Table
from bench.row_shapes import MIXED, ROW_SHAPES, UNITS, RowShape, figures, files, generated, seeded, table
from lab import ddl
from lab.browser import Console, chromium
from lab.process import ROOT, Command
from lab.server import PASSWORD, JobServer

NAME = "interface_shapes"
PREVIEW_UNITS = ("CPU ms", "peak MiB", "ms from the click to the last row")


def typed(shape: RowShape, use: str, script: Path) -> Command:
    flags: Command = ["--script", script, "--struct", shape.struct, "--use", use]
    return [ROOT / "build/bench_programs/typed_rows", *flags, "--state-dir", script.with_name("state")]


def typed_view(shape: RowShape) -> str:
    """A struct holds 64 fields at most, so a wide row becomes a list of structs."""
    if shape.struct != "groups":
        return "CREATE VIEW typed AS SELECT * FROM src;"
    size = len(MIXED)
    fields = ", ".join(f"f{i} {each.sql}" for i, each in enumerate(MIXED))
    rows = (", ".join(f"c{first + i}" for i in range(size)) for first in range(0, len(shape.types), size))
    groups = ", ".join(f"CAST(ROW({row}) AS ROW<{fields}>)" for row in rows)
    return f"CREATE VIEW typed AS SELECT ARRAY[{groups}] AS c0 FROM src;"


def ways(shape: RowShape) -> Iterator[tuple[str, Engine, str]]:
    """Each with the statements that use the table src."""
    discard = table("sink", shape, {"connector": "blackhole"}) + ddl.COPY
    yield "run", interfaces.run, discard
    yield "shell", interfaces.shell, "SELECT * FROM src;"
    yield "library, SQL", interfaces.library, discard
    for use in ("map", "results"):
        yield f"library, {use}()", partial(typed, shape, use), typed_view(shape)


def read_through(engine: Engine, statements: str, shape: RowShape, seeds: list[Path]) -> Figures:
    return figures([cost_of(engine, table("src", shape, files(seed, "json")) + statements, 0) for seed in seeds], seeds)


def preview(console: Console, title: str, shape: RowShape) -> Figures:
    sql = "".join(generated(shape, shape.rows))
    cost = cost_of(interfaces.preview, sql, 0)
    job = console.api("POST", "/jobs", {"application": "default", "name": title, "sql": sql})
    console.open(f"applications/default/jobs/{job['id']}")
    console.page.reload()
    expect(console.editor).to_be_visible()
    button = console.button("Preview").element_handle()
    began = time.monotonic()
    button.click()
    console.page.wait_for_function(
        "() => [...document.querySelectorAll('.mantine-Badge-label')].some(each => each.innerText.match(/finished/i))"
    )
    return [1000 * cost.cpu_seconds, cost.peak_mib, 1000 * (time.monotonic() - began)]


def measure_interface_shapes(scale: float) -> list[Table]:
    reads, previews = Table(*UNITS), Table(*PREVIEW_UNITS)
    for title, shape in ROW_SHAPES.items():
        with seeded(shape, scale) as seeds:
            for name, engine, statements in ways(shape):
                reads.measure(f"{NAME}: {title}", name, partial(read_through, engine, statements, shape, seeds))
    with JobServer() as server, chromium() as browser:
        console = Console(browser, server.url)
        console.open()
        console.log_in("admin", PASSWORD)
        expect(console.button("Account")).to_be_visible()
        for title, shape in ROW_SHAPES.items():
            previews.measure(f"{NAME}: {title}", "preview", partial(preview, console, title, shape))
    return [reads, previews]
