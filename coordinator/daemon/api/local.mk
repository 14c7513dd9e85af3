libtamp_a_SOURCES += \
	coordinator/daemon/api/api.c coordinator/daemon/api/api.h \
	coordinator/daemon/api/client.c coordinator/daemon/api/client.h \
	coordinator/daemon/api/counters.c coordinator/daemon/api/counters.h \
	coordinator/daemon/api/metrics.c coordinator/daemon/api/metrics.h \
	coordinator/daemon/api/page.h \
	coordinator/daemon/api/protocol.c coordinator/daemon/api/protocol.h \
	coordinator/daemon/api/routes.c coordinator/daemon/api/routes.h

# The status page is served as it is written; its files are only copied into the program.
PAGE_FILES = \
	coordinator/daemon/api/page/axis.js \
	coordinator/daemon/api/page/dom.js \
	coordinator/daemon/api/page/explain.js \
	coordinator/daemon/api/page/format.js \
	coordinator/daemon/api/page/icon.svg \
	coordinator/daemon/api/page/index.html \
	coordinator/daemon/api/page/main.js \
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
