"""Builds container images with Buildah in a plain chroot, which makes no cgroup and needs no registry."""
import shutil

from debian_root import ARCHIVE, copy_source, output, proxies
from harness import BUILD, SOURCE


def build_images(work, storage):
    """Leaves `memfloor`, from the Containerfile, and `shop`, with the demo's programs, in that storage of Podman's."""
    def buildah(*words):
        return output("unshare", "--mount", "env", *proxies(), "buildah", "--root", work / "storage",
                      "--runroot", work / "run", "--storage-driver=vfs", *words).strip()

    empty = buildah("from", "scratch")
    buildah("add", "--quiet", empty, BUILD / ARCHIVE, "/")
    buildah("commit", "--quiet", "--rm", empty, "base")
    copy_source(SOURCE, work / "source")
    buildah("build", "--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/base", "--tag=memfloor",
            "--file", work / "source/packaging/container/Containerfile", work / "source")
    shop = buildah("from", "base")
    buildah("copy", "--quiet", shop, BUILD / "demo/leaky-shop", BUILD / "demo/healthy-shop", "/usr/bin/")
    buildah("commit", "--quiet", "--rm", shop, "shop")
    for name in "shop", "memfloor":
        buildah("push", "--quiet", name, f"containers-storage:[overlay@{storage}+{work}/run-overlay]localhost/{name}")
    shutil.rmtree(work)
