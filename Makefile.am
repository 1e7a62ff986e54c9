# One make for the whole tree. Each folder's Makemodule.am appends to these lists.
bin_PROGRAMS =
sbin_PROGRAMS =
pkglibexec_PROGRAMS =
EXTRA_PROGRAMS =
noinst_LIBRARIES =
unit_tests =
watched_programs =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md LICENSE README.md quickstart docs .dockerignore packaging/container packaging/prometheus .ci .clang-format .clang-tidy .eslintrc.json .flake8

AM_DEFAULT_SOURCE_EXT = .c
AM_CPPFLAGS = -include config.h -I$(top_srcdir) \
	-DSYSCONFDIR='"$(sysconfdir)"' -DLOCALSTATEDIR='"$(localstatedir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"' \
	$(SQLITE_CFLAGS) $(YAML_CFLAGS) $(JANSSON_CFLAGS) $(MICROHTTPD_CFLAGS) $(CMOCKA_CFLAGS) \
	$(CURL_CFLAGS) $(MNL_CFLAGS) $(LIBDW_CFLAGS) $(LIBBPF_CFLAGS) $(NCURSES_CFLAGS)
WARNING_FLAGS = -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-truncation -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -Wno-unused-parameter -Wno-missing-field-initializers $(WERROR_FLAGS)
AM_CFLAGS = -std=c11 -pthread $(WARNING_FLAGS) $(SANITIZER_FLAGS)
AM_LDFLAGS = -Wl,--as-needed
COMPILE_BPF = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(BPF_CC) -target bpf -mcpu=v3 -O2 -g -Wall $(WERROR_FLAGS) \
	-I$(top_srcdir) $(BPF_CPPFLAGS) -c $(top_srcdir)/$(@:.o=.c) -o $@

include compat/Makemodule.am
include lib/base/Makemodule.am
include lib/model/Makemodule.am
include lib/config/Makemodule.am
include lib/render/Makemodule.am
include lib/series/Makemodule.am
include lib/store/Makemodule.am
include lib/history/Makemodule.am
include lib/gauges/Makemodule.am
include collectors/Makemodule.am
include detectors/Makemodule.am
include lib/helper/Makemodule.am
include samplers/Makemodule.am
include samplers/advice/Makemodule.am
include samplers/gauges/Makemodule.am
include samplers/methods/kernel/Makemodule.am
include agent/web/Makemodule.am
include agent/Makemodule.am
include agent/http/Makemodule.am
include cli/Makemodule.am
include demo/Makemodule.am
include bench/Makemodule.am
include packaging/Makemodule.am
include tests/Makemodule.am
include tests/fuzz/Makemodule.am
include samplers/heaps/cpython/Makemodule.am
include samplers/heaps/hotspot/Makemodule.am
include samplers/heaps/go/Makemodule.am
include samplers/heaps/v8/Makemodule.am

# Folders go in whole, with whatever running their scripts has left there.
dist-hook:
	find $(distdir) -depth \( -name __pycache__ -o -name .pytest_cache -o -name '*~' \) -exec rm -rf {} +
