libtamp_a_SOURCES += \
	common/time/calendar.c common/time/calendar.h \
	common/time/instant.c common/time/instant.h \
	common/time/period.c common/time/period.h \
	common/time/scan.h \
	common/time/zone.c common/time/zone.h \
	common/time/zone_rule.c common/time/zone_rule.h
