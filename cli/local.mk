sbin_PROGRAMS += tampd
tampd_SOURCES = cli/tampd.c

bin_PROGRAMS += tampctl
tampctl_SOURCES = \
	cli/arguments.c cli/arguments.h \
	cli/check.c \
	cli/commands.h \
	cli/errand.c cli/errand.h \
	cli/fields.c cli/fields.h \
	cli/import.c \
	cli/inquiry.c cli/inquiry.h \
	cli/look.c \
	cli/screen.c cli/screen.h \
	cli/show.h cli/show_candidates.c cli/show_status.c cli/show_tasks.c \
	cli/steer.c \
	cli/table.c cli/table.h \
	cli/tampctl.c

dist_man_MANS += man/tampctl.1 man/tampd.8
EXTRA_DIST += cli/.clang-format
