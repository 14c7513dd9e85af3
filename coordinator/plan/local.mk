libtamp_a_SOURCES += \
	coordinator/plan/admission.c coordinator/plan/admission.h \
	coordinator/plan/backlog.c coordinator/plan/backlog.h \
	coordinator/plan/claims.c coordinator/plan/claims.h \
	coordinator/plan/closure.c coordinator/plan/closure.h \
	coordinator/plan/describe.c \
	coordinator/plan/flaws.c coordinator/plan/flaws.h \
	coordinator/plan/forecast.c coordinator/plan/forecast.h \
	coordinator/plan/horizon.h \
	coordinator/plan/inside.c coordinator/plan/inside.h \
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
	coordinator/plan/settle_request.c \
	coordinator/plan/situation.c coordinator/plan/situation.h \
	coordinator/plan/slots.c coordinator/plan/slots.h \
	coordinator/plan/turns.c coordinator/plan/turns.h \
	coordinator/plan/window.c coordinator/plan/window.h \
	coordinator/plan/work.c coordinator/plan/work.h

# A cluster on a virtual clock, for the tests and the benchmarks.
WORLD_FILES = t/plan/promises.c t/plan/promises.h t/plan/shapes.c t/plan/shapes.h \
	t/plan/store.c t/plan/store.h t/plan/world.c t/plan/world.h

# Linked without libpq and libcurl, which shows that planning needs neither.
check_PROGRAMS += t/plan/tests
TESTS += t/plan/tests
t_plan_tests_SOURCES = $(WORLD_FILES) \
	t/plan/facts.c t/plan/facts.h \
	t/plan/closure_test.c t/plan/history_test.c t/plan/plan_test.c t/plan/scenario_test.c t/plan/simulation_test.c
t_plan_tests_LDADD = t/libsupport.a $(PURE_LIBS) $(CHECK_LIBS)
EXTRA_DIST += t/scenarios

check_PROGRAMS += t/plan/verdicts.pg
TESTS += t/plan/verdicts.pg
t_plan_verdicts_pg_SOURCES = t/plan/verdicts_test.c t/support/postgres.c t/support/postgres.h
t_plan_verdicts_pg_LDADD = $(TEST_LIBS)

EXTRA_PROGRAMS += bench/planning bench/policy
bench_planning_SOURCES = bench/planning.c $(WORLD_FILES)
bench_planning_LDADD = $(PURE_LIBS)
bench_policy_SOURCES = bench/policy.c $(WORLD_FILES)
bench_policy_LDADD = $(PURE_LIBS)
EXTRA_DIST += bench/forecast
