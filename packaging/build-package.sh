#!/bin/sh
# Builds a .deb or an .rpm from the tarball of `make dist` and nothing else.
set -eu

usage() {
	echo "Usage: $0 deb|rpm memfloor-VERSION.tar.xz OUTPUT_FOLDER" >&2
	exit 2
}

build_deb() {
	cd "$work/$name"
	cp -R packaging/debian debian
	# The tarball's own date, so that building it again gives the same package.
	sed -e "s/@version@/$version/" -e "s/@date@/$(date -uR -r configure.ac)/" debian/changelog.in >debian/changelog
	DEB_BUILD_OPTIONS="terse ${DEB_BUILD_OPTIONS-}" dpkg-buildpackage --no-sign --build=binary
}

build_rpm() {
	sed "s/@version@/$version/" "$work/$name/packaging/rpm/memfloor.spec.in" >"$work/memfloor.spec"
	# Where dpkg installed the libraries, rpm has no record of them.
	rpm -q glibc >/dev/null 2>&1 || set -- --nodeps
	rpmbuild -bb "$@" --define "_topdir $work/rpmbuild" --define "_sourcedir $(dirname "$tarball")" \
		--define "_rpmdir $work" --define '_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' \
		"$work/memfloor.spec"
}

[ $# = 3 ] || usage
case $1 in deb | rpm) kind=$1 ;; *) usage ;; esac
tarball=$(realpath -e "$2")
name=$(basename "$tarball" .tar.xz)
version=${name#memfloor-}
[ "memfloor-$version.tar.xz" = "$(basename "$tarball")" ] || usage
mkdir -p "$3"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM HUP
tar -xf "$tarball" -C "$work" --no-same-owner
# The make that called this must not steer the one inside.
unset MAKEFLAGS MFLAGS MAKELEVEL
log=$3/$kind.log
echo "Building the $kind package; the log is $log" >&2
set +e
(
	set -e
	"build_$kind"
) >"$log" 2>&1
status=$?
set -e
if [ "$status" != 0 ]; then
	tail -n 30 "$log" >&2
	exit 1
fi
rm -f "$3"/memfloor*."$kind"
mv "$work"/*."$kind" "$3"
realpath "$3"/memfloor*."$kind"
