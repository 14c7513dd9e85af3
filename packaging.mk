# What `make install` adds to the programs and the man pages. It never writes a config, which would replace a real one.
include tools/local.mk

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = packaging/completion/tampctl packaging/completion/tampd packaging/completion/tampseg

exampledir = $(docdir)
nobase_example_DATA = examples/tamp.yaml examples/alerts.yml examples/grafana.json examples/kubernetes.yaml \
	examples/minimal/tamp.yaml examples/minimal/datasources.d/wiki.yaml \
	examples/production/tamp.yaml examples/production/datasources.d/clicks.yaml \
	examples/production/datasources.d/orders.json examples/production/datasources.d/telemetry.yaml \
	examples/sandbox/tamp.yaml examples/sandbox/datasources.d/clicks.yaml examples/sandbox/datasources.d/edits.yaml

schemadir = $(pkgdatadir)/schemas
dist_schema_DATA = packaging/schemas/datasource.schema.json packaging/schemas/tamp.schema.json

unitdir = $(prefix)/lib/systemd/system
unit_DATA = tamp.service
sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = packaging/sysusers/tamp.conf

CLEANFILES += tamp.service
tamp.service: packaging/tamp.service.in Makefile
	$(AM_V_GEN)sed 's|@sbindir[@]|$(sbindir)|' $(srcdir)/packaging/tamp.service.in > $@

EXTRA_DIST += CONTRIBUTING.md Dockerfile .dockerignore docs packaging/tamp.service.in \
	debian/changelog debian/control debian/copyright debian/rules debian/source/format \
	debian/tamp.dirs debian/tamp.docs debian/tamp.install
