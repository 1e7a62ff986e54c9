"""The files that the kubelet and container engines keep on a node, in their layout."""
import hashlib
import json

POD_UID = "0b6f3c1e-52aa-4d07-9c1b-7e2f8a4d6c30"
POD_SLICE = f"/kubepods.slice/kubepods-pod{POD_UID.replace('-', '_')}.slice"
SECRET = "PASSWORD=hunter2"


def container_id(name):
    return hashlib.sha256(name.encode()).hexdigest()


def compact(value):
    return json.dumps(value, separators=(",", ":"))


class Node:
    def __init__(self, root):
        self.root = root
        self.write("etc/passwd", "root:x:0:0::/root:/bin/sh\nshopper:x:1234:1234::/home/shopper:/bin/sh\n")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def pod(self, namespace, pod):
        (self.root / f"var/log/pods/{namespace}_{pod}_{POD_UID}").mkdir(parents=True)
        (self.root / "var/log/containers").mkdir(exist_ok=True)

    def pod_container(self, namespace, pod, name):
        link = f"{pod}_{namespace}_{name}-{container_id(name)}"[:251] + ".log"
        (self.root / "var/log/containers" / link).symlink_to(f"/var/log/pods/{namespace}_{pod}_{POD_UID}/{name}/0.log")

    def docker(self, name, data="var/lib"):
        """Its labels and volumes have a "Name" too."""
        folder = f"{data}/docker/containers/{container_id(name)}"
        return self.write(f"{folder}/config.v2.json", compact({
            "State": {"Running": True}, "ID": container_id(name), "Path": "shop", "Args": [],
            "Config": {"Hostname": "h", "Env": [SECRET], "Labels": {"A": "", "Name": "/label"}},
            "Image": "sha256:" + "0" * 64, "NetworkSettings": {"SandboxID": "1" * 64, "Networks": {}},
            "LogPath": "", "Name": f"/{name}", "Driver": "overlay2",
            "MountPoints": {f"/{n}": {"RW": True, "Name": f"volume{n}", "Driver": "local"} for n in range(20)}}))

    def podman(self, name, data="var/lib", file="overlay-containers/containers.json"):
        names = [f"before{n}" for n in range(100)] + [name] + [f"after{n}" for n in range(100)]
        return self.write(f"{data}/containers/storage/{file}", compact([
            {"id": container_id(one), "names": [one], "image": "0" * 64, "metadata": compact({"name": one})}
            for one in names]))

    def nerdctl(self, name):
        self.write(f"var/lib/nerdctl/1935db59/names/default/{name}", container_id(name))
