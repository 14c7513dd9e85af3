libtamp_a_SOURCES += metadata/catalog/catalog.c metadata/catalog/catalog.h
libtamp_a_SOURCES += metadata/catalog/changes.c metadata/catalog/changes.h
libtamp_a_SOURCES += metadata/catalog/copy.c metadata/catalog/copy.h
libtamp_a_SOURCES += metadata/catalog/fetch.c metadata/catalog/fetch.h
libtamp_a_SOURCES += metadata/catalog/loader.c metadata/catalog/loader.h
libtamp_a_SOURCES += metadata/catalog/session.c metadata/catalog/session.h
libtamp_a_SOURCES += metadata/catalog/side_tables.c metadata/catalog/side_tables.h
libtamp_a_SOURCES += metadata/catalog/source.c metadata/catalog/source.h
libtamp_a_SOURCES += metadata/catalog/state_cache.c metadata/catalog/state_cache.h
libtamp_a_SOURCES += metadata/connect.c metadata/connect.h
libtamp_a_SOURCES += metadata/db.c metadata/db.h
libtamp_a_SOURCES += metadata/db_options.h
libtamp_a_SOURCES += metadata/grants.c metadata/grants.h
libtamp_a_SOURCES += metadata/sandbox.c metadata/sandbox.h
libtamp_a_SOURCES += metadata/segment_rows.c metadata/segment_rows.h

METADATA_FIXTURE = t/metadata/fixture.c t/metadata/fixture.h t/support/postgres.c t/support/postgres.h

check_PROGRAMS += t/metadata/tests.pg
TESTS += t/metadata/tests.pg
t_metadata_tests_pg_SOURCES = $(METADATA_FIXTURE)
t_metadata_tests_pg_SOURCES += t/metadata/db_test.c
t_metadata_tests_pg_SOURCES += t/metadata/loader_test.c
t_metadata_tests_pg_SOURCES += t/metadata/payload_test.c
t_metadata_tests_pg_SOURCES += t/metadata/poll_test.c
t_metadata_tests_pg_SOURCES += t/metadata/rows_test.c
t_metadata_tests_pg_LDADD = $(TEST_LIBS)

# Built with the tests, but too slow to run with them.
check_PROGRAMS += t/soak/polls
t_soak_polls_SOURCES = $(METADATA_FIXTURE) t/soak/polls_test.c
t_soak_polls_LDADD = $(TEST_LIBS)

EXTRA_DIST += bench/catalog bench/catalog.sql bench/catalog-shapes.sql
