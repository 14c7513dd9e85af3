libtamp_a_SOURCES += compactor/runner/druid/druid_failure.c compactor/runner/druid/druid_failure.h
libtamp_a_SOURCES += compactor/runner/druid/druid_report.c compactor/runner/druid/druid_report.h
libtamp_a_SOURCES += compactor/runner/druid/druid_runner.c
libtamp_a_SOURCES += compactor/runner/druid/druid_watch.c compactor/runner/druid/druid_watch.h
libtamp_a_SOURCES += compactor/runner/druid/inspection.c compactor/runner/druid/inspection.h
libtamp_a_SOURCES += compactor/runner/embedded/child.c compactor/runner/embedded/child.h
libtamp_a_SOURCES += compactor/runner/embedded/child_main.c
libtamp_a_SOURCES += compactor/runner/embedded/embedded.c compactor/runner/embedded/embedded.h
libtamp_a_SOURCES += compactor/runner/embedded/embedded_job.c compactor/runner/embedded/embedded_job.h
libtamp_a_SOURCES += compactor/runner/embedded/embedded_merge.c compactor/runner/embedded/embedded_merge.h
libtamp_a_SOURCES += compactor/runner/embedded/options.h
libtamp_a_SOURCES += compactor/runner/embedded/scratch.c compactor/runner/embedded/scratch.h
libtamp_a_SOURCES += compactor/runner/commit.c compactor/runner/job.c compactor/runner/job.h
libtamp_a_SOURCES += compactor/runner/merge_process.c compactor/runner/merge_process.h
libtamp_a_SOURCES += compactor/runner/runner.c compactor/runner/runner.h
libtamp_a_SOURCES += compactor/runner/undo/undo_runner.c compactor/runner/undo/undo_runner.h
libtamp_a_SOURCES += compactor/runner/worker/extension.c compactor/runner/worker/extension.h
libtamp_a_SOURCES += compactor/runner/worker/removal.c
libtamp_a_SOURCES += compactor/runner/worker/worker_runner.c compactor/runner/worker/worker_runner.h
libtamp_a_SOURCES += compactor/runner/worker/worker_task.c compactor/runner/worker/worker_task.h

EXTRA_DIST += bench/drain bench/small_chunks.py bench/worker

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
