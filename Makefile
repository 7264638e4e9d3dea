# `make` builds the programs and libraries into $(BUILD). V=1 shows each command, and
# CROSS=arm64 or CROSS=armhf builds for a board. The other targets are in mk/.
.DEFAULT_GOAL := all
include mk/cross.mk

BUILD      ?= build
CFLAGS     ?= -O2 -g
PKG_CONFIG ?= pkg-config
VENV       ?= build/venv

VERSION := $(shell sed -n 's/.*define NHKEX_VERSION "\(.*\)"/\1/p' src/core/nhkex.h)
SONAME  := libnhkex.so.0
ARCH    := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

# $(call step,VERB,FILE) prints one short line in place of a command, except under `make -s`.
ifneq ($(V),1)
ifeq ($(findstring s,$(firstword -$(MAKEFLAGS))),)
step = printf '  %-7s %s\n' '$(1)' '$(2)'
endif
MAKEFLAGS += --no-print-directory
.SILENT:
endif

ARGTABLE        := $(or $(ARGTABLE),$(shell $(PKG_CONFIG) --exists argtable3 && echo argtable3 || echo argtable2))
ARGTABLE_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags $(ARGTABLE))
ARGTABLE_LIBS   ?= $(shell $(PKG_CONFIG) --libs $(ARGTABLE))
SODIUM_LIBS     := $(shell $(PKG_CONFIG) --libs libsodium)
GCRYPT_CFLAGS   ?= $(shell $(PKG_CONFIG) --cflags libgcrypt)
GCRYPT_LIBS     ?= $(shell $(PKG_CONFIG) --libs libgcrypt)
UV_LIBS         := $(shell $(PKG_CONFIG) --libs libuv)

# The least versions. `make test-oldest` runs on them.
LEAST_VERSIONS := libuv >= 1.43, libsodium >= 1.0.18, libgcrypt >= 1.9.2

# SODIUM=PREFIX takes a libsodium from outside the system's folders, also at run time.
ifdef SODIUM
SODIUM_CFLAGS := -isystem $(abspath $(SODIUM))/include
SODIUM_LIBS   := $(abspath $(SODIUM))/lib/libsodium.so -Wl,-rpath,$(abspath $(SODIUM))/lib
else
SODIUM_CFLAGS := $(shell $(PKG_CONFIG) --cflags libsodium)
endif

# XKCP=PREFIX takes Keccak from libXKCP. It has no installer, so its files are in several places.
ifdef XKCP
XKCP_PREFIX  := $(abspath $(XKCP))
XKCP_HEADERS := $(wildcard $(addprefix $(XKCP_PREFIX)/,$(addsuffix /KeccakP-1600-SnP.h,include include/* *.headers)))
XKCP_CFLAGS  := -DNH_XKCP -isystem $(or $(dir $(firstword $(XKCP_HEADERS))),$(error no KeccakP-1600-SnP.h in $(XKCP)/include))
XKCP_LIBS    := $(foreach d,$(XKCP_PREFIX)/lib $(XKCP_PREFIX),-L$(d) -Wl,-rpath,$(d)) -lXKCP
endif

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
FORTIFY  := $(if $(filter-out -O0,$(lastword $(filter -O%,$(CFLAGS)))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
ALL_CPPFLAGS := -Isrc -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64 '-DARGTABLE_HEADER=<$(ARGTABLE).h>' \
                $(ARGTABLE_CFLAGS) $(GCRYPT_CFLAGS) $(SODIUM_CFLAGS) $(XKCP_CFLAGS) \
                $(shell $(PKG_CONFIG) --cflags libuv) $(CPPFLAGS)
# `nhkex bench` names the flags. Their quotation marks would end the string.
ALL_CPPFLAGS += '-DNH_BUILD_FLAGS="$(subst \,,$(subst ",,$(subst ',,$(CFLAGS))))"'
ALL_CFLAGS  := -std=c11 $(WARNINGS) -fPIC -fvisibility=hidden -fstack-protector-strong -pthread \
               -ffile-prefix-map=$(CURDIR)=. $(FORTIFY) $(CFLAGS)
ALL_LDFLAGS := -pthread -Wl,-z,relro,-z,now,-z,noexecstack,-z,text,--as-needed $(CFLAGS) $(LDFLAGS)
CORE_LIBS   := $(SODIUM_LIBS) $(XKCP_LIBS)
ALL_LIBS    := $(ARGTABLE_LIBS) $(UV_LIBS) $(GCRYPT_LIBS) $(CORE_LIBS) -lm
ifeq ($(ARCH),arm)
# ARMv6 has no instructions for 64-bit atomics.
ALL_LIBS    += -latomic
endif

include mk/backends.mk

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(addsuffix /*.c,$(1))))
CORE_FOLDERS   := $(filter-out $(addprefix src/core/,$(OTHER_BACKENDS)),$(wildcard src/core/*))
CORE_OBJECTS   := $(call objects,src/core $(CORE_FOLDERS) src/hybrid)
COMMON_OBJECTS := $(call objects,src/bench src/channel src/estimate src/os)
CLI_OBJECTS    := $(call objects,src/cli src/cli/*)
DAEMON_OBJECTS := $(call objects,src/daemon src/daemon/*)
SRC_OBJECTS    := $(CORE_OBJECTS) $(COMMON_OBJECTS) $(CLI_OBJECTS) $(DAEMON_OBJECTS)

# In link order: what both programs link, and all of src but the two main functions.
ARCHIVES     := $(BUILD)/obj/common.a $(BUILD)/libnhkex.a
ALL_ARCHIVES := $(BUILD)/obj/daemon.a $(BUILD)/obj/cli.a $(ARCHIVES)
PROGRAMS     := $(BUILD)/nhkex $(BUILD)/nhkexd

# The recipe that links a program from its prerequisites. $(1) is the libraries and further flags.
define link
@mkdir -p $(@D)
$(call step,LINK,$@)
$(CC) -pie $(ALL_LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(1) -o $@
endef

.PHONY: all clean libraries FORCE
.DELETE_ON_ERROR:
all: $(PROGRAMS) $(BUILD)/libnhkex.a $(BUILD)/libnhkex.so

# These two files change only when their text does. A new compiler, flag or library then rebuilds
# everything, and a source file that is added or removed links everything again.
$(BUILD)/obj/settings: TEXT = $(subst ',,$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(ALL_LDFLAGS) $(ALL_LIBS))
$(BUILD)/obj/sources:  TEXT = $(SRC_OBJECTS:$(BUILD)/%=%)
$(BUILD)/obj/settings $(BUILD)/obj/sources: FORCE
	@mkdir -p $(@D)
	@echo '$(TEXT)' | cmp -s - $@ || echo '$(TEXT)' >$@

# One plain message in place of many compiler errors. libnhkex alone needs only libsodium.
$(COMMON_OBJECTS) $(CLI_OBJECTS) $(DAEMON_OBJECTS): | $(if $(CROSS)$(SODIUM),,libraries)
libraries:
	@$(PKG_CONFIG) --exists '$(LEAST_VERSIONS), $(ARGTABLE)' || { \
	    echo 'nhkex needs $(LEAST_VERSIONS) and argtable 2 or 3.'; \
	    $(PKG_CONFIG) --print-errors --short-errors --exists '$(LEAST_VERSIONS), $(ARGTABLE)'; \
	    echo 'On Debian and Ubuntu, ./bootstrap installs them.'; exit 1; } >&2

$(BUILD)/obj/%.o: %.c $(BUILD)/obj/settings
	@mkdir -p $(@D)
	$(call step,CC,$<)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(FLAGS_$(notdir $(@D))) $(TUNING_$(notdir $(@D))) \
	    -MD -MP -c $< -o $@

$(BUILD)/libnhkex.a: $(CORE_OBJECTS)
$(BUILD)/obj/common.a: $(COMMON_OBJECTS)
$(BUILD)/obj/cli.a: $(filter-out %/main.o,$(CLI_OBJECTS))
$(BUILD)/obj/daemon.a: $(filter-out %/main.o,$(DAEMON_OBJECTS))
$(ALL_ARCHIVES): $(BUILD)/obj/sources
	$(call step,AR,$@)
	$(RM) $@ && $(AR) qcs $@ $(filter %.o,$^)

$(BUILD)/$(SONAME): $(CORE_OBJECTS) $(BUILD)/obj/sources
	$(call step,LINK,$@)
	$(CC) -shared -Wl,-soname,$(SONAME),--exclude-libs,ALL $(ALL_LDFLAGS) $(CORE_OBJECTS) \
	    $(CORE_LIBS) -o $@

$(BUILD)/libnhkex.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/nhkex: $(CLI_OBJECTS) $(ARCHIVES)
	$(call link,$(ALL_LIBS))

$(BUILD)/nhkexd: $(DAEMON_OBJECTS) $(ARCHIVES)
	$(call link,$(ALL_LIBS))

clean:
	$(RM) -r $(BUILD)

include $(filter-out mk/cross.mk mk/backends.mk,$(sort $(wildcard mk/*.mk)))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
