libtamp_a_SOURCES += coordinator/daemon/api/api.c coordinator/daemon/api/api.h
libtamp_a_SOURCES += coordinator/daemon/api/counters.c coordinator/daemon/api/counters.h
libtamp_a_SOURCES += coordinator/daemon/api/metrics.c coordinator/daemon/api/metrics.h
libtamp_a_SOURCES += coordinator/daemon/api/page.h
libtamp_a_SOURCES += coordinator/daemon/api/protocol.c coordinator/daemon/api/protocol.h
libtamp_a_SOURCES += coordinator/daemon/api/routes.c coordinator/daemon/api/routes.h
libtamp_a_SOURCES += coordinator/daemon/background_thread.c coordinator/daemon/background_thread.h
libtamp_a_SOURCES += coordinator/daemon/catalog_poller.c coordinator/daemon/catalog_poller.h
libtamp_a_SOURCES += coordinator/daemon/cycle.c coordinator/daemon/cycle.h
libtamp_a_SOURCES += coordinator/daemon/daemon.c coordinator/daemon/daemon.h
libtamp_a_SOURCES += coordinator/daemon/leader.c coordinator/daemon/leader.h coordinator/daemon/leader_state.h
libtamp_a_SOURCES += coordinator/daemon/leader_requests.c coordinator/daemon/leader_runners.c
libtamp_a_SOURCES += coordinator/daemon/length_cache.c coordinator/daemon/length_cache.h
libtamp_a_SOURCES += coordinator/daemon/notify.c coordinator/daemon/notify.h
libtamp_a_SOURCES += coordinator/daemon/reload.c coordinator/daemon/reload.h
libtamp_a_SOURCES += coordinator/daemon/retry.c coordinator/daemon/retry.h
libtamp_a_SOURCES += coordinator/daemon/tracker.c coordinator/daemon/tracker.h
libtamp_a_SOURCES += coordinator/daemon/undo_request.c coordinator/daemon/undo_request.h

# The status page is served as it is written; its files are only copied into the program.
PAGE_FILES = \
	coordinator/daemon/api/page/address.js \
	coordinator/daemon/api/page/api.js \
	coordinator/daemon/api/page/attention.js \
	coordinator/daemon/api/page/axis.js \
	coordinator/daemon/api/page/commands.js \
	coordinator/daemon/api/page/details.js \
	coordinator/daemon/api/page/dom.js \
	coordinator/daemon/api/page/explain.js \
	coordinator/daemon/api/page/format.js \
	coordinator/daemon/api/page/icon.svg \
	coordinator/daemon/api/page/index.html \
	coordinator/daemon/api/page/main.js \
	coordinator/daemon/api/page/requests.js \
	coordinator/daemon/api/page/runs.js \
	coordinator/daemon/api/page/strip.js \
	coordinator/daemon/api/page/style.css \
	coordinator/daemon/api/page/summary.js \
	coordinator/daemon/api/page/tasks.js \
	coordinator/daemon/api/page/verdicts.js

nodist_libtamp_a_SOURCES = page_files.c
CLEANFILES += page_files.c
EXTRA_DIST += coordinator/daemon/api/embed-page $(PAGE_FILES)

page_files.c: coordinator/daemon/api/embed-page $(PAGE_FILES)
	$(AM_V_GEN)(cd $(srcdir) && $(SHELL) coordinator/daemon/api/embed-page $(PAGE_FILES)) >$@.tmp && mv $@.tmp $@
EXTRA_DIST += bench/backlog
