# Adds the library's public exchange to the checks of ct.mk. These programs link the library alone,
# so they run on libsodium's hash and cipher.
CT_HYBRID := $(addprefix $(BUILD)/ct/hybrid_,taint residue)
$(CT_HYBRID): $(BUILD)/ct/%: $(BUILD)/obj/tests/ct/%.o $(BUILD)/libnhkex.a
	$(call link,$(CT_STRIP) $(CORE_LIBS))

ct-programs: $(CT_HYBRID)
$(BUILD)/ct/residue: | $(BUILD)/ct/hybrid_residue
test-ct test-ct-all: $(BUILD)/nhkex
ct_check += tests/ct/hybrid_checks.py
