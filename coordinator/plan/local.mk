libtamp_a_SOURCES += \
	coordinator/plan/admission.c coordinator/plan/admission.h \
	coordinator/plan/backlog.c coordinator/plan/backlog.h \
	coordinator/plan/claims.c coordinator/plan/claims.h \
	coordinator/plan/closure.c coordinator/plan/closure.h \
	coordinator/plan/describe.c \
	coordinator/plan/flaws.c coordinator/plan/flaws.h \
	coordinator/plan/forecast.c coordinator/plan/forecast.h \
	coordinator/plan/horizon.h \
	coordinator/plan/inside.h \
	coordinator/plan/judge.c coordinator/plan/judge.h \
	coordinator/plan/layout.c coordinator/plan/layout.h \
	coordinator/plan/order.c coordinator/plan/order.h \
	coordinator/plan/outage.c coordinator/plan/outage.h \
	coordinator/plan/plan.c coordinator/plan/plan.h \
	coordinator/plan/reason.c coordinator/plan/reason.h \
	coordinator/plan/retention.c coordinator/plan/retention.h \
	coordinator/plan/run_request.c coordinator/plan/run_request.h \
	coordinator/plan/runners.c coordinator/plan/runners.h \
	coordinator/plan/schedule.c coordinator/plan/schedule.h \
	coordinator/plan/settle.c coordinator/plan/settle.h \
	coordinator/plan/situation.c coordinator/plan/situation.h \
	coordinator/plan/slots.c coordinator/plan/slots.h \
	coordinator/plan/turns.c coordinator/plan/turns.h \
	coordinator/plan/window.c coordinator/plan/window.h \
	coordinator/plan/work.c coordinator/plan/work.h \
	metadata/ledger/history.c metadata/ledger/history.h
