check_LIBRARIES = t/libsupport.a
t_libsupport_a_SOURCES = t/support/test.c t/support/test.h t/support/cases.c t/support/cases.h
t_libsupport_a_SOURCES += t/support/inner.c t/support/inner.h

AM_TESTS_ENVIRONMENT = export TAMP_SOURCE='$(abs_top_srcdir)' TAMP_BUILD='$(abs_top_builddir)';

# A test program named *.pg runs with a private PostgreSQL.
TEST_EXTENSIONS = .pg
PG_LOG_COMPILER = $(top_srcdir)/t/with-postgres

EXTRA_DIST += t/with-postgres t/cases t/lab t/system
# One by one: a folder would bring along what is built in it.
EXTRA_DIST += t/soak/appenders t/soak/faults t/soak/kafka t/soak/lost-appends t/soak/undo
