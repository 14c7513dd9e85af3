libtamp_a_SOURCES += metadata/ledger/history.c metadata/ledger/history.h
libtamp_a_SOURCES += metadata/ledger/inputs.c
libtamp_a_SOURCES += metadata/ledger/ledger.c metadata/ledger/ledger.h
libtamp_a_SOURCES += metadata/ledger/migrations.c metadata/ledger/migrations.h
libtamp_a_SOURCES += metadata/ledger/record.c metadata/ledger/record.h
libtamp_a_SOURCES += metadata/ledger/report.c metadata/ledger/report_json.c metadata/ledger/report.h
libtamp_a_SOURCES += metadata/ledger/requests.c metadata/ledger/requests.h
libtamp_a_SOURCES += metadata/ledger/rows.c
libtamp_a_SOURCES += metadata/ledger/session.h
libtamp_a_SOURCES += metadata/ledger/store.c
libtamp_a_SOURCES += metadata/ledger/tables.c metadata/ledger/tables.h
libtamp_a_SOURCES += metadata/ledger/transition.c

check_PROGRAMS += t/ledger/tests.pg
TESTS += t/ledger/tests.pg
t_ledger_tests_pg_SOURCES = t/ledger/ledger_test.c t/support/postgres.c t/support/postgres.h
t_ledger_tests_pg_LDADD = $(TEST_LIBS)
EXTRA_DIST += t/ledger/version-1.sql
