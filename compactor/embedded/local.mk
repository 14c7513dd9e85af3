libtamp_a_SOURCES += \
	compactor/embedded/child.c compactor/embedded/child.h \
	compactor/embedded/child_main.c \
	compactor/embedded/commit.c \
	compactor/embedded/embedded.c compactor/embedded/embedded.h \
	compactor/embedded/job.c compactor/embedded/job.h \
	compactor/embedded/progress.c \
	compactor/embedded/scratch.c compactor/embedded/scratch.h

EXTRA_DIST += bench/drain
