"""A QEMU guest with Debian's kernel. It sees the host's programs read-only, and has no network."""
import lzma
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

# In the order in which they load.
MODULES = ("virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci virtio_blk netfs fscache 9pnet "
           "9pnet_virtio 9p crc16 crc32c_generic mbcache jbd2 ext4 fuse "
           "zsmalloc lz4_compress lz4hc_compress zram").split()
MEMORY_MIB = 512
DISK_MIB = 512


def decompress(image):
    """An emulated kernel takes seconds to do it. One that is not packed with xz is left as it is."""
    # From the header of the x86 boot protocol.
    setup_sectors, payload_offset = image[0x1f1], int.from_bytes(image[0x248:0x24c], "little")
    payload = image[512 * (1 + setup_sectors) + payload_offset:]
    return lzma.LZMADecompressor().decompress(payload) if payload.startswith(b"\xfd7zXZ") else image


def fetch_kernel(folder):
    """Unpacks Debian's kernel into the folder, without installing it."""
    if (folder / "wanted").exists() and (folder / "wanted").read_text().split() == MODULES:
        return
    shutil.rmtree(folder, ignore_errors=True)
    depends = subprocess.run(["apt-cache", "depends", "linux-image-amd64"], capture_output=True, text=True).stdout
    package = re.search(r"linux-image-\d\S+", depends)
    if not package:
        raise SystemExit("apt knows no linux-image-amd64. The guest needs Debian on x86-64, after `apt-get update`.")
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        work = Path(scratch)
        subprocess.run(["apt-get", "download", "-qq", "-o", "APT::Sandbox::User=root", package[0]], cwd=work,
                       check=True)
        subprocess.run(["dpkg", "-x", next(work.glob("*.deb")), work / "all"], check=True)
        (work / "kept/modules").mkdir(parents=True)
        (work / "kept/vmlinuz").write_bytes(decompress(next(work.glob("all/**/vmlinuz-*")).read_bytes()))
        for number, name in enumerate(MODULES):
            # One that is missing is built in.
            for module in work.glob(f"all/**/{name}.ko*"):
                shutil.copy(module, work / f"kept/modules/{number:02}-{module.name}")
        (work / "kept/wanted").write_text(" ".join(MODULES))
        (work / "kept").rename(folder)


def make_initramfs(work, kernel, init, files):
    """`files` has the names and texts of what the script `init` reads."""
    root = work / "root"
    shutil.copytree(kernel / "modules", root / "modules")
    shutil.copy(shutil.which("busybox"), root / "busybox")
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
    # With -icount the guest's clock follows its instructions, so a busy host cannot look like a stalled agent.
    return ["qemu-system-x86_64", "-accel", "tcg", "-icount", "shift=1", "-cpu", "max,-la57", "-m", memory_mib,
            "-nodefaults", "-display", "none", "-no-reboot",
            "-kernel", kernel / "vmlinuz", "-initrd", work / "initramfs",
            "-append", f"console=ttyS0 loglevel=1 panic=-1 mitigations=off cryptomgr.notests {options}",
            "-drive", f"file={work}/disk,format=raw,if=virtio,cache=unsafe"]


def command(work, kernel, folders, job, options=""):
    """Prepares a guest that runs the shell script `job`, and gives the command that boots it.

    The guest's /out is work/out, where it leaves `log` and `status`. /tmp is an ext4 disk, and /dev/vdb is swap space
    that is as slow as a network disk.
    """
    shares = [Path("/usr"), Path("/etc"), *folders]
    mounts = "".join(f"share{number} {path}\n" for number, path in enumerate(shares))
    make_initramfs(work, kernel, Path(__file__).with_name("init.sh"), {"shares": mounts, "job.sh": job})
    (work / "out").mkdir()
    for name in "disk", "swap":
        with open(work / name, "wb") as image:
            image.truncate(DISK_MIB << 20)
    subprocess.run(["/sbin/mkfs.ext4", "-q", work / "disk"], check=True)
    # Routing interrupts through ACPI takes a quarter of the boot.
    words = [*boot_words(work, kernel, MEMORY_MIB, f"acpi=noirq {options}"), "-serial", "stdio",
             "-drive", f"file={work}/swap,format=raw,if=virtio,cache=unsafe,throttling.iops-total=1500",
             "-virtfs", f"local,path={work}/out,mount_tag=out,security_model=none"]
    for number, path in enumerate(shares):
        words += ["-virtfs",
                  f"local,path={path},mount_tag=share{number},security_model=none,readonly=on,multidevs=remap"]
    return [str(word) for word in words]
