libtamp_a_SOURCES += \
	compactor/cluster.c compactor/cluster.h \
	compactor/http.c compactor/http.h \
	compactor/overlord.h \
	compactor/report.c compactor/report.h \
	compactor/runner.c compactor/runner.h \
	compactor/task.c compactor/task.h \
	compactor/url.c compactor/url.h
