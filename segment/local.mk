libtamp_a_SOURCES += \
	segment/bucket.c \
	segment/granularity.c segment/granularity.h \
	segment/interval.c segment/interval.h \
	segment/lock.c segment/lock.h \
	segment/segment.c segment/segment.h
