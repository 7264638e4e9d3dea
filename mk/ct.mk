# Constant time, on the compiled code. `make test-ct` checks the usual builds, and
# `make test-ct-all` those of gcc and clang at each level of optimisation.
CT_LEVELS := O0 O1 O2 O3 Os
CT_MATRIX := $(foreach cc,gcc clang,$(addprefix $(BUILD)/matrix/$(cc)-,$(CT_LEVELS)))
CT_MSAN   := $(BUILD)/msan
CT_WRAPS  := -Wl,--wrap=crypto_scalarmult,--wrap=crypto_aead_chacha20poly1305_ietf_decrypt

.PHONY: test-ct test-ct-all ct-programs ct-arm64 ct-msan

# Only exchange.c says which values are public, so all other objects are the ones that ship.
$(BUILD)/ct/taint: tests/ct/taint.c src/core/exchange.c $(call objects,src/channel) $(BUILD)/libnhkex.a
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -DNH_CHECK_SECRETS $^ $(CT_LINK) $(CORE_LIBS) -o $@

$(BUILD)/ct/read_key: $(call objects,src/channel)
$(BUILD)/ct/residue $(BUILD)/ct/read_key: $(BUILD)/ct/%: $(BUILD)/obj/tests/ct/%.o $(BUILD)/libnhkex.a
	@mkdir -p $(@D)
	$(CC) -pie $(ALL_LDFLAGS) -Wl,--strip-debug $(filter %.o,$^) $(filter %.a,$^) $(CORE_LIBS) -o $@

# Valgrind 3.19 cannot read clang's debugging information, and needs none.
CT_LINK = $(CT_WRAPS) -Wl,--strip-debug
ct-programs: $(addprefix $(BUILD)/ct/,taint residue read_key)

ct-arm64:
	+$(arm64_make) $(ARM64)/ct/residue

# Valgrind cannot run AVX-512. Where the CPU cannot either, the intrinsics are emulated.
HAS_AVX512 := $(shell grep -sqw avx512_vbmi2 /proc/cpuinfo && echo yes)
ct-msan:
	+$(MAKE) BUILD=$(CT_MSAN) CC=clang CT_LINK= $(if $(HAS_AVX512),,$(EMULATE_AVX512)) \
	    CFLAGS='-O1 -fsanitize=memory -DNH_MEMORY_SANITIZER' $(CT_MSAN)/ct/taint

ct_check = NHKEX_CT_X86='$(1)' NHKEX_CT_ARM='$(2)' NHKEX_CT_MSAN=$(CT_MSAN) $(PYTEST) tests/ct/checks.py

test-ct:
	+$(MAKE) $(JOBS) ct-arm64 ct-msan ct-programs $(VENV)/ready
	$(call ct_check,$(BUILD),$(ARM64))

$(BUILD)/matrix/%/built: FORCE
	+$(MAKE) BUILD=$(@D) CC=$(word 1,$(subst -, ,$*)) CFLAGS=-$(word 2,$(subst -, ,$*)) ct-programs
	+$(MAKE) BUILD=$(@D) CFLAGS=-$(word 2,$(subst -, ,$*)) ct-arm64 \
	    $(if $(filter clang-%,$*),ARM64_CC='clang --target=aarch64-linux-gnu')

test-ct-all:
	+$(MAKE) $(JOBS) $(addsuffix /built,$(CT_MATRIX)) ct-msan $(VENV)/ready
	$(call ct_check,$(CT_MATRIX),$(addsuffix /arm64,$(CT_MATRIX)))
