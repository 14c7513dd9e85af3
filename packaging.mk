# For t/fuzz/run, in a build whose library is instrumented.
.PHONY: fuzzer
fuzzer: libtamp.a
	$(COMPILE) -fsanitize=fuzzer -o $(NAME)/fuzzer $(srcdir)/t/fuzz/$(NAME)_fuzz.c $(LDADD)

EXTRA_DIST += t/fuzz
