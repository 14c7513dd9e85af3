libtamp_a_SOURCES += \
	coordinator/config/cascade.c coordinator/config/cascade.h \
	coordinator/config/combination.c coordinator/config/combination.h \
	coordinator/config/config.c coordinator/config/config.h \
	coordinator/config/datasource.c coordinator/config/datasource.h \
	coordinator/config/document.c coordinator/config/document.h \
	coordinator/config/document_yaml.c coordinator/config/document_yaml.h \
	coordinator/config/emit.c coordinator/config/emit.h \
	coordinator/config/import.c coordinator/config/import.h \
	coordinator/config/node.c coordinator/config/node.h \
	coordinator/config/option.c coordinator/config/option.h \
	coordinator/config/settings.c coordinator/config/settings.h \
	coordinator/config/stored.c coordinator/config/stored.h \
	coordinator/config/suggest.c coordinator/config/suggest.h \
	coordinator/config/value.c coordinator/config/value.h \
	coordinator/config/table_datasource.c coordinator/config/table_main.c coordinator/config/tables.h \
	coordinator/config/policy.h

check_PROGRAMS += t/config/tests man/config-page
TESTS += t/config/tests t/config/man-page-is-current
t_config_tests_SOURCES = t/config/support.c t/config/support.h \
	t/config/datasource_test.c t/config/files_test.c t/config/import_test.c t/config/settings_test.c \
	t/config/tables_test.c
t_config_tests_LDADD = $(TEST_LIBS)
man_config_page_SOURCES = man/config_page.c

dist_man_MANS += man/tamp.yaml.5
EXTRA_DIST += examples man/tamp.yaml.5.in t/config/man-page-is-current

.PHONY: update-man
update-man: man/config-page
	man/config-page < $(srcdir)/man/tamp.yaml.5.in > $(srcdir)/man/tamp.yaml.5
