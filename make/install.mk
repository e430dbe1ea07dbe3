# `make install` leaves out dtrace, whose name systemtap's header generator has too.
PREFIX ?= /usr/local
INSTALLED := $(addprefix $(OUT)/,$(filter-out dtrace,$(PROGRAMS)))

.PHONY: install install-dtrace

install: $(INSTALLED)
	install -D -t $(DESTDIR)$(PREFIX)/bin $^

# Where /usr/sbin is a link to /usr/bin, that one would be overwritten.
install-dtrace: $(OUT)/dtrace
	@if [ "$(DESTDIR)$(PREFIX)/sbin" -ef /usr/bin ]; then \
		echo "/usr/bin/dtrace belongs to systemtap: choose another PREFIX" >&2; exit 1; fi
	install -D -t $(DESTDIR)$(PREFIX)/sbin $^
