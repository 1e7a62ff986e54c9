#!/bin/sh
# Unpacks Debian's packages of any architecture into a folder, with all that they depend on. It needs no privileges,
# runs none of their scripts, and leaves the host's apt as it is. A folder that holds the same packages is kept.
set -eu

[ $# -ge 3 ] || {
	echo "Usage: [RELEASE=trixie] $0 amd64|arm64 FOLDER PACKAGE..." >&2
	exit 2
}
architecture=$1 root=$2
shift 2
own_release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
release=${RELEASE:-$own_release}
wanted="$release $architecture $*"
[ "$(cat "$root/unpacked" 2>/dev/null)" != "$wanted" ] || exit 0

# shellcheck disable=SC2016  # apt expands it
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $own_release" | head -n 1)
[ -n "$mirror" ] || {
	echo "apt knows no mirror of Debian. This needs Debian, after apt-get update." >&2
	exit 1
}

mkdir -p "$root"
work=$(mktemp -d "$(realpath "$root").XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM HUP
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/root"
touch "$work/status"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" >"$work/sources.list"

private_apt() {
	apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" -o Acquire::Languages=none \
		-o "Dir::Etc::sourcelist=$work/sources.list" -o Dir::Etc::sourceparts=- -o "Dir::State=$work" \
		-o "Dir::State::status=$work/status" -o "Dir::Cache=$work" -o APT::Sandbox::User=root "$@"
}

echo "Unpacking Debian $release for $architecture into $root" >&2
private_apt update
private_apt install -y --download-only --no-install-recommends "$@"
for folder in bin sbin lib lib64; do
	mkdir -p "$work/root/usr/$folder"
	ln -s "usr/$folder" "$work/root/$folder"
done
mkdir "$work/root/lists"
for package in "$work"/archives/*.deb; do
	# Each list has the package's source and version, and then its files.
	{
		# shellcheck disable=SC2016  # dpkg-deb expands it
		dpkg-deb --show --showformat='${source:Package} ${source:Version}\n' "$package"
		dpkg-deb --fsys-tarfile "$package" |
			tar -xv -C "$work/root" --keep-directory-symlink --no-same-owner --exclude=./usr/share/man --exclude=./usr/share/locale
	} >"$work/root/lists/$(dpkg-deb --field "$package" Package)"
done
# A cross compiler follows these from outside.
find "$work/root/usr/lib" -lname '/lib/*' -o -lname '/usr/lib/*' | while read -r link; do
	ln -sfnr "$work/root$(readlink "$link")" "$link"
done
echo "$wanted" >"$work/root/unpacked"
rm -rf "$root"
mv "$work/root" "$root"
