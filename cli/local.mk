sbin_PROGRAMS += tampd
tampd_SOURCES = cli/tampd.c

RENDERING = \
	cli/fields.c cli/fields.h \
	cli/screen.c cli/screen.h \
	cli/show.h cli/show_candidates.c cli/show_status.c cli/show_tasks.c \
	cli/table.c cli/table.h

bin_PROGRAMS += tampctl
tampctl_SOURCES = $(RENDERING) \
	cli/arguments.c cli/arguments.h \
	cli/check.c \
	cli/commands.h \
	cli/errand.c cli/errand.h \
	cli/import.c \
	cli/inquiry.c cli/inquiry.h \
	cli/look.c \
	cli/steer.c \
	cli/tampctl.c

check_PROGRAMS += t/cli/tests
TESTS += t/cli/tests
t_cli_tests_SOURCES = $(RENDERING) t/cli/show_test.c
t_cli_tests_LDADD = $(TEST_LIBS)

dist_man_MANS += man/tampctl.1 man/tampd.8
EXTRA_DIST += cli/.clang-format
