libtamp_a_SOURCES += compactor/storage/backend.h
libtamp_a_SOURCES += compactor/storage/local.c
libtamp_a_SOURCES += compactor/storage/location.c compactor/storage/location.h
libtamp_a_SOURCES += compactor/storage/options.h
libtamp_a_SOURCES += compactor/storage/queue.c compactor/storage/queue.h
libtamp_a_SOURCES += compactor/storage/s3/command.c compactor/storage/s3/command.h
libtamp_a_SOURCES += compactor/storage/s3/s3.c
libtamp_a_SOURCES += compactor/storage/s3/s3_client.c compactor/storage/s3/s3_client.h
libtamp_a_SOURCES += compactor/storage/s3/s3_credential_cache.c compactor/storage/s3/s3_credential_cache.h
libtamp_a_SOURCES += compactor/storage/s3/s3_credentials.c compactor/storage/s3/s3_credentials.h
libtamp_a_SOURCES += compactor/storage/s3/s3_encryption.c compactor/storage/s3/s3_encryption.h
libtamp_a_SOURCES += compactor/storage/s3/s3_endpoint.c compactor/storage/s3/s3_endpoint.h
libtamp_a_SOURCES += compactor/storage/s3/s3_object.c compactor/storage/s3/s3_object.h
libtamp_a_SOURCES += compactor/storage/s3/s3_profile.c compactor/storage/s3/s3_profile.h
libtamp_a_SOURCES += compactor/storage/s3/s3_roles.c compactor/storage/s3/s3_roles.h
libtamp_a_SOURCES += compactor/storage/s3/s3_sign.c compactor/storage/s3/s3_sign.h
libtamp_a_SOURCES += compactor/storage/s3/s3_xml.c compactor/storage/s3/s3_xml.h
libtamp_a_SOURCES += compactor/storage/storage.c compactor/storage/storage.h

check_PROGRAMS += t/storage/tests
TESTS += t/storage/tests
t_storage_tests_SOURCES = t/storage/local_test.c t/storage/location_test.c t/storage/s3_test.c
t_storage_tests_LDADD = $(TEST_LIBS)

EXTRA_DIST += t/s3-server
