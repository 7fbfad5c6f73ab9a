"""Reads the manual's pages: their code blocks, links and anchors."""

import functools
import re
import textwrap
from collections import Counter
from dataclasses import dataclass

from lab.process import ROOT

PAGES = [
    "README.md",
    "CHANGELOG.md",
    "tests/conformance/README.md",
    *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md")),
]
BLOCK = re.compile(
    r"^ *```(?P<language>\w*)\n(?P<fenced>.*?)^ *```$(?:\n\n```text\n(?P<result>.*?)^```$)?"
    r"|(?<=\n\n)(?P<indented>(?:    [^\n]*\n)+)",
    re.DOTALL | re.MULTILINE,
)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str  # "message" for a block that is indented instead of fenced.
    text: str
    result: str | None  # The `text` block directly after it.

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"


@functools.cache
def blocks(page: str) -> list[Block]:
    text = (ROOT / page).read_text()
    return [
        Block(
            page,
            line=text.count("\n", 0, match.start()) + 1,
            language="message" if match["indented"] else match["language"],
            text=textwrap.dedent(match["indented"] or match["fenced"]),
            result=match["result"],
        )
        for match in BLOCK.finditer(text)
    ]


def find_block(page: str, word: str) -> Block:
    found = [block for block in blocks(page) if word in block.text]
    if len(found) != 1:
        raise LookupError(f"{page} has {len(found)} blocks with {word!r}, not one")
    return found[0]


def code_block(page: str, language: str, word: str) -> str:
    """The first block that holds `word`."""
    return next(block.text for block in blocks(page) if block.language == language and word in block.text)


def rows_shown(output: str) -> Counter[tuple[str, ...]]:
    """The headers and rows of the tables that the program prints, after their changes, and the lines of `print`."""
    rows: Counter[tuple[str, ...]] = Counter()
    for line in output.splitlines():
        if line.startswith("| "):
            cells = [cell.strip() for cell in line[1:-1].split("|")]
            change = cells.pop(0) if cells[0] in ("op", "+I", "-U", "+U", "-D") else "+I"
            rows[tuple(cells)] += -1 if change.startswith("-") else 1
        elif re.match(r"[+-][IUD]\[", line):
            rows[(line,)] += 1
    return rows


def links(markdown: str) -> list[str]:
    """The targets of the links and pictures."""
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", markdown))
    return re.findall(r"\]\(([^)\s]+)", prose)


def anchors(markdown: str) -> set[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", markdown), re.MULTILINE)
    names = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{name}-{repeat}" if repeat else name for name, count in names.items() for repeat in range(count)}
