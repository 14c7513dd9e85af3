libtamp_a_SOURCES += \
	coordinator/plan/plan.h coordinator/plan/schedule.h coordinator/plan/settle.h \
	metadata/ledger/history.c metadata/ledger/history.h
