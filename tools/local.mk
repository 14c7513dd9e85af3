# What ./check, ./run and t/fuzz/run ask of make.
check_PROGRAMS += tools/make-fragments
tools_make_fragments_SOURCES = tools/make_fragments.c

EXTRA_DIST += run .clang-format .clang-tidy .flake8 t/fuzz t/install \
	tools/build tools/checkstyle.xml tools/include-graph tools/install-packages tools/jobs.sh tools/lint tools/tour

# In EXTRA_DIST, the script's name would be taken for the target that runs the tests.
dist-hook:
	cp -p $(srcdir)/check $(distdir)
	find $(distdir) -name __pycache__ -prune -exec rm -r {} +

.PHONY: programs programs-of-the-tour benchmarks check-threaded fuzzer

# Not by way of `all`, whose second make would race with this one for the same objects.
programs: $(bin_PROGRAMS) $(sbin_PROGRAMS) $(check_PROGRAMS)
programs-of-the-tour: $(bin_PROGRAMS) $(sbin_PROGRAMS) tools/make-fragments
benchmarks: $(EXTRA_PROGRAMS)

# The test programs that start threads.
THREADED_TESTS = t/pool/tests t/merge/tests t/metadata/tests.pg

check-threaded: $(THREADED_TESTS)
	$(MAKE) $(AM_MAKEFLAGS) check-TESTS check_PROGRAMS= TESTS='$(THREADED_TESTS)'

# One flag a line, for the linters that parse C.
CLEANFILES += compile-flags
compile-flags: Makefile
	printf '%s\n' $(DEFS) -I$(abs_top_srcdir) $(AM_CPPFLAGS) $(AM_CFLAGS) > $@

# In a build whose library is instrumented.
fuzzer: libtamp.a
	$(COMPILE) -fsanitize=fuzzer -o $(NAME)/fuzzer $(srcdir)/t/fuzz/$(NAME)_fuzz.c $(LDADD)
