"""Runs a pod's command as its node would, but outside a container."""

import base64
import subprocess
from pathlib import Path
from typing import Any

from lab.kubernetes import Kubernetes
from lab.millrace import program


def variables_of(pod: Any) -> dict[str, str]:
    index, *others = pod["spec"]["containers"][0]["env"]
    label = index["valueFrom"]["fieldRef"]["fieldPath"].split("'")[1]
    number = pod["metadata"]["labels"][label]
    return {each["name"]: each["value"].replace(f"$({index['name']})", number) for each in others if "value" in each}


def _without_port(bundle: bytes) -> bytes:
    """Only a pod has its ports to itself. The bundle is CBOR, so a new argument must be as long as the old one."""
    for argument in (b"--metrics-port=9249", b"--metrics-address=0.0.0.0"):
        bundle = bundle.replace(argument, b"-Dpipeline.name=".ljust(len(argument), b"x"))
    return bundle.replace(b"serves_health\xf5", b"serves_health\xf4")


def run_container(
    kubernetes: Kubernetes, pod: Any, folder: Path, *, network: bool = False
) -> subprocess.CompletedProcess[str]:
    """With its Secret and a volume, and no environment of ours. With our `network`, it opens no port."""
    (secret,) = kubernetes.objects("secrets", "--namespace", pod["metadata"]["namespace"])
    bundle = base64.b64decode(secret["data"]["bundle"])
    (folder / "mnt").mkdir(parents=True, exist_ok=True)
    (folder / "bundle").write_bytes(_without_port(bundle) if network else bundle)
    assert pod["spec"]["containers"][0]["command"] == ["millrace", "worker", "/etc/millrace/bundle"]
    variables = " ".join(f"{name}={value}" for name, value in variables_of(pod).items())
    steps = f'mount --bind mnt /mnt; exec env -i {variables} "$0" worker bundle'
    spaces = ["--map-root-user", "--mount", *([] if network else ["--net"])]
    command = ["unshare", *spaces, "sh", "-ec", steps, str(program())]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, check=False)
