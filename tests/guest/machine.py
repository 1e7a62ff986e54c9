"""A QEMU guest with Debian's kernel. It borrows programs from the host, read-only, and has no network."""
import lzma
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

# In the order in which they load.
MODULES = ("virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci virtio_blk netfs fscache 9pnet "
           "9pnet_virtio 9p crc16 crc32c_generic mbcache jbd2 ext4 fuse "
           "zsmalloc lz4_compress lz4hc_compress zram").split()
MEMORY_MIB = 512
DISK_MIB = 512

SYSROOT = Path(__file__).resolve().parents[2] / "packaging/sysroot.sh"


@dataclass(frozen=True)
class Kernel:
    architecture: str
    package: str
    emulator: str
    options: str
    release: str = ""  # of Debian; the host's if empty


# With -icount the guest's clock follows its instructions, so a busy host cannot look like a stalled agent. On arm64 it
# also lets the emulated PMU count them.
ARM64 = "qemu-system-aarch64 -M virt -icount shift=0 -cpu max,pauth-impdef=on,sve=off,sme=off -smp 2"
KERNELS = {
    "amd64": Kernel("amd64", "linux-image-amd64", "qemu-system-x86_64 -icount shift=1 -cpu max,-la57", "console=ttyS0"),
    "arm64": Kernel("arm64", "linux-image-arm64", ARM64, "console=ttyAMA0"),
    "arm64-16k": Kernel("arm64", "linux-image-arm64-16k", ARM64, "console=ttyAMA0", "trixie"),
}


def decompress(image):
    """An emulated kernel takes seconds to do it. One that is not packed with xz is left as it is."""
    # From the header of the x86 boot protocol.
    setup_sectors, payload_offset = image[0x1f1], int.from_bytes(image[0x248:0x24c], "little")
    payload = image[512 * (1 + setup_sectors) + payload_offset:]
    return lzma.LZMADecompressor().decompress(payload) if payload.startswith(b"\xfd7zXZ") else image


def fetch_kernel(folder, name="amd64", more_modules=()):
    """Unpacks one of Debian's kernels into the folder, without installing it."""
    modules = [*MODULES, *more_modules]
    kernel, wanted = KERNELS[name], " ".join([name, *modules])
    if (folder / "wanted").exists() and (folder / "wanted").read_text() == wanted:
        return
    shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        work = Path(scratch)
        subprocess.run([SYSROOT, kernel.architecture, work / "all", kernel.package], check=True,
                       env={**os.environ, "RELEASE": kernel.release})
        (work / "kept/modules").mkdir(parents=True)
        (work / "kept/vmlinuz").write_bytes(decompress(next(work.glob("all/boot/vmlinuz-*")).read_bytes()))
        for number, module_name in enumerate(modules):
            # One that is missing is built in.
            for module in work.glob(f"all/usr/lib/modules/**/{module_name}.ko*"):
                shutil.copy(module, work / f"kept/modules/{number:02}-{module.name}")
        (work / "kept/wanted").write_text(wanted)
        (work / "kept").rename(folder)


def make_initramfs(work, kernel, init, files, userland=Path("/")):
    """`files` has the names and texts of what the script `init` reads."""
    root = work / "initial-root"
    shutil.copytree(kernel / "modules", root / "modules")
    shutil.copy(userland / "bin/busybox", root / "busybox")
    shutil.copy(init, root / "init")
    (root / "init").chmod(0o755)
    root.chmod(0o755)
    for name, text in files.items():
        (root / name).write_text(text)
    names = "".join(f"{path.relative_to(root)}\n" for path in [root, *sorted(root.rglob("*"))])
    with open(work / "initramfs", "wb") as archive:
        subprocess.run(["busybox", "cpio", "-o", "-H", "newc"], cwd=root, input=names.encode(), stdout=archive,
                       stderr=subprocess.DEVNULL, check=True)


def boot_words(work, kernel, memory_mib, options):
    """The command that boots work/initramfs with work/disk as /dev/vda. Its console is the first -serial added."""
    kind = KERNELS[(kernel / "wanted").read_text().split()[0]]
    return [*kind.emulator.split(), "-accel", "tcg", "-m", memory_mib, "-nodefaults", "-display", "none", "-no-reboot",
            "-kernel", kernel / "vmlinuz", "-initrd", work / "initramfs",
            "-append", f"{kind.options} loglevel=1 panic=-1 mitigations=off cryptomgr.notests {options}",
            "-drive", f"file={work}/disk,format=raw,if=virtio,cache=unsafe"]


def command(work, kernel, folders, job, options="", userland=Path("/")):
    """Prepares a guest that runs the shell script `job`, and gives the command that boots it.

    The guest's /out is work/out, where it leaves `log` and `status`. /tmp is an ext4 disk, and /dev/vdb is swap space
    that is as slow as a network disk. Its /usr and /etc are those of `userland`.
    """
    shares = {"/usr": userland / "usr", "/etc": userland / "etc", **{folder: folder for folder in folders}}
    mounts = "".join(f"share{number} {path}\n" for number, path in enumerate(shares))
    make_initramfs(work, kernel, Path(__file__).with_name("init.sh"), {"shares": mounts, "job.sh": job}, userland)
    (work / "out").mkdir()
    for name in "disk", "swap":
        with open(work / name, "wb") as image:
            image.truncate(DISK_MIB << 20)
    subprocess.run(["/sbin/mkfs.ext4", "-q", work / "disk"], check=True)
    # Routing interrupts through ACPI takes a quarter of the boot.
    words = [*boot_words(work, kernel, MEMORY_MIB, f"acpi=noirq {options}"), "-serial", "stdio",
             "-drive", f"file={work}/swap,format=raw,if=virtio,cache=unsafe,throttling.iops-total=1500",
             "-virtfs", f"local,path={work}/out,mount_tag=out,security_model=none"]
    for number, path in enumerate(shares.values()):
        words += ["-virtfs",
                  f"local,path={path},mount_tag=share{number},security_model=none,readonly=on,multidevs=remap"]
    return [str(word) for word in words]


def with_two_pmus(words, work):
    """Changes an arm64 guest's device tree, so that the kernel takes its two CPUs for different kinds of core."""
    tree = work / "tree.dtb"
    subprocess.run([*words, "-M", f"dumpdtb={tree}"], check=True, stdin=subprocess.DEVNULL, capture_output=True)
    subprocess.run(["fdtput", "-r", tree, "/pmu"], check=True)
    for cpu, model in enumerate(["a53", "a72"]):
        handle = subprocess.check_output(["fdtget", tree, f"/cpus/cpu@{cpu}", "phandle"], text=True).strip()
        # No device raises these interrupts, so a counter must be read before it has wrapped twice.
        for kind, *setting in (("s", "compatible", f"arm,cortex-{model}-pmu"), ("u", "interrupt-affinity", handle),
                               ("u", "interrupts", "0", str(200 + cpu), "4")):
            subprocess.run(["fdtput", "-p", "-t", kind, tree, f"/pmu-{model}", *setting], check=True)
    return [*words, "-dtb", str(tree)]
