# `make install`, `make uninstall` and `make deb`. DESTDIR stages an installation.
PREFIX        ?= /usr/local
BINDIR        ?= $(PREFIX)/bin
LIBDIR        ?= $(PREFIX)/lib
INCLUDEDIR    ?= $(PREFIX)/include
MANDIR        ?= $(PREFIX)/share/man
DOCDIR        ?= $(PREFIX)/share/doc/nhkex
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
UNITDIR       ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR   ?= $(PREFIX)/lib/sysusers.d
LDCONFIG      ?= $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),true,/sbin/ldconfig)

.PHONY: install uninstall deb

define newline


endef

# The one list of what is installed. It calls $(1) with: how, source, destination.
each = $(foreach file,$(3),$(call $(1),$(2),$(file),$(4)/$(notdir $(file)))$(newline))
define installed_files
$(call each,$(1),program,$(BUILD)/nhkex $(BUILD)/nhkexd,$(BINDIR))
$(call each,$(1),data,$(BUILD)/libnhkex.a $(BUILD)/$(SONAME),$(LIBDIR))
$(call $(1),link,$(SONAME),$(LIBDIR)/libnhkex.so)
$(call $(1),filled,packaging/nhkex.pc.in,$(LIBDIR)/pkgconfig/nhkex.pc)
$(call each,$(1),data,src/core/nhkex.h,$(INCLUDEDIR))
$(foreach n,1 3 8,$(call each,$(1),data,$(wildcard man/*.$(n)),$(MANDIR)/man$(n)))
$(call each,$(1),data,$(wildcard README.md SECURITY.md),$(DOCDIR))
$(call each,$(1),data,$(wildcard docs/*.md),$(DOCDIR)/docs)
$(call each,$(1),data,$(wildcard examples/*),$(DOCDIR)/examples)
$(call $(1),data,packaging/completion.bash,$(COMPLETIONDIR)/nhkex)
$(call $(1),link,nhkex,$(COMPLETIONDIR)/nhkexd)
$(call each,$(1),filled,$(wildcard systemd/nhkexd-*),$(UNITDIR))
$(call $(1),data,systemd/nhkex.sysusers,$(SYSUSERSDIR)/nhkex.conf)
endef

put_program = install -D -m 755 $(1)
put_data    = install -D -m 644 $(1)
put_link    = ln -sf $(1)
put_filled  = sed -e 's|=/usr/bin/nhkexd|=$(BINDIR)/nhkexd|; s|@LIBS@|$(CORE_LIBS) -pthread|' \
              $(foreach name,PREFIX LIBDIR INCLUDEDIR VERSION,-e 's|@$(name)@|$($(name))|') \
              $(1) | $(call put_data,/dev/stdin)

put    = @echo 'install $(DESTDIR)$(3)'; $(call put_$(1),$(2)) '$(DESTDIR)$(3)'
remove = $(RM) '$(DESTDIR)$(3)'

install: all
	$(call installed_files,put)
	-$(LDCONFIG)

uninstall:
	$(call installed_files,remove)
	[ ! -d '$(DESTDIR)$(DOCDIR)' ] || find '$(DESTDIR)$(DOCDIR)' -type d -empty -delete
	-$(LDCONFIG)

DEB_DIR ?= $(BUILD)
DEB_ROOT = $(abspath $(DEB_DIR))/deb/debian/nhkex
TRIPLET  = $(ARCH)-linux-gnu
GIT_USER = $(shell git var GIT_AUTHOR_IDENT 2>/dev/null | sed 's/>.*/>/')

deb: export MAINTAINER ?= $(or $(GIT_USER),$(shell id -un) <$(shell id -un)@localhost>)
deb: all
	$(RM) -r '$(DEB_DIR)/deb'
	$(MAKE) -o all install DESTDIR='$(DEB_ROOT)' PREFIX=/usr LIBDIR=/usr/lib/$(TRIPLET) >/dev/null
	dpkg-architecture -t $(TRIPLET) -c sh packaging/debian/build.sh '$(DEB_ROOT)' $(VERSION) '$(DEB_DIR)'
