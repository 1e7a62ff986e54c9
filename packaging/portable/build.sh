#!/bin/sh
# Builds the tarball that carries its own libraries, which are those of the host's release of Debian.
set -eu

usage() {
	echo "Usage: $0 amd64|arm64 BUILD_FOLDER" >&2
	exit 2
}

[ $# = 2 ] || usage
case $1 in
amd64) cpu=x86_64 ;;
arm64) cpu=aarch64 ;;
*) usage ;;
esac
here=$(dirname "$(realpath "$0")")
source=$(realpath "$here/../..")
mkdir -p "$2/portable-$1/objects" "$2/packages"
work=$(realpath "$2/portable-$1")
root=$work/root
triplet=$cpu-linux-gnu
# Only a name: the programs find their files from where they are.
prefix=/opt/memfloor
tree=$work/stage$prefix
private=$tree/libexec/memfloor

# GnuTLS's libcurl, because libmicrohttpd and libdebuginfod bring that one anyway.
BUILT_WITH='libc6-dev libsqlite3-dev libyaml-dev libjansson-dev libcsv-dev libmagic-dev libpcre2-dev libmicrohttpd-dev
	libncurses-dev libpfm4-dev libcurl4-gnutls-dev libmnl-dev libdw-dev libiberty-dev libbpf-dev'
[ "$1" != amd64 ] || BUILT_WITH="$BUILT_WITH libcapstone-dev"
ONLY_CARRIED='base-files ca-certificates libc-bin libdebuginfod1 ncurses-base'
OPENED_LATER='libpfm.so.4 libdebuginfod.so.1 libgcc_s.so.1'
CONVERTERS='CP1252 UTF-16 UTF-32'

compile() {
	libraries=$root/usr/lib/$triplet
	cc="$triplet-gcc --sysroot=$root"
	flags="${CFLAGS:--O2 -fstack-protector-strong -D_FORTIFY_SOURCE=2} -ffile-prefix-map=$source=."
	# shellcheck disable=SC2086  # several words
	$cc -O2 -Wall -D_GNU_SOURCE -fPIE -ffreestanding -fno-stack-protector -c "$here/start.c" -o start.o
	# shellcheck disable=SC2086
	$cc $flags -Wall -D_GNU_SOURCE -fPIE -c "$here/data.c" -o data.o
	export PKG_CONFIG_SYSROOT_DIR="$root" PKG_CONFIG_LIBDIR="$libraries/pkgconfig:$root/usr/share/pkgconfig"
	# Naming two systems makes it a cross build even for this one, so that it runs nothing that it makes.
	"$source/configure" --quiet --build=none-linux-gnu --host="$triplet" --enable-bpf --prefix=$prefix --sysconfdir=/etc \
		--localstatedir=/var --bindir=$prefix/libexec/memfloor --sbindir=$prefix/libexec/memfloor \
		PKG_CONFIG=pkg-config CC="$(command -v ccache || true) $cc" CFLAGS="$flags" LDFLAGS="-L$libraries -Wl,-rpath-link,$libraries"
	# DT_RPATH, unlike DT_RUNPATH, also holds for the libraries' own needs, and comes before LD_LIBRARY_PATH.
	cat >link-options <<-END
		-L$libraries -Wl,-rpath-link,$libraries start.o data.o -pie -Wl,--no-dynamic-linker,--entry=portable_start
		-Wl,--disable-new-dtags,-rpath,\$ORIGIN/lib,-z,relro,-z,now,--export-dynamic-symbol=curl_easy_init
	END
	rm -rf "$work/stage" memfloor memfloord memfloor-*
	make -s -j"$(nproc)" install-strip DESTDIR="$work/stage" LDFLAGS=@link-options >/dev/null
}

# credit PACKAGE: its licence, and the source that it was built from.
credit() {
	cp "$root/usr/share/doc/$1/copyright" "$tree/licenses/$1"
	echo "$1: $(head -n 1 "$root/lists/$1")" >>"$work/credits"
}

# carry_needs FILE, carry_library NAME
carry_needs() {
	for needed in $("$triplet-readelf" --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
		carry_library "$needed"
	done
}

carry_library() {
	[ ! -e "$private/lib/$1" ] || return 0
	cp "$libraries/$1" "$private/lib/$1"
	credit "$(basename "$(grep -l "/$triplet/$1\$" "$root"/lists/*)")"
	carry_needs "$private/lib/$1"
}

carry_data() {
	data=$private/data
	mkdir -p "$data/locale/C.utf8" "$data/gconv" "$data/terminfo"
	cp "$root/usr/lib/locale/C.utf8/LC_CTYPE" "$data/locale/C.utf8"
	for converter in $CONVERTERS; do
		cp "$libraries/gconv/$converter.so" "$data/gconv"
		grep -hE "^module.*[[:space:]]${converter}[[:space:]]+1\$" "$libraries/gconv/gconv-modules" >>"$data/gconv/gconv-modules"
	done
	for folder in "$root/usr/lib/terminfo" "$root/usr/share/terminfo"; do
		[ ! -d "$folder" ] || cp -RL "$folder/." "$data/terminfo"
	done
	cp "$root/usr/lib/file/magic.mgc" "$data"
	awk 1 "$root"/usr/share/ca-certificates/mozilla/*.crt >"$data/ca-certificates.crt"
	for package in libc-bin ncurses-base libmagic-mgc ca-certificates; do credit "$package"; done
}

assemble() {
	mkdir -p "$tree/bin" "$tree/licenses"
	: >"$work/credits"
	set -- "$private"/*
	mkdir "$private/lib"
	for program; do carry_needs "$program"; done
	for library in $OPENED_LATER; do carry_library "$library"; done
	carry_data
	credit libiberty-dev
	cp -RL "$root/usr/share/common-licenses" "$tree/licenses"
	cp "$source/LICENSE" "$tree/licenses/memfloor"
	for part in "$source"/third_party/*/; do cp "$part/LICENSE" "$tree/licenses/$(basename "$part")"; done
	sort -u "$work/credits" | cat "$here/SOURCES" - >"$tree/licenses/SOURCES"
	ln -s ../libexec/memfloor/memfloor ../libexec/memfloor/memfloord "$tree/bin"
	mv "$work/stage/etc" "$tree"
	cp "$here/install-service" "$here/README" "$tree"
}

# The make that called this must not steer the one inside.
unset MAKEFLAGS MFLAGS MAKELEVEL
umask 022
# shellcheck disable=SC2086  # several words
"$here/../sysroot.sh" "$1" "$root" $BUILT_WITH $ONLY_CARRIED
echo "Building the portable tarball for $cpu" >&2
tarballs=$(realpath "$2/packages")
cd "$work/objects"
compile
assemble
name=memfloor-$(sed -n 's/^VERSION = //p' Makefile)-linux-$cpu
mv "$tree" "$work/stage/$name"
rm -f "$tarballs"/memfloor-*-linux-$cpu.tar.gz
# gzip, because not every host has xz.
tar -czf "$tarballs/$name.tar.gz" -C "$work/stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=go-w,a+rX "$name"
echo "$tarballs/$name.tar.gz"
