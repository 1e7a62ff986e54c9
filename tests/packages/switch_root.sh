#!/busybox sh
# shellcheck shell=dash
# The initramfs of a guest whose disk is a whole system.
set -e
/busybox mkdir -p /dev /disk
/busybox mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do /busybox insmod "$module"; done
/busybox mount -t ext4 /dev/vda /disk
exec /busybox switch_root /disk /lib/systemd/systemd
