"""One `moorage run` behind a proxy of its own, started again whenever it exits, as a kubelet would."""

import json
import os
import signal
import sys
from threading import Event, Thread

from moorage.sandbox.control_plane import ControlPlane
from moorage.sandbox.processes import Process
from tests.chaos.calls import is_lease
from tests.chaos.proxy import Proxy
from tests.support.waiting import eventually

_LONGEST_PAUSE = 15


class Replica:
    def __init__(self, plane: ControlPlane, namespace: str, name: str, family: str, token: str, *flags: str) -> None:
        self._plane, self._name = plane, f"{namespace}-{name}"
        self.proxy = Proxy(plane, namespace)
        self._kubeconfig = plane.directory / f"{self._name}.kubeconfig"
        self.use_token(token)
        self._flags = [f"--kubeconfig={self._kubeconfig}", f"--lease-namespace={namespace}", f"--family={family}"]
        self._flags += flags
        self.exits: list[int] = []
        self._retired = Event()
        self.process = self._spawn()
        self._kubelet = Thread(target=self._keep_running, daemon=True)
        self._kubelet.start()

    def use_token(self, token: str) -> None:
        self._plane.credentials.write_kubeconfig(self._kubeconfig, self.proxy.url, token)

    def send(self, number: signal.Signals) -> None:
        self.process.send_signal(number)

    def retire(self, number: signal.Signals) -> None:
        """Sends the signal, and does not start it again."""
        self._retired.set()
        self.send(number)

    def said(self, message: str) -> int:
        """How often its processes have logged that."""
        return self.process.log.read_text().count(f'"message": {json.dumps(message)}')

    def wait_until_leading(self) -> None:
        eventually(lambda: self.said("Leading"))

    def lease_taken_at(self) -> float:
        """Waits until it has held the Lease, and says since when."""
        return eventually(
            lambda: (
                self.proxy.calls(lambda call: is_lease(call) and call.method != "GET" and call.succeeded)[0].answered
            )
        )

    def close(self) -> None:
        self._retired.set()
        while self._kubelet.is_alive():
            self.process.end()
            self._kubelet.join(0.1)
        self.proxy.close()

    def _spawn(self) -> Process:
        command = [sys.executable, "-P", "-m", "moorage", "run", "--log-format=json", *self._flags]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MOORAGE_")}
        return self._plane.spawn(self._name, command, environment)

    def _keep_running(self) -> None:
        while True:
            self.exits.append(self.process.wait())
            if self._retired.wait(min(4 ** (len(self.exits) - 1), _LONGEST_PAUSE)):
                return
            self.process = self._spawn()
