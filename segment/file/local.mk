libtamp_a_SOURCES += \
	segment/file/column.h segment/file/index_spec.h segment/file/pair.h segment/file/reader.h segment/file/slice.h \
	segment/file/writer.h
