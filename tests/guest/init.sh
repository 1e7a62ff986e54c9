#!/busybox sh
# shellcheck shell=dash
# The guest's PID 1: borrows the host's programs, runs /job.sh, and powers off.
set -e
trap '/busybox poweroff -f' EXIT
/busybox mkdir -p /tools /proc /sys /dev /tmp /run /out /var
/busybox --install -s /tools
export PATH=/tools
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/shm
mount -t tmpfs tmpfs /dev/shm
mount -t tracefs tracefs /sys/kernel/tracing
for module in /modules/*; do insmod "$module"; done
mount -t ext4 /dev/vda /tmp
chmod 1777 /tmp
mkswap /dev/vdb >/dev/null
mount -t 9p -o trans=virtio,msize=262144 out /out
while read -r tag path; do
	mkdir -p "$path"
	mount -t 9p -o trans=virtio,msize=262144,cache=loose,ro "$tag" "$path"
done </shares
for folder in bin sbin lib lib64; do ln -s "usr/$folder" "/$folder"; done
ip link set lo up

if grep -qw cgroups=v1 /proc/cmdline; then
	mount -t tmpfs tmpfs /sys/fs/cgroup
	mkdir /sys/fs/cgroup/memory
	mount -t cgroup -o memory memory /sys/fs/cgroup/memory
else
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	echo +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
fi

PATH=/usr/sbin:/usr/bin:/tools sh /job.sh >/out/log 2>&1 && status=0 || status=$?
echo "$status" >/out/status
