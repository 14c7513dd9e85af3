# The extension for Druid. Only its own targets need Java. DRUID_LIB is the folder of a Druid's jars.
EXTENSION_FILES = \
	extension/src/tamp/DeepStorage.java extension/src/tamp/Merge.java extension/src/tamp/NotSetUpException.java \
	extension/src/tamp/Program.java extension/src/tamp/Report.java extension/src/tamp/TampModule.java \
	extension/src/tamp/TampTask.java
EXTENSION_JAR = extension/tamp/tamp.jar
extensiondir = $(pkgdatadir)/extensions/tamp
DRUID_LIB = $(DRUID_HOME)/lib

EXTRA_DIST += $(EXTENSION_FILES) extension/resources
CLEANFILES += $(EXTENSION_JAR)

.PHONY: extension install-extension uninstall-extension
extension: $(EXTENSION_JAR)

# Druid's jars have annotations and class paths that lead to jars which it lacks, hence the two warnings left out.
$(EXTENSION_JAR): $(EXTENSION_FILES)
	@ls '$(DRUID_LIB)'/druid-indexing-service-*.jar > /dev/null 2>&1 || \
		{ echo 'The extension is built against Druid: give make DRUID_HOME=<its folder>, or DRUID_LIB=<its jars>' >&2; exit 1; }
	$(AM_V_at)rm -rf extension/classes && $(MKDIR_P) extension/classes extension/tamp
	$(AM_V_GEN)javac --release 11 -proc:none -Xlint:all,-classfile,-path $(JAVA_WERROR) -cp '$(DRUID_LIB)/*' \
		-d extension/classes $(EXTENSION_FILES:extension/%=$(srcdir)/extension/%)
	$(AM_V_at)printf 'Implementation-Title: tamp\nImplementation-Version: %s\n' '$(VERSION)' > extension/manifest
	$(AM_V_at)jar --create --file $@ --manifest extension/manifest -C extension/classes . -C $(srcdir)/extension/resources .
	$(AM_V_at)rm -r extension/classes extension/manifest

install-extension: $(EXTENSION_JAR)
	$(MKDIR_P) '$(DESTDIR)$(extensiondir)'
	$(INSTALL_DATA) $(EXTENSION_JAR) '$(DESTDIR)$(extensiondir)'

uninstall-extension:
	rm -f '$(DESTDIR)$(extensiondir)/tamp.jar'
