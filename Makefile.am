# One non-recursive build. Each folder lists its own files in a local.mk.
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_builddir) -DSYSCONFDIR='"$(sysconfdir)"' $(LIBRARY_CPPFLAGS)
AM_CFLAGS = $(TAMP_CFLAGS)
ARFLAGS = cr

# What planning needs. Its tests link with this alone, which keeps libpq and libcurl out of it.
PURE_LIBS = libtamp.a $(CORE_LIBS) $(FORMAT_LIBS) -lm
LDADD = $(PURE_LIBS) $(NETWORK_LIBS)
TEST_LIBS = t/libsupport.a $(LDADD) $(CHECK_LIBS)

noinst_LIBRARIES = libtamp.a
libtamp_a_SOURCES =
bin_PROGRAMS =
sbin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST =
dist_man_MANS =

include common/local.mk
include segment/local.mk
include segment/file/local.mk
include metadata/local.mk
include metadata/ledger/local.mk
include compactor/merge/local.mk
include compactor/storage/local.mk
include compactor/overlord/local.mk
include compactor/publish/local.mk
include compactor/audit/local.mk
include compactor/runner/local.mk
include coordinator/config/local.mk
include coordinator/plan/local.mk
include coordinator/advice/local.mk
include coordinator/view/local.mk
include coordinator/daemon/local.mk
include cli/local.mk
include extension/local.mk
include t/local.mk
include packaging.mk
