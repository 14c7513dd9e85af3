libtamp_a_SOURCES += \
	coordinator/view/candidates.c \
	coordinator/view/checkup.c coordinator/view/checkup.h \
	coordinator/view/document.h \
	coordinator/view/health.c coordinator/view/health.h \
	coordinator/view/local.c coordinator/view/local.h \
	coordinator/view/problems.c \
	coordinator/view/states.c \
	coordinator/view/status.c \
	coordinator/view/strips.c \
	coordinator/view/tasks.c \
	coordinator/view/view.c coordinator/view/view.h

check_PROGRAMS += t/view/tests
TESTS += t/view/tests
t_view_tests_SOURCES = t/view/metrics_test.c t/view/view_test.c
t_view_tests_LDADD = $(TEST_LIBS)
