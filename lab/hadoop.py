"""HDFS and YARN, each with one node and no Kerberos."""

import contextlib
import getpass
import json
import os
import signal
import subprocess
import urllib.parse
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from lab.daemons import Daemons
from lab.process import LOOPBACK, PATIENCE, Command, free_ports, installed

USER = getpass.getuser()

# These servers run briefly and do little, so starting cheaply is all that matters.
JVM_FLAGS = [
    "-Xmx384m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
]
LOG_SETTINGS = """log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d %p %c{1}: %m%n
"""


def write_site(path: Path, settings: Mapping[str, object]) -> None:
    """Writes a file such as core-site.xml."""
    lines = [f"<property><name>{k}</name><value>{escape(str(v))}</value></property>\n" for k, v in settings.items()]
    path.write_text(f"<configuration>\n{''.join(lines)}</configuration>\n")


def request(method: str, url: str, body: bytes | None = None) -> bytes:
    with urllib.request.urlopen(urllib.request.Request(url, body, method=method), timeout=PATIENCE) as reply:
        return bytes(reply.read())


class HadoopDaemons(Daemons):
    """`port` speaks HTTP, and `conf` serves as HADOOP_CONF_DIR."""

    def __init__(self, port: int) -> None:
        super().__init__(port)
        self.conf = self.folder / "conf"

    def _prepare(self) -> None:
        super()._prepare()
        for name in ("hdfs", "datanode", "static"):  # The jars lack these, and the web servers insist on them.
            (self.conf / "webapps" / name).mkdir(parents=True)
        (self.conf / "log4j.properties").write_text(LOG_SETTINGS)

    def _java(self, main: str, *args: str | Path) -> Command:
        path = f"{self.conf}:{installed('MILLRACE_HADOOP')}/jars/*"
        return ["java", *JVM_FLAGS, f"-Djava.io.tmpdir={self.folder}", "-cp", path, f"org.apache.{main}", *args]

    def _environment(self) -> dict[str, str]:
        homes = dict.fromkeys(("HADOOP_HOME", "HADOOP_YARN_HOME"), str(self.folder))
        return {"JAVA_HOME": f"{installed('MILLRACE_TOOLS')}/lib/jvm", "HADOOP_CONF_DIR": str(self.conf), **homes}


class Hdfs(HadoopDaemons):
    """A "namenode" and a "datanode". `address` is that of WebHDFS; `settings` go into hdfs-site.xml."""

    def __init__(self, settings: Mapping[str, object] | None = None) -> None:
        port, self.rpc_port, *self._data_ports = free_ports(5)
        super().__init__(port)
        self._settings = settings or {}
        self.core_site = {"fs.defaultFS": f"hdfs://{LOOPBACK}:{self.rpc_port}"}
        self.hdfs_site = {"dfs.replication": 1, "dfs.namenode.http-address": self.address}

    def _prepare(self) -> None:
        super()._prepare()
        write_site(self.conf / "core-site.xml", {**self.core_site, "hadoop.tmp.dir": self.folder / "data"})
        addresses = zip(("address", "http.address", "ipc.address"), self._data_ports, strict=True)
        write_site(
            self.conf / "hdfs-site.xml",
            {
                **self.hdfs_site,
                **{f"dfs.datanode.{key}": f"{LOOPBACK}:{port}" for key, port in addresses},
                "dfs.datanode.hostname": LOOPBACK,
                "dfs.heartbeat.interval": "1s",
                "dfs.namenode.safemode.extension": 0,
                "ipc.client.connect.retry.interval": 200,
                **self._settings,
            },
        )
        command = self._java("hadoop.hdfs.server.namenode.NameNode", "-format", "-nonInteractive")
        subprocess.run(command, cwd=self.folder / "work", check=True, capture_output=True)

    def _commands(self) -> dict[str, Command]:
        return {
            "namenode": self._java("hadoop.hdfs.server.namenode.NameNode"),
            "datanode": self._java("hadoop.hdfs.server.datanode.DataNode"),
        }

    def _is_ready(self) -> bool:
        self.write("/.ready", b"yes")
        return True

    def _url(self, path: str, op: str, **parameters: str) -> str:
        query = urllib.parse.urlencode({"user.name": USER, "op": op, **parameters})
        return f"http://{self.address}/webhdfs/v1{urllib.parse.quote(path)}?{query}"

    def call(self, method: str, path: str, op: str, **parameters: str) -> Any:
        """One WebHDFS operation that answers with JSON, or with nothing."""
        return json.loads(request(method, self._url(path, op, **parameters)) or "null")

    def write(self, path: str, content: bytes) -> None:
        request("PUT", self.call("PUT", path, "CREATE", overwrite="true", noredirect="true")["Location"], content)

    def read(self, path: str) -> bytes:
        return request("GET", self._url(path, "OPEN"))

    def files(self, folder: str) -> dict[str, Any]:
        """The status of each file under a folder, by its path."""
        found = {}
        for status in self.call("GET", folder, "LISTSTATUS")["FileStatuses"]["FileStatus"]:
            path = f"{folder.rstrip('/')}/{status['pathSuffix']}"
            found.update(self.files(path) if status["type"] == "DIRECTORY" else {path: status})
        return found


class Yarn(HadoopDaemons):
    """A "resourcemanager" with the Services API and the queues default and streams, a "nodemanager" and "zookeeper"."""

    def __init__(self, hdfs: Hdfs) -> None:
        port, self._zookeeper_port, *self._ports = free_ports(9)
        super().__init__(port)
        self.hdfs = hdfs

    def _prepare(self) -> None:
        super()._prepare()
        self.hdfs.write("/yarn-services/jars.tar.gz", (installed("MILLRACE_HADOOP") / "jars.tar.gz").read_bytes())
        core_site = {
            "hadoop.registry.zk.quorum": f"{LOOPBACK}:{self._zookeeper_port}",
            "hadoop.tmp.dir": self.folder,
            "hadoop.service.shutdown.timeout": "1s",  # A service master that gives up always waits this long.
        }
        write_site(self.conf / "core-site.xml", {**self.hdfs.core_site, **core_site})
        write_site(self.conf / "hdfs-site.xml", self.hdfs.hdfs_site)
        write_site(self.conf / "yarn-site.xml", {f"yarn.{key}": value for key, value in self._yarn_site().items()})
        queues = {
            "root.queues": "default,streams",
            "root.default.capacity": 50,
            "root.streams.capacity": 50,
            "maximum-am-resource-percent": 1,
        }
        write_site(self.conf / "capacity-scheduler.xml", {f"yarn.scheduler.capacity.{k}": v for k, v in queues.items()})
        (self.conf / "zoo.cfg").write_text(
            f"dataDir={self.folder}/zookeeper\nclientPort={self._zookeeper_port}\n"
            f"clientPortAddress={LOOPBACK}\nadmin.enableServer=false\n"
        )

    def _yarn_site(self) -> dict[str, object]:
        listeners = [f"resourcemanager{name}" for name in ("", ".scheduler", ".resource-tracker", ".admin")]
        listeners += [f"nodemanager{name}" for name in ("", ".localizer", ".webapp")]
        return {
            **{f"{name}.address": f"{LOOPBACK}:{port}" for name, port in zip(listeners, self._ports, strict=True)},
            "resourcemanager.webapp.address": self.address,
            "resourcemanager.hostname": LOOPBACK,
            "resourcemanager.am.max-attempts": 20,
            "resourcemanager.connect.retry-interval.ms": 200,
            "resourcemanager.nodemanagers.heartbeat-interval-ms": 200,
            "webapp.api-service.enable": "true",
            "service.framework.path": "/yarn-services/jars.tar.gz",
            "service.am.java.opts": " ".join(JVM_FLAGS),
            "scheduler.minimum-allocation-mb": 128,
            "nodemanager.hostname": LOOPBACK,
            "nodemanager.resource.memory-mb": 32768,
            "nodemanager.container-monitor.enabled": "false",
            "nodemanager.disk-health-checker.enable": "false",
            "nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,  # It applies even so.
            "nodemanager.log-dirs": self.folder / "userlogs",
            "nodemanager.sleep-delay-before-sigkill.ms": 3000,
        }

    def _commands(self) -> dict[str, Command]:
        return {
            "zookeeper": self._java("zookeeper.server.ZooKeeperServerMain", self.conf / "zoo.cfg"),
            "resourcemanager": self._java("hadoop.yarn.server.resourcemanager.ResourceManager"),
            "nodemanager": self._java("hadoop.yarn.server.nodemanager.NodeManager"),
        }

    def _is_ready(self) -> bool:
        active = self.get("/ws/v1/cluster/info")["clusterInfo"]["haState"] == "ACTIVE"
        return bool(active and self.get("/ws/v1/cluster/metrics")["clusterMetrics"]["activeNodes"])

    def get(self, path: str) -> Any:
        return json.loads(request("GET", f"http://{self.address}{path}?user.name={USER}"))

    def container_processes(self) -> list[int]:
        """The processes that this node has started in containers: they work in its folders."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (entry / "cwd").readlink().is_relative_to(self.folder / "nm-local-dir"):
                    found.append(int(entry.name))
        return found

    def kill(self, *names: str) -> None:
        super().kill(*names)
        while not names and (pids := self.container_processes()):  # Containers outlive their node manager.
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
