libtamp_a_SOURCES += \
	metadata/ledger/record.c metadata/ledger/record.h
