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

# What cannot be done without is named all at once.
missing=
AC_DEFUN([NEED], [missing="$missing${missing:+, }$1"])
AC_DEFUN([NEED_MODULE], [PKG_CHECK_MODULES([$1], [$2], [], [NEED([$2])])])
# What can is named with its cost: at the end, and by quickstart before each build.
: >limits.txt
AC_DEFUN([LIMIT], [echo "$1" >>limits.txt])

AC_SEARCH_LIBS([sqrt], [m])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([timer_create], [rt])
NEED_MODULE([SQLITE], [sqlite3 >= 3.26])
NEED_MODULE([YAML], [yaml-0.1])
NEED_MODULE([JANSSON], [jansson >= 2.11])
NEED_MODULE([MICROHTTPD], [libmicrohttpd >= 0.9.59])
NEED_MODULE([NCURSES], [ncursesw])
NEED_MODULE([MNL], [libmnl])
# The agent loads it when it needs it.
AC_CHECK_HEADER([perfmon/pfmlib.h], [], [NEED([libpfm4])])
# Only memfloor-webhook links it.
NEED_MODULE([CURL], [libcurl])
# Only the sampler and memfloor-build-id link these. libiberty demangles C++ and Rust.
NEED_MODULE([LIBDW], [libdw >= 0.176 libelf])
AC_CHECK_LIB([iberty], [rust_demangle], [AC_SUBST([IBERTY_LIBS], [-liberty])], [NEED([libiberty])])
AC_CHECK_HEADERS([libiberty/demangle.h])
# Only memfloor links these, to read tables.
AC_CHECK_LIB([pcre2-8], [pcre2_compile_8], [AC_SUBST([SERIES_LIBS], [-lpcre2-8])], [NEED([PCRE2])])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([memfloor needs the development files of: $missing.
"./quickstart packages build" installs those that the distribution has. The portable tarball needs none.])])

tables_need=
AC_CHECK_LIB([csv], [csv_parse], [AC_CHECK_HEADER([csv.h], [], [tables_need=libcsv])], [tables_need=libcsv])
AC_CHECK_LIB([magic], [magic_buffer], [:], [tables_need="$tables_need${tables_need:+ and }libmagic"])
AS_IF([test -z "$tables_need"], [SERIES_LIBS="-lcsv -lmagic $SERIES_LIBS"],
      [LIMIT([Without $tables_need, 'memfloor analyze' cannot read files. The agent and all other commands are whole.])])
AM_CONDITIONAL([WITH_TABLES], [test -z "$tables_need"])

# Names that older headers lack. compat/ has whole headers. A new system call has one number on every CPU that matters here.
AC_DEFUN([SUPPLY], [AC_CHECK_DECL([$1], [], [AC_DEFINE([$1], [$2], [Missing from $3.])], [#include <$3>])])
SUPPLY([SYS_pidfd_send_signal], [424], [sys/syscall.h])
SUPPLY([SYS_pidfd_open], [434], [sys/syscall.h])
SUPPLY([SYS_close_range], [436], [sys/syscall.h])
SUPPLY([SYS_openat2], [437], [sys/syscall.h])
AC_CHECK_MEMBER([struct statx.stx_mnt_id], [],
                [AC_CHECK_MEMBER([struct statx.__spare2], [spare=__spare2], [spare=__statx_pad2], [#include <sys/stat.h>])
                 AC_DEFINE_UNQUOTED([stx_mnt_id], [${spare}@<:@0@:>@], [Where Linux 5.8 put it.])
                 AC_DEFINE([STATX_MNT_ID], [0x1000U], [Missing from sys/stat.h.])],
                [#include <sys/stat.h>])
SUPPLY([BPF_PERF_EVENT], [41], [linux/bpf.h])
# Before 5.40, libmagic refuses this setting, and needs none.
SUPPLY([MAGIC_PARAM_ENCODING_MAX], [7], [magic.h])
PKG_CHECK_EXISTS([libmicrohttpd >= 0.9.71], [], [AC_DEFINE([LACKS_MHD_RESULT], [1], [Its callbacks return an int.])])
AH_BOTTOM([#ifdef LACKS_MHD_RESULT
/* The negative member makes it the same type as int. */
enum MHD_Result { MHD_RESULT_IS_SIGNED = -1 };
#endif])

AC_ARG_ENABLE([bpf], [AS_HELP_STRING([--enable-bpf], [allocation stacks by uprobes: yes, no or auto (default)])],
              [], [enable_bpf=auto])
AC_ARG_VAR([BPF_CC], [a clang that can compile for BPF])
# The programs use atomic instructions, which clang has had since version 12.
AC_CACHE_CHECK([for a clang that compiles for BPF], [memfloor_cv_bpf_cc], [
  memfloor_cv_bpf_cc=no
  for candidate in "${BPF_CC:-clang}" clang-16 clang-13; do
    AS_IF([echo 'long f(long *p) { return __sync_val_compare_and_swap(p, 0, 1); }' |
           $candidate -target bpf -mcpu=v3 -O2 -x c -c - -o conftest.o 2>&AS_MESSAGE_LOG_FD],
          [memfloor_cv_bpf_cc=$candidate; break])
  done])
BPF_CC=$memfloor_cv_bpf_cc
bpf=yes
cpu=$($CC -dumpmachine | cut -d- -f1)
AM_CONDITIONAL([FOR_ARM64], [test "$cpu" = aarch64])
AS_IF([test "$enable_bpf" = no], [bpf="no (disabled)"],
      [test "$cpu" != x86_64 && test "$cpu" != aarch64], [bpf="no (needs x86-64 or arm64)"],
      [test "$BPF_CC" = no], [bpf="no (needs clang 12)"],
      [PKG_CHECK_MODULES([LIBBPF], [libbpf >= 0.3], [], [bpf="no (needs libbpf 0.3)"])
       AS_IF([test "$cpu" = x86_64],
             [PKG_CHECK_MODULES([CAPSTONE], [capstone >= 4], [], [bpf="no (needs Capstone 4)"])])])
AS_IF([test "$enable_bpf" = yes && test "$bpf" != yes], [AC_MSG_ERROR([--enable-bpf: $bpf])])
AS_IF([test "$bpf" != yes],
      [LIMIT([BPF: $bpf. Leaks are found, forecast and traced to what holds them, but there are no probes to name the line \
that allocates, in a program or in the kernel, and a sample of many processes costs more.])],
      [! $PKG_CONFIG --atleast-version=1.0 libbpf],
      [LIBBPF_CFLAGS="-I\$(top_srcdir)/compat/libbpf-0 $LIBBPF_CFLAGS"
       LIMIT([libbpf $($PKG_CONFIG --modversion libbpf) cannot read the types of a much newer kernel. Under one, probes work, but kernel \
leaks get no stack, and a sample of many processes costs more.])])
AS_IF([test "$bpf" = yes], [AC_DEFINE([HAVE_CAPSTONE], [1], [The sampler can decode instructions.])])
AM_CONDITIONAL([WITH_BPF], [test "$bpf" = yes])
# clang's BPF target knows nothing of the CPU, or of where a cross compiler keeps its headers.
headers=$($CC -print-sysroot 2>/dev/null)/usr/include
AC_SUBST([BPF_CPPFLAGS], ["$LIBBPF_CFLAGS -D__${cpu}__ -isystem $headers/$($CC -print-multiarch) -isystem $headers"])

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
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_NOTICE([cmocka is missing, so the tests cannot be built])])
AC_ARG_VAR([PYTHON], [a Python 3 that has pytest, for the tests])
: "${PYTHON:=/usr/bin/python3}"

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AC_MSG_NOTICE([allocation stacks by BPF: $bpf])
while read -r limit; do AC_MSG_WARN([$limit]); done <limits.txt
