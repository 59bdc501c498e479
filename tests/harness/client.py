"""The tests' own view of a member, through etcd's JSON gateway."""

import base64
import http.client
import json
import ssl
from typing import Any, Optional, Union

Text = Union[str, bytes]


class EtcdError(OSError):
    """The member refused a call, or broke it off."""


def encode(text: Text) -> str:
    return base64.b64encode(text.encode() if isinstance(text, str) else text).decode()


def prefix_range(prefix: str) -> dict[str, str]:
    return {"key": encode(prefix), "range_end": encode(prefix[:-1] + chr(ord(prefix[-1]) + 1))}


class Client:
    """Every failure is an OSError. Each call has its own connection, so threads may share this."""

    def __init__(self, port: int, tls: Optional[ssl.SSLContext] = None) -> None:
        self.port = port
        self.tls = tls
        self.root_password: Optional[str] = None

    def _request(self, method: str, path: str, body: Optional[str], headers: dict[str, str],
                 timeout: float) -> str:
        if self.tls:
            connection: http.client.HTTPConnection = http.client.HTTPSConnection(
                "127.0.0.1", self.port, timeout=timeout, context=self.tls)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            text = response.read().decode()
        except http.client.HTTPException as error:
            raise EtcdError(f"{path}: {error!r}") from error
        finally:
            connection.close()
        if response.status != 200:
            raise EtcdError(f"{path}: {response.status} {text}")
        return text

    def token(self, timeout: float = 30) -> Optional[str]:
        """A fresh token of root, so that expiry never troubles a test. None without auth."""
        if self.root_password is None:
            return None
        body = json.dumps({"name": "root", "password": self.root_password})
        reply = self._request("POST", "/v3/auth/authenticate", body, {}, timeout)
        return json.loads(reply)["token"]

    def call(self, path: str, timeout: float = 30, **fields: Any) -> dict[str, Any]:
        """As in call("lease/grant", TTL=5). Numbers come back as strings, and zeros not at all."""
        token = self.token(timeout)
        headers = {"Authorization": token} if token else {}
        return json.loads(
            self._request("POST", f"/v3/{path}", json.dumps(fields), headers, timeout))

    def metric(self, name: str, *labels: str) -> float:
        """The sum of the series whose labels contain all of these strings."""
        lines = self._request("GET", "/metrics", None, {}, 10).splitlines()
        return sum(float(line.rsplit(" ", 1)[1]) for line in lines
                   if line.startswith((name + " ", name + "{"))
                   and all(label in line for label in labels))

    def status(self, timeout: float = 30) -> dict[str, Any]:
        return self.call("maintenance/status", timeout)

    def revision(self) -> int:
        return int(self.call("kv/range", key=encode("-"))["header"]["revision"])

    def put(self, key: Text, value: Text, **fields: Any) -> None:
        self.call("kv/put", key=encode(key), value=encode(value), **fields)

    def entry(self, key: Text, **fields: Any) -> Optional[dict[str, Any]]:
        """The key as etcd describes it, with "lease" and "mod_revision"."""
        return self.call("kv/range", key=encode(key), **fields).get("kvs", [None])[0]

    def get(self, key: Text, **fields: Any) -> Optional[bytes]:
        entry = self.entry(key, **fields)
        return entry and base64.b64decode(entry.get("value", ""))

    def keys(self, prefix: str) -> list[str]:
        reply = self.call("kv/range", keys_only=True, **prefix_range(prefix))
        return [base64.b64decode(entry["key"]).decode() for entry in reply.get("kvs", [])]

    def delete_prefix(self, prefix: str) -> None:
        self.call("kv/deleterange", **prefix_range(prefix))

    def grant(self, seconds: int) -> str:
        return self.call("lease/grant", TTL=seconds)["ID"]

    def leases(self) -> list[str]:
        return [lease["ID"] for lease in self.call("lease/leases").get("leases", [])]

    def alarms(self) -> set[tuple[int, str]]:
        """Pairs of a member's ID and "NOSPACE" or "CORRUPT"."""
        reply = self.call("maintenance/alarm", action="GET")
        return {(int(alarm["memberID"]), alarm["alarm"]) for alarm in reply.get("alarms", [])}

    def raise_alarm(self, member_id: int, alarm: str) -> None:
        self.call("maintenance/alarm", action="ACTIVATE", memberID=str(member_id), alarm=alarm)

    def add_user(self, name: str, password: str, role: Optional[str] = None) -> None:
        self.call("auth/user/add", name=name, password=password)
        if role:
            self.call("auth/user/grant", user=name, role=role)
