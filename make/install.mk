# Installing and packaging: see docs/install.md.
# `make install` leaves out dtrace, whose name systemtap's header generator has too.

PREFIX ?= /usr/local
UNIT_DIRECTORY ?= $(PREFIX)/lib/systemd/system
SHARE = $(DESTDIR)$(PREFIX)/share
VERSION := $(shell sed -n 's/.*TOOLKIT_VERSION "\(.*\)"/\1/p' base/version.h)
INSTALL_DATA := install -D -m 644

.PHONY: install install-recorder install-analyzer install-common install-dtrace install-dtfleet \
	deb test-packages

install: install-recorder install-analyzer install-common

# The option tables write --help, and the manual page and the completion are made from that.
$(OUT)/share/%.help: $(OUT)/%
	@mkdir -p $(@D)
	$< --help > $@
	$(if $(filter dttool,$*),for command in $$(awk '/^  [a-z]+  / { print $$1 }' $@); \
		do $< $$command --help >> $@ || exit; done)

$(OUT)/share/%.1: packaging/manual.awk $(OUT)/share/%.help
	awk -v program=$* -v version=$(VERSION) -f $^ > $@

$(OUT)/share/%.bash: packaging/completion.awk $(OUT)/share/%.help
	awk -v program=$* -f $^ > $@

install-program-%: $(OUT)/% $(OUT)/share/%.1 $(OUT)/share/%.bash
	install -D -t "$(DESTDIR)$(PREFIX)/bin" $<
	$(INSTALL_DATA) -t "$(SHARE)/man/man1" $(OUT)/share/$*.1
	$(INSTALL_DATA) $(OUT)/share/$*.bash "$(SHARE)/bash-completion/completions/$*"

install-recorder: install-program-dtrec install-common
	sed 's|=/usr/|=$(PREFIX)/|' packaging/dtrec.service | \
		$(INSTALL_DATA) /dev/stdin "$(DESTDIR)$(UNIT_DIRECTORY)/dtrec.service"

install-analyzer: install-program-dtanalyze install-program-dttool install-common $(BUILT_VIEWER)
	$(if $(BUILT_VIEWER),$(INSTALL_DATA) -t "$(SHARE)/dtrec" $(BUILT_VIEWER))

# `make deb` puts these in a package of their own.
install-common:
ifneq ($(COMMON),no)
	$(INSTALL_DATA) -t "$(SHARE)/dtrec/samples" samples/*.d samples/*.dtr samples/README.md
	$(INSTALL_DATA) -t "$(SHARE)/doc/dtrec" docs/*.*
endif

# Where /usr/sbin is a link to /usr/bin, that one would be overwritten.
install-dtrace: $(OUT)/dtrace
	@if [ "$(DESTDIR)$(PREFIX)/sbin" -ef /usr/bin ]; then \
		echo "/usr/bin/dtrace belongs to systemtap: choose another PREFIX" >&2; exit 1; fi
	install -D -t "$(DESTDIR)$(PREFIX)/sbin" $^

# Optional, as it alone needs Python and Dask.
install-dtfleet:
	install -D tools/dtfleet/dtfleet.py "$(DESTDIR)$(PREFIX)/bin/dtfleet"

DEB := $(OUT)/deb
STAGE = $(MAKE) $(PARALLEL) PREFIX=/usr UNIT_DIRECTORY=/lib/systemd/system

deb: packages-deb viewer
	@rm -rf $(DEB)
	@$(STAGE) COMMON=no DESTDIR=$(DEB)/dtrec install-recorder
	@$(STAGE) COMMON=no DESTDIR=$(DEB)/dtanalyze install-analyzer
	@$(STAGE) $(OUT)/shared/dtanalyze && install $(OUT)/shared/dtanalyze $(DEB)/dtanalyze/usr/bin
	@$(STAGE) DESTDIR=$(DEB)/dtrec-common install-common
	@for package in dtrec dtanalyze dtrec-common; do \
		packaging/deb/build.sh $$package $(VERSION) $(DEB) || exit; done

test-packages: packages-packaging deb
	@$(MAKE) $(PARALLEL) static
	@$(PYTHON) -m pytest tests/ports/check_packages.py tests/ports/check_service.py $(TESTS)
