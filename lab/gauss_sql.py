"""Makes PostgreSQL answer as GaussDB(DWS) or openGauss would, as far as their manuals and grammar tell."""

import re
from collections.abc import Callable, Mapping

from lab.postgres import Postgres

VERSIONS = {
    "dws": "PostgreSQL 9.2.4 (GaussDB 8.1.3 build 39137c2d) compiled at 2022-04-01 15:43:11 commit 3629 last mr 5138",
    "opengauss": "(openGauss 6.0.0 build aee4abd5) compiled at 2024-09-29 18:39:52 commit 0 last mr",
}

# Both grew from PostgreSQL 9.2.
LACKED_BY_BOTH = [
    r"\bunnest\s*\([^(),]*,",
    r"\bROWS\s+FROM\b",
    r"\bWITH\s+ORDINALITY\b",
    r"\bLATERAL\b",
    r"\bON\s+COMMIT\s+DROP\b",
    r"\bOVERRIDING\s+SYSTEM\s+VALUE\b",
    r"\bMATCHED\b[^;]*\bTHEN\s+DELETE\b",
    r"\b(to_regclass|attidentity|attgenerated|indnkeyatts|collisdeterministic|wait_event_type|relispartition)\b",
]
SESSION_ID = r"\b(pg_current_sessid\(\)|sessionid\b)"
LACKED = {
    "dws": [*LACKED_BY_BOTH, r"\bWITH\b[^;]*\bON\s+(CONFLICT|DUPLICATE)\b", r"\bMERGE\s+INTO\b[^;]*\$\d", SESSION_ID],
    "opengauss": [*LACKED_BY_BOTH, r"\bON\s+CONFLICT\b", r"\bDISTRIBUTE\s+BY\s+HASH\b"],
}

QUOTED = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*\"""")
DISTRIBUTION = re.compile(r"\b(DISTRIBUTE\s+BY\s+(HASH\s*\([^)]*\)|\w+)|INCLUDING\s+DISTRIBUTION)", re.IGNORECASE)
UPSERT = re.compile(r"(INSERT\s+INTO\s+([^\s(]+)[^;]*?)\bON\s+DUPLICATE\s+KEY\s+UPDATE\s+([^;]*)", re.IGNORECASE)
KEY = """
    SELECT array(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY(indkey))
    FROM pg_index WHERE indrelid = %s::regclass AND indisunique ORDER BY indisprimary DESC"""


class Refusal(Exception):
    pass


def translate(sql: str, postgres: Postgres, pose: str | None, oracle_mode: bool, settings: Mapping[str, str]) -> str:
    """The SQL for PostgreSQL. Raises Refusal if the posed server would not take it."""
    # Quoted text is set aside, so that no pattern matches inside it.
    quoted: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        quoted.append("NULL" if oracle_mode and match[0] == "''" else match[0])
        return f"\0{len(quoted) - 1}\0"

    def restore(text: str) -> str:
        return re.sub("\0(\\d+)\0", lambda match: quoted[int(match[1])], text)

    bare = QUOTED.sub(set_aside, sql)
    bare = re.sub(r"\bdatcompatibility\b", "'A'" if oracle_mode else "'PG'", bare)
    if pose:
        for pattern in LACKED[pose]:
            if found := re.search(pattern, bare, re.IGNORECASE):
                raise Refusal(f"{pose} lacks {restore(found[0])}")
        bare = DISTRIBUTION.sub("", bare)
        bare = UPSERT.sub(lambda match: _on_conflict(match, postgres, restore), bare)
        bare = re.sub(r"(pg_catalog\.)?\bversion\(\)", f"'{VERSIONS[pose]}'::text", bare)
        bare = re.sub(SESSION_ID, lambda match: "pid" if match[0] == "sessionid" else "pg_backend_pid()", bare)
        own = "".join(f" UNION ALL SELECT '{name}', '{value}'" for name, value in settings.items())
        bare = bare.replace("pg_catalog.pg_settings", f"(SELECT name, setting FROM pg_settings{own}) settings")
        bare = bare.replace("SET td_", "SET gauss.td_")
    return restore(bare)


def _on_conflict(upsert: re.Match[str], postgres: Postgres, restore: Callable[[str], str]) -> str:
    insert, table, assignments = upsert.groups()
    keys = postgres.rows(KEY, [restore(table)])
    if not keys:
        return insert
    if assignments.strip().upper() == "NOTHING":
        return f"{insert} ON CONFLICT DO NOTHING"
    assigned = {restore(name).strip('"') for name in re.findall(r"(?:^|,)\s*([^\s,=]+)\s*=", assignments)}
    if any(assigned & set(columns) for (columns,) in keys):
        raise Refusal("ON DUPLICATE KEY UPDATE cannot set a column of a unique key")
    target = ", ".join('"' + name.replace('"', '""') + '"' for name in keys[0][0])
    assignments = re.sub(r"\bVALUES\s*\(([^)]*)\)", r"EXCLUDED.\1", assignments, flags=re.IGNORECASE)
    return f"{insert} ON CONFLICT ({target}) DO UPDATE SET {assignments}"
