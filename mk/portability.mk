# Other libraries than Debian 12's. test-oldest and test-newest take theirs from conda-forge, and
# need micromamba.
LIBRARIES_oldest := libuv=1.43 libsodium=1.0.18 libgcrypt=1.9
LIBRARIES_newest := 'libuv>=1.52' 'libsodium>=1.0.22' 'libgcrypt>=1.12'

# What depends on those libraries. AEGIS-256 needs libsodium 1.0.19 or later.
TESTS_oldest := tests/unit/test_programs.py $(wildcard tests/daemon/test_tunnel_*.py) -m 'not plain'
TESTS_newest := tests/unit/test_programs.py $(wildcard tests/daemon/test_tunnel_*.py) tests/builds/test_systemd_units.py \
                tests/builds/aegis_builds.py

.PHONY: test-oldest test-newest test-aegis test-musl
.PRECIOUS: $(BUILD)/%/libraries/ready

$(BUILD)/%/libraries/ready:
	$(call step,FETCH,$(subst ',,$(LIBRARIES_$*)))
	micromamba create --yes --quiet --prefix $(abspath $(@D)) \
	    --override-channels --channel conda-forge $(LIBRARIES_$*)
	touch $@

# The usual build is the peer in tests/builds/aegis_builds.py.
test-oldest test-newest: test-%: all $(BUILD)/%/libraries/ready
	+NHKEX_USUAL_BUILD=$(BUILD) PKG_CONFIG_PATH=$(abspath $(BUILD))/$*/libraries/lib/pkgconfig \
	    $(MAKE) test BUILD=$(BUILD)/$* LDFLAGS=-Wl,-rpath,$(abspath $(BUILD))/$*/libraries/lib \
	    TESTS="$(TESTS_$*) $(TESTS)"

test-aegis:
	+$(MAKE) test-newest TESTS_newest='tests/builds/aegis_builds.py tests/unit/test_programs.py'

# Compiles against musl's headers and links against its C library. Debian has the other libraries
# only for glibc, so the programs that result cannot run.
MUSL          := $(BUILD)/musl
MUSL_HEADERS  := sodium sodium.h uv uv.h gcrypt.h gpg-error.h argtable2.h linux asm asm-generic
MUSL_LIBS      = $(foreach name,argtable2 uv gcrypt sodium,$(shell $(CC) -print-file-name=lib$(name).so))

test-musl:
	mkdir -p $(MUSL)/include
	ln -sf $(wildcard $(foreach folder,/usr/include /usr/include/$(shell $(CC) -print-multiarch), \
	    $(addprefix $(folder)/,$(MUSL_HEADERS)))) $(MUSL)/include
	+$(MAKE) $(MUSL)/nhkex $(MUSL)/nhkexd BUILD=$(MUSL) CC=musl-gcc CFLAGS='-O0 -Werror' \
	    CPPFLAGS='-isystem $(MUSL)/include' ALL_LIBS='$(MUSL_LIBS) -Wl,--allow-shlib-undefined'
