libtamp_a_SOURCES += compactor/publish/commit_entry.c compactor/publish/commit_entry.h
libtamp_a_SOURCES += compactor/publish/context.h
libtamp_a_SOURCES += compactor/publish/live.c compactor/publish/live.h
libtamp_a_SOURCES += compactor/publish/placeholder.c compactor/publish/placeholder.h
libtamp_a_SOURCES += compactor/publish/publication.c compactor/publish/publication.h
libtamp_a_SOURCES += compactor/publish/schema_mapping.c compactor/publish/schema_mapping.h
libtamp_a_SOURCES += compactor/publish/visible_segments.c compactor/publish/visible_segments.h

check_PROGRAMS += t/publish/tests
TESTS += t/publish/tests
t_publish_tests_SOURCES = t/publish/commit_entry_test.c
t_publish_tests_LDADD = $(TEST_LIBS)
