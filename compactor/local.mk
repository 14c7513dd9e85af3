libtamp_a_SOURCES += \
	compactor/aftermath.c compactor/aftermath.h \
	compactor/audit.c compactor/audit.h \
	compactor/cluster.c compactor/cluster.h \
	compactor/drift.c compactor/drift.h \
	compactor/druid_failure.c compactor/druid_failure.h \
	compactor/druid_report.c compactor/druid_report.h \
	compactor/druid_runner.c \
	compactor/druid_watch.c compactor/druid_watch.h \
	compactor/http.c compactor/http.h \
	compactor/lost_appends.c compactor/lost_appends.h \
	compactor/overlord.c compactor/overlord.h \
	compactor/overlord_link.c compactor/overlord_link.h \
	compactor/report.c compactor/report.h \
	compactor/runner.c compactor/runner.h \
	compactor/survey.c \
	compactor/task.c compactor/task.h \
	compactor/url.c compactor/url.h \
	compactor/publish/direct.c \
	compactor/publish/listing.c compactor/publish/listing.h \
	compactor/publish/live.c \
	compactor/publish/publication.c compactor/publish/publication.h \
	compactor/publish/publisher.h \
	compactor/publish/share.c compactor/publish/share.h

check_PROGRAMS += t/compactor/tests
TESTS += t/compactor/tests
t_compactor_tests_SOURCES = \
	t/compactor/failure_test.c t/compactor/report_test.c t/compactor/task_test.c t/compactor/url_test.c
t_compactor_tests_LDADD = $(TEST_LIBS)
EXTRA_DIST += t/compactor/replies

check_PROGRAMS += t/publish/tests
TESTS += t/publish/tests
t_publish_tests_SOURCES = t/publish/share_test.c
t_publish_tests_LDADD = $(TEST_LIBS)
