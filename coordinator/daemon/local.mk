libtamp_a_SOURCES += \
	coordinator/daemon/crew.c coordinator/daemon/crew.h \
	coordinator/daemon/cycle.c coordinator/daemon/cycle.h \
	coordinator/daemon/daemon.c coordinator/daemon/daemon.h \
	coordinator/daemon/docket.c coordinator/daemon/docket.h \
	coordinator/daemon/feed.c coordinator/daemon/feed.h \
	coordinator/daemon/notify.c coordinator/daemon/notify.h \
	coordinator/daemon/progress.c coordinator/daemon/progress.h \
	coordinator/daemon/retry.c coordinator/daemon/retry.h \
	coordinator/daemon/reload.c coordinator/daemon/reload.h \
	coordinator/daemon/term.c coordinator/daemon/term.h \
	coordinator/daemon/tracker.c coordinator/daemon/tracker.h \
	coordinator/daemon/worker.c coordinator/daemon/worker.h
