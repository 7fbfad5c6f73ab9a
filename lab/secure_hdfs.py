"""HDFS that takes only Kerberos logins, and guards against cross-site requests."""

import os
import subprocess

from lab.hadoop import Hdfs
from lab.kdc import REALM, Kdc
from lab.process import Command


class SecureHdfs(Hdfs):
    """Clients must call it `host`, the name in its principal. `login` is the environment of its superuser."""

    def __init__(self, kdc: Kdc) -> None:
        own, web = "hdfs/localhost", "HTTP/localhost"
        own_keytab, web_keytab = kdc.add(own), kdc.add(web)
        settings: dict[str, object] = {
            "dfs.web.authentication.kerberos.principal": f"{web}@{REALM}",
            "dfs.web.authentication.kerberos.keytab": web_keytab,
            "dfs.block.access.token.enable": "true",
            "dfs.webhdfs.rest-csrf.enabled": "true",
            "dfs.webhdfs.rest-csrf.browser-useragents-regex": "Millrace",
            "ignore.secure.ports.for.testing": "true",
        }
        for node in ("namenode", "datanode"):
            settings |= {f"dfs.{node}.kerberos.principal": f"{own}@{REALM}", f"dfs.{node}.keytab.file": own_keytab}
        super().__init__(settings)
        self._kdc = kdc
        self.host = f"localhost:{self.port}"
        self.login = {**kdc.environment, "KRB5CCNAME": "MEMORY:", "KRB5_CLIENT_KTNAME": str(own_keytab)}
        (self.folder / "cookie-secret").write_text("lab-secret")
        self.core_site |= {
            "hadoop.security.authentication": "kerberos",
            "hadoop.http.authentication.type": "kerberos",
            "hadoop.http.authentication.kerberos.principal": f"{web}@{REALM}",
            "hadoop.http.authentication.kerberos.keytab": str(web_keytab),
            "hadoop.http.authentication.signature.secret.file": str(self.folder / "cookie-secret"),
        }

    def _java(self, main: str, *args: object) -> Command:
        java, *rest = super()._java(main, *map(str, args))
        return [java, f"-Djava.security.krb5.conf={self._kdc.config}", *rest]

    def _is_ready(self) -> bool:
        url = f"http://{self.host}/webhdfs/v1/.ready?op=CREATE&overwrite=true"
        command = ["curl", "--fail", "--negotiate", "--user", ":", "--noproxy", "*", "--location", "-X", "PUT", url]
        return not subprocess.run(
            command, env={**os.environ, **self.login}, capture_output=True, check=False
        ).returncode
