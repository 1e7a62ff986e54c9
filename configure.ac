AC_PREREQ([2.69])
AC_INIT([memfloor], [0.1.0])
AC_CONFIG_SRCDIR([lib/base/error.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar no-dist-gzip dist-xz -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_USE_SYSTEM_EXTENSIONS
AC_PROG_CC
AC_SYS_LARGEFILE
AM_PROG_AR
AC_PROG_RANLIB
AC_SUBST([ARFLAGS], [cr])
PKG_PROG_PKG_CONFIG

AC_SEARCH_LIBS([sqrt], [m])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.31])
PKG_CHECK_MODULES([YAML], [yaml-0.1])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])
PKG_CHECK_MODULES([MICROHTTPD], [libmicrohttpd >= 0.9.71])
PKG_CHECK_MODULES([NCURSES], [ncursesw])
PKG_CHECK_MODULES([MNL], [libmnl])
# The agent loads it when it needs it.
AC_CHECK_HEADER([perfmon/pfmlib.h], [], [AC_MSG_ERROR([libpfm4 is missing; ./quickstart installs it])])
AC_SEARCH_LIBS([dlopen], [dl])

# Only memfloor links these, to read tables.
AC_CHECK_LIB([csv], [csv_parse], [:], [AC_MSG_ERROR([libcsv is missing; ./quickstart installs it])])
AC_CHECK_LIB([magic], [magic_buffer], [:], [AC_MSG_ERROR([libmagic is missing; ./quickstart installs it])])
AC_CHECK_LIB([pcre2-8], [pcre2_compile_8], [:], [AC_MSG_ERROR([PCRE2 is missing; ./quickstart installs it])])
AC_SUBST([SERIES_LIBS], ['-lcsv -lmagic -lpcre2-8'])

# Only memfloor-webhook links it.
PKG_CHECK_MODULES([CURL], [libcurl])

# Only the sampler and memfloor-build-id link these. libiberty demangles C++ and Rust.
PKG_CHECK_MODULES([LIBDW], [libdw >= 0.176 libelf])
# The sampler loads it when a server is configured.
AC_CHECK_HEADER([elfutils/debuginfod.h], [], [AC_MSG_ERROR([libdebuginfod is missing; ./quickstart installs it])])
AC_CHECK_LIB([iberty], [rust_demangle], [AC_SUBST([IBERTY_LIBS], [-liberty])],
             [AC_MSG_ERROR([libiberty is missing; ./quickstart installs it])])
AC_CHECK_HEADERS([libiberty/demangle.h])

AC_ARG_ENABLE([bpf], [AS_HELP_STRING([--enable-bpf], [allocation stacks by uprobes: yes, no or auto (default)])],
              [], [enable_bpf=auto])
AC_ARG_VAR([BPF_CC], [a clang that can compile for BPF])
AC_CHECK_PROGS([BPF_CC], [clang])
bpf=yes
AS_IF([test "$enable_bpf" = no], [bpf="no (disabled)"],
      [! $CC -dumpmachine | grep -q '^x86_64'], [bpf="no (needs x86-64)"],
      [! echo | ${BPF_CC:-false} -target bpf -mcpu=v3 -x c -c - -o conftest.o], [bpf="no (needs clang)"],
      [PKG_CHECK_MODULES([LIBBPF], [libbpf >= 1.0], [], [bpf="no (needs libbpf 1.0)"])
       PKG_CHECK_MODULES([CAPSTONE], [capstone >= 4], [], [bpf="no (needs Capstone 4)"])])
AS_IF([test "$enable_bpf" = yes && test "$bpf" != yes], [AC_MSG_ERROR([--enable-bpf: $bpf])])
AS_IF([test "$bpf" = yes], [AC_DEFINE([HAVE_CAPSTONE], [1], [The sampler can decode x86-64 instructions.])])
AM_CONDITIONAL([WITH_BPF], [test "$bpf" = yes])
AC_SUBST([BPF_CPPFLAGS], ["$LIBBPF_CFLAGS -idirafter /usr/include/$($CC -print-multiarch)"])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR_FLAGS], [-Werror])])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
      [AC_SUBST([SANITIZER_FLAGS], ['-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer'])
       # As a shared library, GCC's UBSan ignores the log_path in which the test runner looks for reports.
       AC_CHECK_DECL([__clang__], [], [SANITIZER_FLAGS="$SANITIZER_FLAGS -static-libasan -static-libubsan"])])

AC_PROG_AWK
AM_CONDITIONAL([CAN_RUN_PROGRAMS], [test "$cross_compiling" != yes])
AC_ARG_WITH([systemdsystemunitdir],
            [AS_HELP_STRING([--with-systemdsystemunitdir=DIR], [where the unit goes (default: PREFIX/lib/systemd/system)])],
            [], [with_systemdsystemunitdir='${prefix}/lib/systemd/system'])
AS_CASE([$with_systemdsystemunitdir], [yes | no], [AC_MSG_ERROR([--with-systemdsystemunitdir needs a directory])])
AC_SUBST([systemdsystemunitdir], [$with_systemdsystemunitdir])

# Only `make check` needs these.
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([cmocka is missing, so the tests cannot be built])])
AC_ARG_VAR([PYTHON], [a Python 3 that has pytest, for the tests])
: "${PYTHON:=/usr/bin/python3}"

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AC_MSG_NOTICE([allocation stacks by BPF: $bpf])
