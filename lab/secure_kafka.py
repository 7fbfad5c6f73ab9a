"""A Kafka broker with a listener for each kind of security, beside the plain one that the tests' own clients use."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from lab.certificates import issue_certificate, make_server_certificate
from lab.kafka import Kafka
from lab.kdc import REALM, Kdc
from lab.process import LOOPBACK, free_ports

USER = "picker"
PASSWORD = "canary-plum-4"
ODD_USER = "odd one"
ODD_PASSWORD = 'canary-plum "5"; it\'s=\\é'
STORE_PASSWORD = "canary-plum-6"
KEY_PASSWORD = "canary-plum-7"


@dataclass(frozen=True)
class Listener:
    name: str
    protocol: str
    port: int
    domain: str = ""  # The host in its Kerberos principal.
    proxy_port: int | None = None  # Where the broker sends its clients instead.

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.proxy_port or self.port}"


class SecureKafka(Kafka):
    """Its folder has ca.crt, trust.jks and trust.p12, and a client's key as client.key, .pem, .jks and .p12."""

    def __init__(self, kdc: Kdc, quick_start: bool = True, more_listeners: Sequence[Listener] = ()) -> None:
        super().__init__(quick_start)
        self._more_listeners = more_listeners
        self._kdc = kdc
        self._java.insert(1, f"-Djava.security.krb5.conf={kdc.config}")
        ports = iter(set(free_ports(7)) - {self.port, self._controller_port})
        self.sasl = Listener("orchard", "SASL_PLAINTEXT", next(ports), "hadoop.orchard.test")
        self.sasl_tls = Listener("meadow", "SASL_SSL", next(ports), "hadoop.meadow.test")
        self.sasl_by_host = Listener("host", "SASL_PLAINTEXT", next(ports), LOOPBACK)
        self.tls = Listener("tls", "SSL", next(ports))
        self.mutual_tls = Listener("mutual", "SSL", next(ports))
        self.plain = Listener("plaintext", "PLAINTEXT", self.port)

    def _prepare(self) -> None:
        make_server_certificate(self.folder)
        issue_certificate(self.folder, "client", USER)
        for name in ("server", "client"):
            parts = [(self.folder / f"{name}.{part}").read_text() for part in ("key", "crt")]
            (self.folder / f"{name}.pem").write_text("".join(parts))
        trust = f"keytool -importcert -noprompt -file ca.crt -storepass {STORE_PASSWORD}"
        for command in (
            f"openssl pkcs8 -topk8 -in client.key -out sealed.key -passout pass:{KEY_PASSWORD}",
            f"openssl pkcs12 -export -in client.pem -certfile ca.crt -name c -out client.p12 "
            f"-passout pass:{STORE_PASSWORD}",
            f"{trust} -storetype JKS -keystore trust.jks",
            f"{trust} -storetype PKCS12 -keystore trust.p12",
            f"""keytool -importkeystore -srckeystore client.p12 -srcstorepass {STORE_PASSWORD} -srcalias c
            -deststoretype JKS -destkeystore client.jks -deststorepass {STORE_PASSWORD} -destkeypass {KEY_PASSWORD}""",
        ):
            subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)
        super()._prepare()

    def _format_options(self) -> list[str]:
        return [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]

    def _logins(self, listener: Listener) -> str:
        principal = f"kafka/{listener.domain}"
        odd = ODD_PASSWORD.replace("\\", "\\\\").replace('"', '\\"')
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule required"
        modules = {
            "gssapi": "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true "
            f'isInitiator=false keyTab="{self._kdc.add(principal)}" principal="{principal}@{REALM}"',
            "plain": "org.apache.kafka.common.security.plain.PlainLoginModule required "
            f'user_{USER}="{PASSWORD}" "user_{ODD_USER}"="{odd}"',
            "scram-sha-256": scram,
            "scram-sha-512": scram,
        }
        lines = [f"listener.name.{listener.name}.{name}.sasl.jaas.config={text};" for name, text in modules.items()]
        return "\n".join(lines).replace("\\", "\\\\").replace("é", "\\u00e9")

    def _more_properties(self) -> str:
        with_sasl = [self.sasl, self.sasl_tls, self.sasl_by_host]
        controller = Listener("controller", "PLAINTEXT", self._controller_port)
        listeners = [self.plain, controller, self.tls, self.mutual_tls, *with_sasl, *self._more_listeners]
        logins = "\n".join(map(self._logins, with_sasl))
        return f"""
            listeners={",".join(f"{each.name.upper()}://{LOOPBACK}:{each.port}" for each in listeners)}
            advertised.listeners={",".join(f"{each.name.upper()}://{each.address}" for each in listeners)}
            listener.security.protocol.map={",".join(f"{each.name.upper()}:{each.protocol}" for each in listeners)}
            num.network.threads=1
            sasl.enabled.mechanisms=GSSAPI,PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
            listener.name.host.sasl.enabled.mechanisms=GSSAPI
            sasl.kerberos.service.name=kafka
            ssl.keystore.type=PEM
            ssl.keystore.location=server.pem
            ssl.truststore.type=PEM
            ssl.truststore.location=ca.crt
            listener.name.mutual.ssl.client.auth=required
            {logins}
        """
