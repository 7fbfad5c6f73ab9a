"""GaussDB's login in front of real PostgreSQL."""

import hashlib
import hmac
import os
import re
import select
import socket
import ssl
import struct
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lab.certificates import make_server_certificate
from lab.gauss_sql import Refusal, translate
from lab.postgres import Postgres
from lab.tcp_proxy import ThreadedServer, connect_locally

TLS_REQUEST = 80877103
PROTOCOL_3_0 = 3 << 16
PROTOCOL_3_51 = PROTOCOL_3_0 + 51


def _frame(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("!I", len(body) + 4) + body


def _read(peer: socket.socket, count: int) -> bytes:
    data = bytearray()
    while len(data) < count:
        if not (more := peer.recv(count - len(data))):
            raise EOFError
        data += more
    return bytes(data)


def _read_body(peer: socket.socket) -> bytes:
    return _read(peer, int.from_bytes(_read(peer, 4)) - 4)


def _fatal(sqlstate: str, message: str) -> bytes:
    return _frame(b"E", f"SFATAL\0C{sqlstate}\0M{message}\0\0".encode())


def _null_empty_parameters(bind: bytes) -> bytes:
    at = bind.index(0, bind.index(0) + 1) + 1
    at += 2 + 2 * int.from_bytes(bind[at : at + 2])
    result, count = bytearray(bind), int.from_bytes(bind[at : at + 2])
    at += 2
    for _ in range(count):
        (size,) = struct.unpack_from("!i", bind, at)
        struct.pack_into("!i", result, at, size or -1)
        at += 4 + max(size, 0)
    return bytes(result)


def _as_gauss_error(body: bytes) -> bytes:
    """It names no table, column or constraint, and has a number of its own where PostgreSQL names the column."""
    kept = [field for field in body.split(b"\0") if field and field[:1] not in b"stcdn"]
    return b"\0".join([*kept, b"c2411", b"\0"])


def _booleans_as_digits(row: bytes) -> bytes:
    """A reply need not say what types it has, so this takes any value of t or f for a boolean."""
    result, at = bytearray(row), 2
    while at < len(row):
        size = max(int.from_bytes(row[at : at + 4], signed=True), 0)
        value = slice(at + 4, at + 4 + size)
        result[value] = {b"t": b"1", b"f": b"0"}.get(row[value], row[value])
        at = value.stop
    return bytes(result)


class GaussFront(ThreadedServer):
    """Demands a `login` of "sha256", "md5-sha256" or "sm3", then passes the session on.

    With a `pose` of "dws" or "opengauss" it gives that server's version() and refuses SQL that it lacks. In
    `oracle_mode` an empty literal, parameter or COPY field is NULL. With `tls`, `ca_file` has signed its certificate,
    and it lets nobody in without TLS. Unless `knows_3_51`, it refuses that protocol as PostgreSQL did before 2018.
    A posed server lists its `settings` in pg_settings; with dolphin.sql_mode among them, its booleans are 1 and 0.

    `attempts` counts the passwords that were tried, `statements` has the SQL as it came, and `refusals` the reasons.
    """

    user, password = "dbadmin", "gauss@123"

    def __init__(
        self, postgres: Postgres, *, login: str = "sha256", pose: str | None = None, oracle_mode: bool = False,
        tls: bool = False, iterations: int | None = None, knows_3_51: bool = True,
        settings: Mapping[str, str] | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self.url = f"jdbc:gaussdb://{self.address}/{postgres.database}"
        self.attempts = 0
        self.statements: list[str] = []
        self.refusals: list[str] = []
        self._postgres, self._login, self._pose, self._oracle_mode = postgres, login, pose, oracle_mode
        self._knows_3_51, self._settings = knows_3_51, settings or {}
        # The md5 form carries no count, and the vendor's driver then assumes 2048.
        self._iterations = iterations or (2048 if login == "md5-sha256" else 10000)
        self._temporary = tempfile.TemporaryDirectory(prefix="millrace-gauss-")
        self.ca_file = Path(self._temporary.name, "ca.crt")
        self._tls = self._make_tls_context(self.ca_file.parent) if tls else None

    def options(self, table: str) -> dict[str, str]:
        """The WITH clause for a table."""
        return {**self._postgres.options(table), "url": self.url, "username": self.user, "password": self.password}

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._temporary.cleanup()

    @staticmethod
    def _make_tls_context(folder: Path) -> ssl.SSLContext:
        make_server_certificate(folder)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "server.crt", folder / "server.key")
        return context

    def _serve(self, client: socket.socket) -> None:
        startup = _read_body(client)
        if int.from_bytes(startup[:4]) != TLS_REQUEST:
            self._serve_session(client, startup)
        elif self._tls:
            client.sendall(b"S")
            with self._tls.wrap_socket(client, server_side=True) as secure:
                self._serve_session(secure, _read_body(secure))
        else:
            client.sendall(b"N")
            self._serve_session(client, _read_body(client))

    def _serve_session(self, client: socket.socket, startup: bytes) -> None:
        protocol, words = int.from_bytes(startup[:4]), startup[4:].split(b"\0")
        parameters = dict(zip(words[0:-2:2], words[1:-2:2], strict=True))
        if protocol != PROTOCOL_3_0 and not self._knows_3_51:
            client.sendall(_fatal("0A000", "unsupported frontend protocol 3.51: server supports 1.0 to 3.0"))
        elif self._tls and not isinstance(client, ssl.SSLSocket):
            client.sendall(_fatal("28000", "no pg_hba.conf entry for this host, SSL off"))
        elif not self._check_password(client, protocol) or parameters[b"user"] != self.user.encode():
            client.sendall(_fatal("28P01", "Invalid username/password,login denied."))
        else:
            parameters[b"user"] = self._postgres.trusted_user.encode()
            pairs = b"".join(name + b"\0" + value + b"\0" for name, value in parameters.items())
            with connect_locally(self._postgres.port) as server:
                server.sendall(_frame(b"", PROTOCOL_3_0.to_bytes(4) + pairs + b"\0"))
                self._relay(client, server)

    def _check_password(self, client: socket.socket, protocol: int) -> bool:
        salt, token, sm3 = os.urandom(32), os.urandom(4), self._login == "sm3"
        if self._login == "md5-sha256":
            request = struct.pack("!i", 11) + salt.hex().encode() + token
        else:
            request = struct.pack("!ii", *((13, 3) if sm3 else (10, 2))) + (salt + token).hex().encode()
            request += struct.pack("!i", self._iterations) if protocol == PROTOCOL_3_51 else b""
        client.sendall(_frame(b"R", request))
        if _read(client, 1) != b"p":
            raise EOFError
        answer = _read_body(client).removesuffix(b"\0").decode()
        self.attempts += 1

        key = hashlib.pbkdf2_hmac("sha1", self.password.encode(), salt, self._iterations, 32)
        stored_key = hashlib.new("sm3" if sm3 else "sha256", hmac.digest(key, b"Client Key", "sha256")).digest()
        if self._login == "md5-sha256":
            verifier = salt + hmac.digest(key, b"Sever Key", "sha256") + stored_key
            return answer == "md5" + hashlib.md5(verifier.hex().encode() + token).hexdigest()
        client_key = int(answer, 16) ^ int.from_bytes(hmac.digest(stored_key, token, "sha256"))
        return hashlib.new("sm3" if sm3 else "sha256", client_key.to_bytes(32)).digest() == stored_key

    def _relay(self, client: socket.socket, server: socket.socket) -> None:
        copied = bytearray()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            buffered = isinstance(client, ssl.SSLSocket) and client.pending()
            if not buffered and server in select.select([client, server], [], [])[0]:
                if not (data := self._answer_of(server)):
                    return
                client.sendall(data)
                continue
            kind, body = _read(client, 1), _read_body(client)
            if self._oracle_mode and kind == b"d":
                copied += body
                continue
            if self._oracle_mode and kind == b"c":
                server.sendall(_frame(b"d", re.sub(rb"(?<![^\t\n])(?=[\t\n])", rb"\\N", copied)))
                copied.clear()
            server.sendall(_frame(kind, self._rewrite(kind, body)))

    def _answer_of(self, server: socket.socket) -> bytes:
        if not self._pose:
            return server.recv(1 << 16)
        kind, body = _read(server, 1), _read_body(server)
        if kind == b"D" and "dolphin.sql_mode" in self._settings:
            body = _booleans_as_digits(body)
        return _frame(kind, _as_gauss_error(body) if kind == b"E" else body)

    def _rewrite(self, kind: bytes, body: bytes) -> bytes:
        if kind == b"Q":
            return self._translate(body[:-1]) + b"\0"
        if kind == b"P":
            name, sql, types = body.split(b"\0", 2)
            return b"\0".join([name, self._translate(sql), types])
        return _null_empty_parameters(body) if kind == b"B" and self._oracle_mode else body

    def _translate(self, sql: bytes) -> bytes:
        self.statements.append(sql.decode())
        try:
            return translate(sql.decode(), self._postgres, self._pose, self._oracle_mode, self._settings).encode()
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            # A lone name is a syntax error that quotes the name, and that ends the transaction as a real one would.
            return ('"' + str(refusal).replace('"', "") + '"').encode()
