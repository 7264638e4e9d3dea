# Constant time, on the compiled code. `make test-ct` checks the usual builds, and
# `make test-ct-all` those of gcc and clang at each level of optimisation.
CT_LEVELS := O0 O1 O2 O3 Os
CT_MATRIX := $(foreach cc,gcc clang,$(addprefix $(BUILD)/matrix/$(cc)-,$(CT_LEVELS)))
CT_MSAN   := $(BUILD)/msan
CT_WRAPS  := -Wl,--wrap=crypto_scalarmult,--wrap=nh_aead_open

.PHONY: test-ct test-ct-all ct-programs ct-arm ct-arm64 ct-armhf ct-msan

# These link the objects that ship. Valgrind 3.19 cannot read clang's debugging information, and
# needs none.
CT_STRIP    := -Wl,--strip-debug
CT_PROGRAMS := $(addprefix $(BUILD)/ct/,taint residue read_key)
$(CT_PROGRAMS): $(BUILD)/ct/%: $(BUILD)/obj/tests/ct/%.o $(BUILD)/libnhkex.a
	$(call link,$(CT_STRIP) $(CT_LINK) $(CORE_LIBS))

$(BUILD)/ct/taint $(BUILD)/ct/read_key: $(call objects,src/channel)
$(BUILD)/ct/taint $(BUILD)/ct/read_key: CT_LINK = $(GCRYPT_LIBS)
$(BUILD)/ct/taint: CT_LINK += $(CT_WRAPS)
$(BUILD)/ct/residue: CT_LINK = -Wl,--wrap=getauxval
ct-programs: $(CT_PROGRAMS)

ct-arm: ct-arm64 ct-armhf
ct-arm64 ct-armhf: ct-%:
	+$($*_make) $(BUILD)/$*/ct/residue $(BUILD)/$*/tests/driver

# Valgrind cannot run AVX-512. Where the CPU cannot either, the intrinsics are emulated.
# MemorySanitizer does not see what the fortified memcpy writes.
HAS_AVX512 := $(shell grep -sqw avx512_vbmi2 /proc/cpuinfo && echo yes)
NATIVE_AVX512 := FLAGS_avx512='$(FLAGS_avx512) -include tests/ct/msan_intrinsics.h'
ct-msan:
	+$(MAKE) BUILD=$(CT_MSAN) CC=clang CT_WRAPS= $(if $(HAS_AVX512),$(NATIVE_AVX512),$(EMULATE_AVX512)) \
	    CFLAGS='-O1 -fsanitize=memory -U_FORTIFY_SOURCE -DNH_MEMORY_SANITIZER' $(CT_MSAN)/ct/taint

ct_check = NHKEX_CT_X86='$(1)' NHKEX_CT_ARM='$(2)' NHKEX_CT_MSAN=$(CT_MSAN) $(PYTEST) tests/ct/checks.py

test-ct:
	+$(MAKE) $(JOBS) ct-arm ct-msan ct-programs $(VENV)/ready
	$(call ct_check,$(BUILD),$(ARM64) $(ARMHF))

CLANG_FOR_ARM := ARM64_CC='clang --target=$(TRIPLET_arm64)' ARMHF_CC='clang --target=$(TRIPLET_armhf)'
$(BUILD)/matrix/%/built: FORCE
	+$(MAKE) BUILD=$(@D) CC=$(word 1,$(subst -, ,$*)) CFLAGS=-$(word 2,$(subst -, ,$*)) ct-programs
	+$(MAKE) BUILD=$(@D) CFLAGS=-$(word 2,$(subst -, ,$*)) ct-arm \
	    $(if $(filter clang-%,$*),$(CLANG_FOR_ARM))

test-ct-all:
	+$(MAKE) $(JOBS) $(addsuffix /built,$(CT_MATRIX)) ct-msan $(VENV)/ready
	$(call ct_check,$(CT_MATRIX),$(CT_MATRIX:=/arm64) $(CT_MATRIX:=/armhf))
