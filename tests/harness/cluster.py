"""A real etcd cluster on loopback."""

import shutil
from typing import Iterator, Optional

from .client import Client
from .logs import Defragmentation
from .member import Member
from .pki import Pki
from .ports import free_port
from .system import scratch_dir, wait_for


class Cluster:
    """Members m1, m2 and so on, which may be adjusted until start().

    `flags` are etcd's, without the dashes. `mutual` makes TLS ask for a client certificate.
    `port` is the client port of m1.
    """

    def __init__(self, size: int = 3, quota: Optional[int] = None, tls: Optional[Pki] = None,
                 mutual: bool = False, flags: Optional[dict[str, object]] = None,
                 port: Optional[int] = None) -> None:
        self.folder = scratch_dir()
        self.tls = tls
        self.mutual = mutual
        self.members: list[Member] = []
        self._flags = {"initial-cluster-token": self.folder.name, **(flags or {})}
        if quota is not None:
            self._flags["quota-backend-bytes"] = quota
        if tls and mutual:
            self._flags.update({"client-cert-auth": "true", "trusted-ca-file": tls.ca})
        for index in range(size):
            self._new_member(port if port and index == 0 else free_port())

    def _new_member(self, port: int) -> Member:
        member = Member(f"m{len(self.members) + 1}", self.folder, self.tls, port)
        member.flags.update(self._flags)
        self.members.append(member)
        return member

    def _peers(self) -> str:
        return ",".join(f"{member.flags['name']}={member.peer_url}" for member in self)

    def start(self) -> "Cluster":
        for member in self:
            member.flags["initial-cluster"] = self._peers()
            member.launch()
        for member in self:
            member.wait_until_ready()
        return self

    def close(self) -> None:
        for member in self:
            member.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Member]:
        return iter(self.members)

    def __getitem__(self, index: int) -> Member:
        return self.members[index]

    @property
    def running(self) -> list[Member]:
        return [member for member in self if member.running]

    @property
    def client(self) -> Client:
        """Of the first member whose process runs. Pick one yourself if that may be frozen."""
        return self.running[0].client

    @property
    def endpoints(self) -> str:
        return ",".join(member.url for member in self)

    @property
    def tls_flags(self) -> list[str]:
        if not self.tls:
            return []
        return [f"--cacert={self.tls.ca}", *(self.tls.client.flags if self.mutual else [])]

    @property
    def flags(self) -> list[str]:
        """What leads the tool, or etcdctl, here. A user is not among them."""
        return [f"--endpoints={self.endpoints}", *self.tls_flags]

    def leader(self, asking: Optional[Member] = None) -> Member:
        def named() -> list[Member]:
            leader_id = int((asking or self).client.status().get("leader", 0))
            return [member for member in self.running if member.id == leader_id]

        return wait_for(named, "a leader")[0]

    def move_leader(self, target: Member) -> None:
        """Works while a third member is frozen."""
        def moved() -> bool:
            leader = self.leader(asking=target)
            if leader is not target:
                leader.client.call("maintenance/transfer-leadership", 5, targetID=str(target.id))
            return leader is target

        wait_for(moved, f"{target} to lead", ignoring=(OSError,))

    def add_member(self, learner: bool = False, start: bool = True) -> Member:
        client = self.client
        member = self._new_member(free_port())
        reply = client.call("cluster/member/add", peerURLs=[member.peer_url], isLearner=learner)
        member.id = int(reply["member"]["ID"])
        member.flags.update({"initial-cluster": self._peers(),
                             "initial-cluster-state": "existing"})
        if start:
            self._wait_until_all_list(member)
            member.start()
        return member

    def _wait_until_all_list(self, newcomer: Member) -> None:
        """A newcomer exits if the peer that it happens to ask has not heard of it yet."""
        for member in self.running:
            if not member.client.status().get("isLearner"):
                wait_for(lambda: str(newcomer.id) in str(member.client.call("cluster/member/list")),
                         f"{member} to list {newcomer}")

    def remove_member(self, member: Member) -> None:
        """It stays in `members`, stopped, so that its log still counts."""
        other = next(other for other in self.running if other is not member)
        other.client.call("cluster/member/remove", ID=str(member.id))
        member.kill()

    def enable_auth(self, root_password: str) -> None:
        """Our own clients log in as root from here on."""
        self.client.call("auth/role/add", name="root")
        self.client.add_user("root", root_password, role="root")
        self.client.call("auth/enable")
        for member in self:
            member.client.root_password = root_password
            member.wait_until_ready()

    def defragmentations(self) -> list[Defragmentation]:
        """From the members' logs, oldest first."""
        calls = [call for member in self for call in member.defragmentations()]
        return sorted(calls, key=lambda call: call.start)

    def defragmented(self) -> list[str]:
        """The members that were sent Defragment, in order. Fails if two calls overlapped."""
        calls = self.defragmentations()
        for earlier, later in zip(calls, calls[1:]):
            assert earlier.end <= later.start, f"two at once: {earlier} and {later}"
        return [call.member for call in calls]
