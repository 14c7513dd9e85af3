libtamp_a_SOURCES += \
	segment/file/archive.c segment/file/archive.h segment/file/bitmap.c segment/file/bitmap.h \
	segment/file/bitmap_concise.c segment/file/bitmap_roaring.c segment/file/blocks.c segment/file/blocks.h \
	segment/file/bytes.h segment/file/codec.c segment/file/codec.h segment/file/column.c segment/file/column.h \
	segment/file/cursor.c segment/file/cursor.h segment/file/front_coded.c segment/file/front_coded.h \
	segment/file/file_list.c segment/file/file_list.h \
	segment/file/id_array.c segment/file/id_array.h segment/file/index_spec.c segment/file/index_spec.h \
	segment/file/indexed.c segment/file/indexed.h segment/file/limit.h segment/file/long_packing.c \
	segment/file/long_packing.h segment/file/lzf_chunks.c segment/file/manifest.c segment/file/manifest.h \
	segment/file/number_array.c segment/file/number_array.h segment/file/number_dictionary.c \
	segment/file/number_dictionary.h segment/file/pair.c segment/file/pair.h segment/file/part.c \
	segment/file/part.h segment/file/part_auto.c segment/file/part_complex.c segment/file/part_number.c \
	segment/file/part_pair.c segment/file/part_string.c segment/file/reader.c segment/file/reader.h \
	segment/file/slice.h segment/file/smoosh.c segment/file/smoosh.h segment/file/stored_column.c \
	segment/file/string_dictionary.c segment/file/string_dictionary.h segment/file/value_index.c \
	segment/file/value_index.h segment/file/writer.c segment/file/writer.h

check_PROGRAMS += t/format/tests t/format/tool
TESTS += t/format/tests
t_format_tests_SOURCES = \
	t/format/archive_test.c t/format/cases_test.c t/format/damage_test.c t/format/layout_test.c t/format/rewrite.c \
	t/format/rewrite.h t/format/round_trip_test.c t/format/sample.c t/format/sample.h
t_format_tests_LDADD = $(TEST_LIBS)
t_format_tool_SOURCES = t/format/rewrite.c t/format/rewrite.h t/format/tool.c

EXTRA_DIST += t/format/Compare.java
