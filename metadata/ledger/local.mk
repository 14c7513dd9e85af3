libtamp_a_SOURCES += \
	metadata/ledger/history.c metadata/ledger/history.h \
	metadata/ledger/inputs.c \
	metadata/ledger/ledger.c metadata/ledger/ledger.h \
	metadata/ledger/migrations.c metadata/ledger/migrations.h \
	metadata/ledger/record.c metadata/ledger/record.h \
	metadata/ledger/requests.c metadata/ledger/requests.h \
	metadata/ledger/rows.c \
	metadata/ledger/session.h \
	metadata/ledger/store.c \
	metadata/ledger/tables.c metadata/ledger/tables.h

check_PROGRAMS += t/ledger/tests.pg
TESTS += t/ledger/tests.pg
t_ledger_tests_pg_SOURCES = t/ledger/ledger_test.c t/support/postgres.c t/support/postgres.h
t_ledger_tests_pg_LDADD = $(TEST_LIBS)
EXTRA_DIST += t/ledger/version-1.sql
