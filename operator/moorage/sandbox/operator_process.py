"""`moorage run` as a child of a control plane."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import urllib3

from moorage.install.names import NAME, NAMESPACE
from moorage.sandbox.control_plane import ControlPlane
from moorage.sandbox.processes import free_ports


class OperatorProcess:
    """One operator, started at once as its ServiceAccount unless `kubeconfig` says otherwise."""

    def __init__(
        self,
        plane: ControlPlane,
        flags: Sequence[str] = (),
        *,
        name: str = "operator",
        kubeconfig: Path | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        health_port, metrics_port = free_ports(2)
        self.health_url = f"http://127.0.0.1:{health_port}"
        self.metrics_url = f"http://127.0.0.1:{metrics_port}/metrics"
        self.kubeconfig = kubeconfig or plane.kubeconfig_for(NAMESPACE, NAME)
        environment = {
            **plane.environment(),
            "KUBECONFIG": str(self.kubeconfig),
            "MOORAGE_DEPLOYMENT": f"{NAMESPACE}/{NAME}",
            **(variables or {}),
        }
        # Flags outrank any MOORAGE_… variable of the user's, which could name a real cluster.
        command = [
            *(sys.executable, "-P", "-m", "moorage", "run"),
            f"--kubeconfig={self.kubeconfig}",
            f"--health-address=127.0.0.1:{health_port}",
            f"--metrics-address=127.0.0.1:{metrics_port}",
            *flags,
        ]
        # The grace lets it release its Leases, so that a reopened sandbox need not wait them out.
        self.process = plane.spawn(name, command, environment, grace_seconds=2)

    def is_ready(self) -> bool:
        try:
            return urllib3.request("GET", f"{self.health_url}/readyz", retries=False, timeout=5).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def wait_until_ready(self) -> None:
        self.process.wait_until(self.is_ready, "the operator")
