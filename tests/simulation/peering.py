from collections import Counter

from moorage.families.peering.models import OFFERS, POLICIES, REQUESTS
from moorage.kube.builtin import KUBE_SYSTEM, NODES, PODS
from moorage.kube.plain import dig
from moorage.kube.times import format_time
from tests.simulation.scenario import Scenario, condition, is_deleting, name_of

NS = "peers"
IDS = ("p1", "p2", "p3", "p4")
ORIGIN = "virtualkubelet.liqo.io/origin"


def peer_of(request):
    return request["spec"]["clusterIdentity"]["clusterID"]


def cpu_of(offer):
    text = offer["spec"]["resourceQuota"]["hard"].get("cpu", "0")
    return int(text[:-1]) if text.endswith("m") else int(text) * 1000


class Peering(Scenario):
    family = "peering"

    def set_up(self, rng):
        self.world.apply(KUBE_SYSTEM, "", "kube-system")
        self._set_node(rng)
        self._set_policy(rng)

    def changes(self):
        return [
            *[self.add_request] * 3,
            self.withdraw,
            self.remove_request,
            self.remove_offer,
            *[self.answer] * 2,
            *[self.change_cluster] * 3,
        ]

    def add_request(self, rng):
        if not self.world.get(REQUESTS, NS, name := f"r{rng.randint(1, 6)}"):
            spec = {"clusterIdentity": {"clusterID": rng.choice(IDS)}, "authUrl": "https://peer.example"}
            self.world.apply(REQUESTS, NS, name, spec=spec)

    def withdraw(self, rng):
        if request := self.any(rng, REQUESTS):
            time = rng.choice((None, format_time(self.world.now), format_time(self.world.now + 30)))
            self.world.edit(REQUESTS, request, spec={"withdrawalTimestamp": time})

    def remove_request(self, rng):
        self.delete_any(rng, REQUESTS)

    def remove_offer(self, rng):
        self.delete_any(rng, OFFERS)

    def answer(self, rng):
        if offer := self.any(rng, OFFERS):
            status = {"phase": "Accepted", "virtualKubeletStatus": rng.choice(("Created", "None"))}
            self.world.edit(OFFERS, offer, status=status)

    def change_cluster(self, rng):
        with self.world.changing_rules(rng):
            rng.choice((self._set_node, self._set_pod, self._set_pod, self._set_policy, self._tamper, self._remove))(
                rng
            )

    def _set_node(self, rng):
        allocatable = {"cpu": str(rng.randint(2, 9)), "memory": "8Gi", "pods": "20", "gpu": rng.choice((None, "3"))}
        status = {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]}
        taints = [{"key": "own", "effect": "NoSchedule"}] if rng.random() < 0.15 else []
        spec = {"unschedulable": rng.random() < 0.15, "taints": taints}
        self.world.apply(NODES, "", f"n{rng.randint(1, 3)}", spec=spec, status=status)

    def _set_pod(self, rng):
        container = {"resources": {"requests": {"cpu": f"{rng.choice((10, 700, 3000))}m"}}}
        spec = {"nodeName": f"n{rng.randint(1, 3)}", "containers": [container]}
        labels = {ORIGIN: rng.choice((None, None, *IDS))}
        self.world.apply(PODS, NS, f"pod{rng.randint(1, 6)}", metadata={"labels": labels}, spec=spec)

    def _set_policy(self, rng):
        spec = {"sharePercent": rng.choice((0, 33, 50, 100)), "updateThresholdPercent": rng.choice((0, 0, 5, 40))}
        self.world.apply(POLICIES, "", "default", spec=spec)

    def _tamper(self, rng):
        if offer := self.any(rng, OFFERS):
            self.world.edit(OFFERS, offer, spec={"resourceQuota": {"hard": {"cpu": rng.choice((None, "1", "50"))}}})

    def _remove(self, rng):
        self.delete_any(rng, rng.choice((NODES, PODS)))

    def share(self, peers):
        local = Counter()
        for pod in self.world.all(PODS):
            if dig(pod, "metadata", "labels", ORIGIN) not in peers:
                local[pod["spec"]["nodeName"]] += int(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"][:-1])
        nodes = [node for node in self.world.all(NODES) if not any(node["spec"].values())]
        free = sum(max(int(node["status"]["allocatable"]["cpu"]) * 1000 - local[name_of(node)], 0) for node in nodes)
        return free * self.world.get(POLICIES, "", "default")["spec"]["sharePercent"] // 100

    def before_write(self):
        return sum(map(cpu_of, self.world.all(OFFERS)))

    def check_write(self, write, before):
        offered = self.before_write()
        # Peers come and go unseen, so until rest the share is the largest that any set of them would give.
        if offered > before and self.world.rules_are_seen:
            assert offered <= self.share(IDS), f"{write} raises the offers to {offered}m, above the share"
        ids = [offer["metadata"]["labels"]["liqo.io/remoteID"] for offer in self.world.all(OFFERS)]
        assert len(ids) == len(set(ids)), "one cluster ID has two offers"

    def check_at_rest(self):
        offers, requests = self.world.all(OFFERS), self.world.all(REQUESTS)
        peers = {peer_of(self.world.get(REQUESTS, NS, name_of(offer))) for offer in offers}
        threshold = self.world.get(POLICIES, "", "default")["spec"]["updateThresholdPercent"]
        offered = self.before_write()
        assert offered <= self.share(peers)
        assert not offers or offered * (100 + threshold) >= self.share(peers) * 100
        for request in requests:
            offer = self.world.get(OFFERS, NS, name_of(request))
            leaving = is_deleting(request) or request["spec"].get("withdrawalTimestamp", "~") <= format_time(
                self.world.now
            )
            if leaving:
                assert condition(request, "Ready")["reason"] == ("Withdrawing" if offer else "Withdrawn")
                assert bool(offer) == bool(request["metadata"].get("finalizers"))
                assert not offer or offer["status"]["virtualKubeletStatus"] == "Created"
            else:
                assert peer_of(request) in peers, f"{name_of(request)} waits, though its ID has no offer"
                assert condition(request, "Ready")["reason"] == ("AllChecksPassed" if offer else "DuplicateClusterID")
