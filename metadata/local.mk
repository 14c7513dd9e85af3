libtamp_a_SOURCES += \
    metadata/catalog.c metadata/catalog.h \
    metadata/connect.c metadata/connect.h \
    metadata/db.c metadata/db.h \
    metadata/loader.c metadata/loader.h \
    metadata/load/changes.c metadata/load/changes.h \
    metadata/load/copy.c metadata/load/copy.h \
    metadata/load/fetch.c metadata/load/fetch.h \
    metadata/load/session.c metadata/load/session.h \
    metadata/load/settings.c metadata/load/settings.h \
    metadata/load/source.c metadata/load/source.h \
    metadata/load/state_cache.c metadata/load/state_cache.h \
    segment/json_scan.c segment/json_scan.h \
    segment/payload.c segment/payload.h \
    segment/snapshot.c segment/snapshot.h
