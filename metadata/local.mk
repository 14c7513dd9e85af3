libtamp_a_SOURCES += \
    metadata/catalog.c metadata/catalog.h \
    metadata/connect.c metadata/connect.h \
    metadata/db.c metadata/db.h \
    metadata/loader.h \
    segment/payload.h \
    segment/snapshot.c segment/snapshot.h
