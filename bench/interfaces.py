"""The ways in which a user runs a script, each as an engine with one thread."""

import json
from pathlib import Path

from bench.engines import Engine
from lab.millrace import program
from lab.process import ROOT, Command


def reading(path: Path, *command: str | Path) -> Command:
    return ["sh", "-c", 'exec "$@" < "$0"', path, *command]


def run(script: Path) -> Command:
    return [program(), "run", script]


def shell(script: Path) -> Command:
    return reading(script, program(), "sql")


def preview(script: Path) -> Command:
    """The process that the job server starts for a preview."""
    request = script.with_suffix(".json")
    request.write_text(json.dumps({"action": "preview", "sql": script.read_text(), "max_rows": 500}))
    return reading(request, program(), "hosted")


def library(script: Path) -> Command:
    return [ROOT / "build/bench_programs/any_script", "--script", script, "--state-dir", script.with_name("state")]


INTERFACES: dict[str, Engine] = {"run": run, "shell": shell, "preview": preview, "library": library}
