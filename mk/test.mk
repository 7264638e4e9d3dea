# Unit tests (cmocka) and scenario tests (pytest), which also runs and counts the former.
# TESTS selects: make test TESTS='-k armor'
PYTEST  = $(VENV)/bin/pytest -n 4
TESTS  ?=
JOBS    = $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
.SECONDARY: $(call objects,tests/unit)
.PHONY: venv test test-programs test-asan test-tsan test-avx512 test-age

venv: $(VENV)/ready
$(VENV)/ready: tests/requirements.txt
	$(call step,PIP,$(VENV))
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(ALL_ARCHIVES)
	$(call link,-lcmocka $(ALL_LIBS))

$(BUILD)/tests/driver: $(BUILD)/obj/tests/library/driver.o $(ARCHIVES)
	$(call link,$(ALL_LIBS))

# It includes the header by its installed name.
tidy/tests/library/library_peer.c: ALL_CPPFLAGS += -Isrc/core

test-programs: all $(UNIT_TESTS) $(BUILD)/tests/driver

test: test-programs $(VENV)/ready
	$(call step,TEST,$(BUILD))
	NHKEX_BUILD=$(BUILD) NHKEX_RUNNER='$(RUNNER)' NHKEX_SANITIZER=$(SANITIZER) $(PYTEST) $(TESTS)

sanitized = $(MAKE) test BUILD=$(BUILD)/$(1) SANITIZER=$(1) \
            CFLAGS='-O1 -g -DNH_CHECK_BOUNDS -fsanitize=$(2) -fno-sanitize-recover=all'

test-asan:
	+$(call sanitized,asan,address -fsanitize=undefined)

test-tsan:
	+$(call sanitized,tsan,thread) TESTS="-m threads $(TESTS)"

# Debian 12's age is too old for `--format age-pq`. This one is conda-forge's, and needs micromamba.
AGE := $(abspath $(BUILD))/age

$(AGE)/bin/age:
	$(call step,FETCH,age)
	micromamba create --yes --quiet --prefix $(AGE) --override-channels --channel conda-forge 'age>=1.3'

test-age: all $(AGE)/bin/age $(VENV)/ready
	NHKEX_BUILD=$(BUILD) PATH='$(AGE)/bin':"$$PATH" $(PYTEST) tests/interop/age_pq.py $(TESTS)

# The avx512 backend on a CPU that has only AVX2: its intrinsics become plain C.
EMULATE_AVX512 := FLAGS_avx512='$(FLAGS_avx2) -Wno-psabi -isystem tests/emulated' \
                  CPPFLAGS=-DNH_EMULATED_AVX512
CORE_PROGRAMS  := driver test_bit_kernels test_ring_kernels test_exchange

test-avx512: $(VENV)/ready
	+$(MAKE) BUILD=$(BUILD)/avx512 $(EMULATE_AVX512) CC=clang \
	    $(addprefix $(BUILD)/avx512/tests/,$(CORE_PROGRAMS))
	NHKEX_BUILD=$(BUILD)/avx512 $(PYTEST) tests/library/test_core.py tests/unit/test_programs.py \
	    -k '(test_core or kernels or test_exchange) and not thousand' $(TESTS)
