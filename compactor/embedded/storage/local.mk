libtamp_a_SOURCES += \
	compactor/embedded/storage/backend.h compactor/embedded/storage/command.c compactor/embedded/storage/command.h \
	compactor/embedded/storage/local.c compactor/embedded/storage/s3.c compactor/embedded/storage/s3_client.c \
	compactor/embedded/storage/s3_client.h compactor/embedded/storage/s3_credentials.c \
	compactor/embedded/storage/s3_credentials.h compactor/embedded/storage/s3_encryption.c \
	compactor/embedded/storage/s3_encryption.h compactor/embedded/storage/s3_endpoint.c \
	compactor/embedded/storage/s3_endpoint.h compactor/embedded/storage/s3_object.c \
	compactor/embedded/storage/s3_object.h compactor/embedded/storage/s3_sign.c \
	compactor/embedded/storage/s3_sign.h compactor/embedded/storage/s3_xml.c compactor/embedded/storage/s3_xml.h \
	compactor/embedded/storage/storage.c compactor/embedded/storage/storage.h

check_PROGRAMS += t/storage/tests
TESTS += t/storage/tests
t_storage_tests_SOURCES = t/storage/local_test.c t/storage/s3_test.c
t_storage_tests_LDADD = $(TEST_LIBS)

EXTRA_DIST += t/s3-server
