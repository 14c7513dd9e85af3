libtamp_a_SOURCES += \
    metadata/catalog.c metadata/catalog.h \
    metadata/connect.c metadata/connect.h \
    metadata/db.c metadata/db.h \
    metadata/loader.h \
    segment/json_scan.c segment/json_scan.h \
    segment/payload.c segment/payload.h \
    segment/snapshot.c segment/snapshot.h
