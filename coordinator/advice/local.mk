libtamp_a_SOURCES += coordinator/advice/advice.c coordinator/advice/advice.h
libtamp_a_SOURCES += coordinator/advice/lateness.c coordinator/advice/lateness.h
libtamp_a_SOURCES += coordinator/advice/sample.c coordinator/advice/sample.h
libtamp_a_SOURCES += coordinator/advice/trial.c coordinator/advice/trial.h

EXTRA_DIST += bench/advise
