libtamp_a_SOURCES += compactor/overlord/link.c compactor/overlord/link.h
libtamp_a_SOURCES += compactor/overlord/options.h
libtamp_a_SOURCES += compactor/overlord/overlord.c compactor/overlord/overlord.h
libtamp_a_SOURCES += compactor/overlord/survey.c
