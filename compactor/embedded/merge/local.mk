libtamp_a_SOURCES += \
	compactor/embedded/merge/aggregator.c compactor/embedded/merge/aggregator.h \
	compactor/embedded/merge/batch.c compactor/embedded/merge/batch.h \
	compactor/embedded/merge/batch_verify.c \
	compactor/embedded/merge/batch_write.c \
	compactor/embedded/merge/checksum.c compactor/embedded/merge/checksum.h \
	compactor/embedded/merge/describe.c compactor/embedded/merge/describe.h \
	compactor/embedded/merge/dictionary_merge.c compactor/embedded/merge/dictionary_merge.h \
	compactor/embedded/merge/hyper_unique.c compactor/embedded/merge/hyper_unique.h \
	compactor/embedded/merge/input.c compactor/embedded/merge/input.h \
	compactor/embedded/merge/merge.c compactor/embedded/merge/merge.h \
	compactor/embedded/merge/merger.c compactor/embedded/merge/merger.h \
	compactor/embedded/merge/metric.c compactor/embedded/merge/metric.h \
	compactor/embedded/merge/murmur.c compactor/embedded/merge/murmur.h \
	compactor/embedded/merge/numeral.c compactor/embedded/merge/numeral.h \
	compactor/embedded/merge/order.c compactor/embedded/merge/order.h \
	compactor/embedded/merge/partition.c compactor/embedded/merge/partition.h \
	compactor/embedded/merge/partition_hash.c \
	compactor/embedded/merge/partition_range.c \
	compactor/embedded/merge/piece.c compactor/embedded/merge/piece.h \
	compactor/embedded/merge/predicate.c compactor/embedded/merge/predicate.h \
	compactor/embedded/merge/project.c compactor/embedded/merge/project.h \
	compactor/embedded/merge/range_keys.c compactor/embedded/merge/range_keys.h \
	compactor/embedded/merge/recipe.c compactor/embedded/merge/recipe.h \
	compactor/embedded/merge/recipe_infer.c \
	compactor/embedded/merge/routing.c compactor/embedded/merge/routing.h \
	compactor/embedded/merge/row_filter.c compactor/embedded/merge/row_filter.h \
	compactor/embedded/merge/selection.c compactor/embedded/merge/selection.h \
	compactor/embedded/merge/vector.c compactor/embedded/merge/vector.h \
	compactor/embedded/merge/vector_convert.c

check_PROGRAMS += t/merge/tests
TESTS += t/merge/tests
t_merge_tests_SOURCES = t/merge/support.c t/merge/support.h t/merge/cases_test.c t/merge/guards_test.c \
	t/merge/property_test.c t/merge/rows_test.c t/merge/values_test.c
t_merge_tests_LDADD = $(TEST_LIBS)

EXTRA_PROGRAMS += bench/multiply
bench_multiply_SOURCES = bench/multiply.c
EXTRA_DIST += bench/merge
