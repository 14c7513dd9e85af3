libtamp_a_SOURCES += \
	metadata/catalog.c metadata/catalog.h \
	metadata/connect.c metadata/connect.h \
	metadata/db.c metadata/db.h \
	metadata/grants.c metadata/grants.h \
	metadata/loader.c metadata/loader.h \
	metadata/load/changes.c metadata/load/changes.h \
	metadata/load/copy.c metadata/load/copy.h \
	metadata/load/fetch.c metadata/load/fetch.h \
	metadata/load/session.c metadata/load/session.h \
	metadata/load/side_tables.c metadata/load/side_tables.h \
	metadata/load/source.c metadata/load/source.h \
	metadata/load/state_cache.c metadata/load/state_cache.h \
	metadata/publish/rows.c metadata/publish/rows.h \
	metadata/publish/sandbox.c metadata/publish/sandbox.h

METADATA_FIXTURE = t/metadata/fixture.c t/metadata/fixture.h t/support/postgres.c t/support/postgres.h

check_PROGRAMS += t/metadata/tests.pg
TESTS += t/metadata/tests.pg
t_metadata_tests_pg_SOURCES = $(METADATA_FIXTURE) \
	t/metadata/db_test.c t/metadata/loader_test.c t/metadata/payload_test.c t/metadata/poll_test.c
t_metadata_tests_pg_LDADD = $(TEST_LIBS)

# Built with the tests, but too slow to run with them.
check_PROGRAMS += t/soak/polls
t_soak_polls_SOURCES = $(METADATA_FIXTURE) t/soak/polls_test.c
t_soak_polls_LDADD = $(TEST_LIBS)

EXTRA_DIST += bench/catalog bench/catalog.sql bench/catalog-shapes.sql
