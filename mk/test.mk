# Unit tests (cmocka) and scenario tests (pytest), which also runs and counts the former.
# TESTS selects: make test TESTS='-k armor'
VENV   ?= build/venv
PYTEST  = $(VENV)/bin/pytest -n 4
TESTS  ?=

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
.SECONDARY: $(call objects,tests/unit)
.PHONY: test test-programs test-asan test-tsan

$(VENV)/ready: tests/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/daemon.a $(ARCHIVES)
	@mkdir -p $(@D)
	$(CC) -pie $(ALL_LDFLAGS) $^ -lcmocka $(ARGTABLE_LIBS) $(UV_LIBS) $(CORE_LIBS) -lm -o $@

test-programs: all $(UNIT_TESTS) $(if $(RUNNER),$(BUILD)/repeat)

test: test-programs $(VENV)/ready
	NHKEX_BUILD=$(BUILD) NHKEX_RUNNER='$(RUNNER)' NHKEX_SANITIZER=$(SANITIZER) $(PYTEST) $(TESTS)

sanitized = $(MAKE) test BUILD=$(BUILD)/$(1) SANITIZER=$(1) \
            CFLAGS='-O1 -g -DNH_CHECK_BOUNDS -fsanitize=$(2) -fno-sanitize-recover=all'

test-asan:
	+$(call sanitized,asan,address -fsanitize=undefined)

test-tsan:
	+$(call sanitized,tsan,thread) TESTS="-m threads $(TESTS)"
