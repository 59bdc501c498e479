"""A stand-in for the kubelet: runs a pod's container with its user, capabilities and mounts."""

import base64
import os
import shlex
from pathlib import Path
from typing import Any, Optional

from harness import DEFRAG_BIN, Run, Tool, scratch_dir

from .apiserver import ApiServer

IMAGE_USER = 65532


class Container:
    """`host` is the node's root folder. The network is always the caller's. Takes root.

    The container's root is read-only, and holds only the mounts, the program, /proc and /usr,
    from which a program that is not static loads its libraries.
    """

    def __init__(self, server: ApiServer, pod: dict, host: Optional[Path] = None) -> None:
        self.server, self.host = server, host
        self.namespace, self.spec = pod["metadata"]["namespace"], pod["spec"]
        [self.container] = self.spec["containers"]
        assert "command" not in self.container, "the image has only its entrypoint"
        self.root = scratch_dir()
        self.root.chmod(0o755)
        for link in Path("/").glob("lib*"):
            (self.root / link.name).symlink_to(f"usr/{link.name}")
        volumes = {each["name"]: self._volume(each) for each in self.spec.get("volumes", [])}
        self.steps = self._mount(Path("/usr"), "/usr") + self._mount(DEFRAG_BIN, "/etcd-defrag")
        for mount in self.container.get("volumeMounts", []):
            self.steps += self._mount(volumes[mount["name"]], mount["mountPath"],
                                      mount.get("readOnly", False))
        (self.root / "proc").mkdir()

    def _volume(self, volume: dict) -> Path:
        if "hostPath" in volume:
            assert self.host, "it mounts the node's files"
            path = self.host / volume["hostPath"]["path"].lstrip("/")
            if volume["hostPath"]["type"] == "DirectoryOrCreate":
                path.mkdir(parents=True, exist_ok=True)
                return path
            check = {"File": path.is_file, "Directory": path.is_dir, "": path.exists}
            assert check[volume["hostPath"]["type"]](), f"the node lacks {volume}"
            return path
        folder = scratch_dir()
        folder.chmod(0o755)
        [source] = (volume[kind] for kind in ("secret", "configMap", "projected") if kind in volume)
        for name, content in self._files(source).items():
            (folder / name).write_bytes(content)
            (folder / name).chmod(source["defaultMode"])
        return folder

    def _files(self, source: dict) -> dict[str, bytes]:
        if "sources" in source:  # The API server has added the service account.
            token = self.server.token(self.namespace, self.spec["serviceAccountName"])
            return {"token": token.encode(), "namespace": self.namespace.encode(),
                    "ca.crt": self.server.pki.ca.read_bytes()}
        secret = source.get("secretName")
        where = f"secrets/{secret}" if secret else f"configmaps/{source['name']}"
        data = self.server.call("GET", f"/api/v1/namespaces/{self.namespace}/{where}")["data"]
        decode: Any = base64.b64decode if secret else str.encode
        return {item["path"]: decode(data[item["key"]]) for item in source["items"]}

    def _mount(self, source: Path, path: str, read_only: bool = True) -> list[list[object]]:
        target = self.root / path.lstrip("/")
        mask = os.umask(0o022)
        (target if source.is_dir() else target.parent).mkdir(parents=True, exist_ok=True)
        os.umask(mask)
        target.touch()
        return [["mount", "-o", "bind,ro" if read_only else "bind", source, target]]

    def _enter(self, program: str) -> list[object]:
        """A command that runs the program in the container, with its arguments but the first."""
        context = self.container["securityContext"]
        assert context["capabilities"]["drop"] == ["ALL"] and context["readOnlyRootFilesystem"]
        kept = "".join(f",+{name.lower()}" for name in context["capabilities"].get("add", []))
        steps = [["mount", "-o", "bind,ro", self.root, self.root], *self.steps,
                 ["mount", "--rbind", "/proc", self.root / "proc"],
                 ["exec", "unshare", f"--root={self.root}", "setpriv", "--pdeathsig=KILL",
                  f"--reuid={context.get('runAsUser', IMAGE_USER)}",
                  f"--regid={context.get('runAsGroup', 0)}", "--clear-groups", "--no-new-privs",
                  "--inh-caps=-all", f"--bounding-set=-all{kept}", program]]
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        return ["env", "--unset=LD_PRELOAD", "unshare", "--mount", "sh", "-c", f'{script} "$@"']

    def start(self, defrag: Tool) -> Run:
        env = {each["name"]: each["value"] for each in self.container.get("env", [])}
        return defrag.start(*self.container["args"], under=self._enter("/etcd-defrag"),
                            env={**env, "KUBERNETES_SERVICE_HOST": "127.0.0.1", "HOME": "/",
                                 "KUBERNETES_SERVICE_PORT": str(self.server.port)})

    def finds(self, defrag: Tool, test: str, path: str) -> bool:
        """Whether test(1) holds in there, as in finds(defrag, "-r", "/file")."""
        code = defrag(test, path, under=self._enter("test"), expect=None).code
        assert code in (0, 1) and not defrag.runs[-1].stderr
        return code == 0
