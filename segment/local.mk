libtamp_a_SOURCES += \
	segment/bucket.c \
	segment/chunk.c segment/chunk.h \
	segment/criteria.h \
	segment/difference.c \
	segment/granularity.c segment/granularity.h \
	segment/interval.c segment/interval.h \
	segment/json_scan.c segment/json_scan.h \
	segment/lock.c segment/lock.h \
	segment/payload.c segment/payload.h \
	segment/segment.c segment/segment.h \
	segment/snapshot.c segment/snapshot.h \
	segment/state.c segment/state.h \
	segment/timeline.c segment/timeline.h \
	segment/wanted.c segment/wanted.h \
	segment/spec/aggregator.c \
	segment/spec/filter.c \
	segment/spec/index.c \
	segment/spec/partitions.c \
	segment/spec/read.c \
	segment/spec/schema.h \
	segment/spec/spec.h \
	segment/spec/table.c \
	segment/spec/value.c

check_PROGRAMS += t/segment/tests
TESTS += t/segment/tests
t_segment_tests_SOURCES = \
	t/segment/granularity_test.c \
	t/segment/lock_test.c \
	t/segment/recorded_test.c \
	t/segment/state_test.c \
	t/segment/time_test.c \
	t/segment/timeline_test.c \
	t/segment/wanted_test.c
t_segment_tests_LDADD = $(TEST_LIBS)

EXTRA_DIST += t/segment/Record.java t/segment/druid-answers.jsonl
