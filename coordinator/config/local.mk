libtamp_a_SOURCES += coordinator/config/cascade.c coordinator/config/cascade.h
libtamp_a_SOURCES += coordinator/config/combination.c coordinator/config/combination.h
libtamp_a_SOURCES += coordinator/config/config.c coordinator/config/config.h
libtamp_a_SOURCES += coordinator/config/datasource.c coordinator/config/datasource.h
libtamp_a_SOURCES += coordinator/config/document.c coordinator/config/document.h
libtamp_a_SOURCES += coordinator/config/document_yaml.c coordinator/config/document_yaml.h
libtamp_a_SOURCES += coordinator/config/emit.c coordinator/config/emit.h
libtamp_a_SOURCES += coordinator/config/environment.c coordinator/config/environment.h
libtamp_a_SOURCES += coordinator/config/import.c coordinator/config/import.h
libtamp_a_SOURCES += coordinator/config/lossy_keys.c coordinator/config/lossy_keys.h
libtamp_a_SOURCES += coordinator/config/node.c coordinator/config/node.h
libtamp_a_SOURCES += coordinator/config/option.c coordinator/config/option.h
libtamp_a_SOURCES += coordinator/config/policy.h
libtamp_a_SOURCES += coordinator/config/settings.c coordinator/config/settings.h
libtamp_a_SOURCES += coordinator/config/stored.c coordinator/config/stored.h
libtamp_a_SOURCES += coordinator/config/suggest.c coordinator/config/suggest.h
libtamp_a_SOURCES += coordinator/config/table_datasource.c
libtamp_a_SOURCES += coordinator/config/table_main.c
libtamp_a_SOURCES += coordinator/config/tables.h
libtamp_a_SOURCES += coordinator/config/value.c coordinator/config/value.h

check_PROGRAMS += t/config/tests man/config-page
TESTS += t/config/tests t/config/man-page-is-current
t_config_tests_SOURCES = t/config/support.c
t_config_tests_SOURCES += t/config/support.h
t_config_tests_SOURCES += t/config/datasource_test.c
t_config_tests_SOURCES += t/config/files_test.c
t_config_tests_SOURCES += t/config/import_test.c
t_config_tests_SOURCES += t/config/settings_test.c
t_config_tests_SOURCES += t/config/tables_test.c
t_config_tests_LDADD = $(TEST_LIBS)
man_config_page_SOURCES = man/config_page.c man/config_schema.c man/config_schema.h

dist_man_MANS += man/tamp.yaml.5
EXTRA_DIST += examples man/config.md.in man/tamp.yaml.5.in man/update-reference t/config/man-page-is-current

.PHONY: update-man
update-man: man/config-page
	$(srcdir)/man/update-reference $(abs_builddir)/man/config-page
