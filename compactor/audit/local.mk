libtamp_a_SOURCES += compactor/audit/audit.c compactor/audit/audit.h
libtamp_a_SOURCES += compactor/audit/drift.c compactor/audit/drift.h
libtamp_a_SOURCES += compactor/audit/dropped_rows.c compactor/audit/dropped_rows.h
libtamp_a_SOURCES += compactor/audit/lost_appends.c compactor/audit/lost_appends.h
libtamp_a_SOURCES += compactor/audit/published_rows.c compactor/audit/published_rows.h
libtamp_a_SOURCES += compactor/audit/trace.c compactor/audit/trace.h
libtamp_a_SOURCES += compactor/audit/undo.c compactor/audit/undo.h
libtamp_a_SOURCES += compactor/audit/undo_group.c compactor/audit/undo_group.h
libtamp_a_SOURCES += compactor/audit/undo_layout.c compactor/audit/undo_layout.h
libtamp_a_SOURCES += compactor/audit/undo_plan.c compactor/audit/undo_plan.h

check_PROGRAMS += t/undo/tests
TESTS += t/undo/tests
t_undo_tests_SOURCES = t/undo/cases_test.c t/undo/histories_test.c t/undo/model.c t/undo/model.h
t_undo_tests_LDADD = $(TEST_LIBS)
