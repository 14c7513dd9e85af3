libtamp_a_SOURCES += \
	common/arena.c common/arena.h \
	common/buffer.c common/buffer.h \
	common/clock.c common/clock.h \
	common/error.c common/error.h \
	common/fault.c common/fault.h \
	common/file.c common/file.h \
	common/json.c common/json.h \
	common/json_parse.c \
	common/json_writer.c common/json_writer.h \
	common/log.c common/log.h \
	common/map.c common/map.h \
	common/memory.c common/memory.h \
	common/pool.c common/pool.h \
	common/random.c common/random.h \
	common/search.c common/search.h \
	common/spelling.c common/spelling.h \
	common/text.c common/text.h

check_PROGRAMS += t/common/tests
TESTS += t/common/tests
t_common_tests_SOURCES = t/common/containers_test.c t/common/json_test.c t/common/search_test.c \
	t/common/spelling_test.c t/common/text_test.c
t_common_tests_LDADD = $(TEST_LIBS)

check_PROGRAMS += t/pool/tests
TESTS += t/pool/tests
t_pool_tests_SOURCES = t/pool/pool_test.c
t_pool_tests_LDADD = $(TEST_LIBS)
