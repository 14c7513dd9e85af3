libtamp_a_SOURCES += coordinator/plan/describe.c
libtamp_a_SOURCES += coordinator/plan/forecast.c coordinator/plan/forecast.h
libtamp_a_SOURCES += coordinator/plan/intervals/closure.c coordinator/plan/intervals/closure.h
libtamp_a_SOURCES += coordinator/plan/intervals/layout.c coordinator/plan/intervals/layout.h
libtamp_a_SOURCES += coordinator/plan/intervals/layout_losses.c coordinator/plan/intervals/layout_losses.h
libtamp_a_SOURCES += coordinator/plan/intervals/unsafe_reason.c coordinator/plan/intervals/unsafe_reason.h
libtamp_a_SOURCES += coordinator/plan/intervals/valid_until.h
libtamp_a_SOURCES += coordinator/plan/plan.c coordinator/plan/plan.h
libtamp_a_SOURCES += coordinator/plan/sample.c coordinator/plan/sample.h
libtamp_a_SOURCES += coordinator/plan/plan_internal.c coordinator/plan/plan_internal.h
libtamp_a_SOURCES += coordinator/plan/runners.c coordinator/plan/runners.h
libtamp_a_SOURCES += coordinator/plan/schedule/admission.c coordinator/plan/schedule/admission.h
libtamp_a_SOURCES += coordinator/plan/schedule/fair_queue.c coordinator/plan/schedule/fair_queue.h
libtamp_a_SOURCES += coordinator/plan/schedule/order.c coordinator/plan/schedule/order.h
libtamp_a_SOURCES += coordinator/plan/schedule/run_request.c coordinator/plan/schedule/run_request.h
libtamp_a_SOURCES += coordinator/plan/schedule/schedule.c coordinator/plan/schedule/schedule.h
libtamp_a_SOURCES += coordinator/plan/schedule/slots.c coordinator/plan/schedule/slots.h
libtamp_a_SOURCES += coordinator/plan/schedule/task_new.c coordinator/plan/schedule/task_new.h
libtamp_a_SOURCES += coordinator/plan/settle/outage.c coordinator/plan/settle/outage.h
libtamp_a_SOURCES += coordinator/plan/settle/settle.c coordinator/plan/settle/settle.h
libtamp_a_SOURCES += coordinator/plan/settle/settle_request.c
libtamp_a_SOURCES += coordinator/plan/verdict/backlog.c coordinator/plan/verdict/backlog.h
libtamp_a_SOURCES += coordinator/plan/verdict/claims.c coordinator/plan/verdict/claims.h
libtamp_a_SOURCES += coordinator/plan/verdict/datasource_context.c coordinator/plan/verdict/datasource_context.h
libtamp_a_SOURCES += coordinator/plan/verdict/hold_check.c coordinator/plan/verdict/hold_check.h
libtamp_a_SOURCES += coordinator/plan/verdict/judge.c coordinator/plan/verdict/judge.h
libtamp_a_SOURCES += coordinator/plan/verdict/loss_holds.c coordinator/plan/verdict/loss_holds.h
libtamp_a_SOURCES += coordinator/plan/verdict/reason.c coordinator/plan/verdict/reason.h
libtamp_a_SOURCES += coordinator/plan/verdict/retention.c coordinator/plan/verdict/retention.h
libtamp_a_SOURCES += coordinator/plan/verdict/window.c coordinator/plan/verdict/window.h
libtamp_a_SOURCES += coordinator/plan/verdict/work.c coordinator/plan/verdict/work.h

# A cluster on a virtual clock, for the tests and the benchmarks.
WORLD_FILES = t/plan/promises.c t/plan/promises.h t/plan/shapes.c t/plan/shapes.h \
	t/plan/store.c t/plan/store.h t/plan/world.c t/plan/world.h

# Linked without libpq and libcurl, which shows that planning needs neither.
check_PROGRAMS += t/plan/tests
TESTS += t/plan/tests
t_plan_tests_SOURCES = $(WORLD_FILES)
t_plan_tests_SOURCES += t/plan/facts.c
t_plan_tests_SOURCES += t/plan/facts.h
t_plan_tests_SOURCES += t/plan/closure_test.c
t_plan_tests_SOURCES += t/plan/history_test.c
t_plan_tests_SOURCES += t/plan/plan_test.c
t_plan_tests_SOURCES += t/plan/scenario_test.c
t_plan_tests_SOURCES += t/plan/simulation_test.c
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
