# One non-recursive build. Each folder lists its own files in its local.am.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(top_srcdir) -I$(top_srcdir)/lib \
	$(CODEC_CFLAGS) $(DAEMON_CFLAGS) $(CHECK_CFLAGS)
AM_CFLAGS = -std=gnu11 $(WARN_CFLAGS)

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
dist_man_MANS =
CLEANFILES =
EXTRA_DIST = ARCHITECTURE.md CHANGELOG.md LICENSE docs/datasets.md docs/durability.md docs/http.md docs/operation.md \
	docs/performance.md
TESTS = $(check_PROGRAMS)

include lib/local.am
include proto/local.am
include daemon/local.am
include cli/local.am
include tests/local.am
include tests/crash/local.am
include bench/local.am
include etc/local.am
include systemd/local.am

if !HAVE_CHECK
check-local:
	@echo "The unit tests need Check: install it, and run configure again." >&2; exit 1
endif
