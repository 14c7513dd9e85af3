libtamp_a_SOURCES += coordinator/view/candidates.c
libtamp_a_SOURCES += coordinator/view/checkup.c coordinator/view/checkup.h coordinator/view/checkup_losses.c
libtamp_a_SOURCES += coordinator/view/document.h
libtamp_a_SOURCES += coordinator/view/health.c coordinator/view/health.h
libtamp_a_SOURCES += coordinator/view/local.c coordinator/view/local.h
libtamp_a_SOURCES += coordinator/view/preview.c coordinator/view/preview.h
libtamp_a_SOURCES += coordinator/view/problems.c
libtamp_a_SOURCES += coordinator/view/requests.c
libtamp_a_SOURCES += coordinator/view/states.c
libtamp_a_SOURCES += coordinator/view/status.c
libtamp_a_SOURCES += coordinator/view/strips.c
libtamp_a_SOURCES += coordinator/view/tasks.c
libtamp_a_SOURCES += coordinator/view/view.c coordinator/view/view.h

check_PROGRAMS += t/view/tests
TESTS += t/view/tests
t_view_tests_SOURCES = t/view/metrics_test.c t/view/view_test.c
t_view_tests_LDADD = $(TEST_LIBS)
