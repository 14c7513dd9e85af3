libtamp_a_SOURCES += \
	compactor/embedded/child.c compactor/embedded/child.h \
	compactor/embedded/child_main.c \
	compactor/embedded/commit.c \
	compactor/embedded/embedded.c compactor/embedded/embedded.h \
	compactor/embedded/job.c compactor/embedded/job.h \
	compactor/embedded/progress.c \
	compactor/embedded/scratch.c compactor/embedded/scratch.h \
	compactor/publish/direct.c \
	compactor/publish/listing.c compactor/publish/listing.h \
	compactor/publish/live.c \
	compactor/publish/publication.c compactor/publish/publication.h \
	compactor/publish/publisher.h \
	compactor/publish/share.c compactor/publish/share.h \
	metadata/publish/rows.c metadata/publish/rows.h \
	metadata/publish/sandbox.c metadata/publish/sandbox.h

EXTRA_DIST += bench/drain t/soak/appenders

check_PROGRAMS += t/publish/tests
TESTS += t/publish/tests
t_publish_tests_SOURCES = t/publish/share_test.c
t_publish_tests_LDADD = $(TEST_LIBS)
