libtamp_a_SOURCES += compactor/runner/druid/druid_failure.c compactor/runner/druid/druid_failure.h
libtamp_a_SOURCES += compactor/runner/druid/druid_report.c compactor/runner/druid/druid_report.h
libtamp_a_SOURCES += compactor/runner/druid/druid_runner.c
libtamp_a_SOURCES += compactor/runner/druid/druid_watch.c compactor/runner/druid/druid_watch.h
libtamp_a_SOURCES += compactor/runner/druid/inspection.c compactor/runner/druid/inspection.h
libtamp_a_SOURCES += compactor/runner/embedded/child.c compactor/runner/embedded/child.h
libtamp_a_SOURCES += compactor/runner/embedded/child_main.c
libtamp_a_SOURCES += compactor/runner/embedded/commit.c
libtamp_a_SOURCES += compactor/runner/embedded/embedded.c compactor/runner/embedded/embedded.h
libtamp_a_SOURCES += compactor/runner/embedded/embedded_merge.c compactor/runner/embedded/embedded_merge.h
libtamp_a_SOURCES += compactor/runner/embedded/job.c compactor/runner/embedded/job.h
libtamp_a_SOURCES += compactor/runner/embedded/options.h
libtamp_a_SOURCES += compactor/runner/embedded/scratch.c compactor/runner/embedded/scratch.h
libtamp_a_SOURCES += compactor/runner/runner.c compactor/runner/runner.h
libtamp_a_SOURCES += compactor/runner/undo/undo_runner.c compactor/runner/undo/undo_runner.h

EXTRA_DIST += bench/drain

check_PROGRAMS += t/compactor/tests
TESTS += t/compactor/tests
t_compactor_tests_SOURCES = t/compactor/failure_test.c
t_compactor_tests_SOURCES += t/compactor/report_test.c
t_compactor_tests_SOURCES += t/compactor/task_test.c
t_compactor_tests_SOURCES += t/compactor/url_test.c
t_compactor_tests_LDADD = $(TEST_LIBS)
EXTRA_DIST += t/compactor/replies

check_PROGRAMS += t/publish/tests.pg
TESTS += t/publish/tests.pg
t_publish_tests_pg_SOURCES = t/publish/commit_test.c
t_publish_tests_pg_SOURCES += t/publish/fake_druid.c t/publish/fake_druid.h
t_publish_tests_pg_SOURCES += t/support/postgres.c t/support/postgres.h
t_publish_tests_pg_LDADD = $(TEST_LIBS)
