sbin_PROGRAMS += tampd
tampd_SOURCES = cli/tampd.c

RENDERING = \
	cli/control/fields.c cli/control/fields.h \
	cli/terminal/screen.c cli/terminal/screen.h \
	cli/control/show.h cli/control/show_candidates.c cli/control/show_gains.c cli/control/show_status.c cli/control/show_tasks.c \
	cli/control/show_requests.c \
	cli/terminal/table.c cli/terminal/table.h

TERMINAL = \
	cli/terminal/command_line.c cli/terminal/command_line.h \
	cli/terminal/progress_line.c cli/terminal/progress_line.h

bin_PROGRAMS += tampctl
tampctl_SOURCES = $(RENDERING) $(TERMINAL)
tampctl_SOURCES += cli/control/daemon_client.c
tampctl_SOURCES += cli/control/daemon_client.h
tampctl_SOURCES += cli/control/arguments.c
tampctl_SOURCES += cli/control/arguments.h
tampctl_SOURCES += cli/control/cmd_advise.c
tampctl_SOURCES += cli/control/cmd_check.c
tampctl_SOURCES += cli/control/command_scratch.c cli/control/command_scratch.h
tampctl_SOURCES += cli/control/commands.h
tampctl_SOURCES += cli/control/request_wait.c
tampctl_SOURCES += cli/control/request_wait.h
tampctl_SOURCES += cli/control/cmd_import.c
tampctl_SOURCES += cli/control/cmd_preview.c
tampctl_SOURCES += cli/control/query_client.c
tampctl_SOURCES += cli/control/query_client.h
tampctl_SOURCES += cli/control/cmd_read.c
tampctl_SOURCES += cli/control/cmd_control.c
tampctl_SOURCES += cli/control/cmd_undo.c
tampctl_SOURCES += cli/tampctl.c

bin_PROGRAMS += tampseg
tampseg_SOURCES = $(TERMINAL) cli/tampseg.c \
	cli/control/fields.c cli/terminal/screen.c cli/terminal/table.c \
	cli/segments/cmd_dump.c cli/segments/cmd_inspect.c cli/segments/cmd_merge.c cli/segments/cmd_serve.c \
	cli/segments/cmd_verify.c \
	cli/segments/commands.h cli/segments/segment_files.c cli/segments/segment_files.h

check_PROGRAMS += t/cli/tests
TESTS += t/cli/tests
t_cli_tests_SOURCES = $(RENDERING) t/cli/show_test.c
t_cli_tests_LDADD = $(TEST_LIBS)

dist_man_MANS += man/tampctl.1 man/tampd.8 man/tampseg.1
