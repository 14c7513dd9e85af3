libtamp_a_SOURCES += \
	metadata/ledger/inputs.c \
	metadata/ledger/ledger.c metadata/ledger/ledger.h metadata/ledger/session.h \
	metadata/ledger/migrations.c metadata/ledger/migrations.h \
	metadata/ledger/record.c metadata/ledger/record.h \
	metadata/ledger/requests.c metadata/ledger/requests.h \
	metadata/ledger/rows.c \
	metadata/ledger/store.c \
	metadata/ledger/tables.c metadata/ledger/tables.h
