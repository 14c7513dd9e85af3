libtamp_a_SOURCES += compactor/audit/audit.c compactor/audit/audit.h
libtamp_a_SOURCES += compactor/audit/drift.c compactor/audit/drift.h
libtamp_a_SOURCES += compactor/audit/lost_appends.c compactor/audit/lost_appends.h
libtamp_a_SOURCES += compactor/audit/published_rows.c compactor/audit/published_rows.h
