libtamp_a_SOURCES += common/pool.c common/pool.h

check_PROGRAMS += t/pool/tests
TESTS += t/pool/tests
t_pool_tests_SOURCES = t/pool/pool_test.c
t_pool_tests_LDADD = $(TEST_LIBS)
