# `make lint` checks; `make format` rewrites. C_FILES=... narrows both.
C_FILES ?= $(shell find src tests $(wildcard tools) -name '*.[ch]')
TIDY    := $(addprefix tidy/,$(filter %.c,$(C_FILES)))
TYPED   := $(shell find src $(wildcard tools) -name '*.py')

# These have other code for 32-bit ARM, and are checked a second time.
TIDY_ARM32 := $(addprefix tidy-arm32/,$(filter src/core/neon/backend.c src/core/backend.c \
                                               src/core/wipe.c,$(C_FILES)))

TIDY_FLAGS_neon := --target=aarch64-linux-gnu
.PHONY: lint lint-warnings lint-cycles lint-format lint-python format $(TIDY) $(TIDY_ARM32)

lint: lint-warnings lint-cycles lint-format lint-python $(TIDY) $(TIDY_ARM32)

lint-warnings:
	+$(MAKE) test-programs $(BUILD)/lint/simulate BUILD=$(BUILD)/lint CFLAGS='-O2 -Werror'

# Calls point one way. Each program is checked alone, since both may use one name.
lint_objects = $(patsubst $(BUILD)/%,$(BUILD)/lint/%,$(CORE_OBJECTS) $(COMMON_OBJECTS) $(1))
lint-cycles: lint-warnings
	$(call step,CYCLES,$(BUILD)/lint)
	python3 tools/object_cycles.py $(call lint_objects,$(CLI_OBJECTS))
	python3 tools/object_cycles.py $(call lint_objects,$(DAEMON_OBJECTS))

lint-format:
	$(call step,FORMAT,C files)
	clang-format --dry-run --Werror $(C_FILES)

lint-python: $(VENV)/ready
	$(call step,CHECK,Python files)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(if $(TYPED),$(VENV)/bin/mypy --strict $(TYPED))

folder = $(notdir $(patsubst %/,%,$(dir $(1))))
$(TIDY): tidy/%:
	$(call step,TIDY,$*)
	clang-tidy --quiet $* -- -std=c11 $(WARNINGS) $(ALL_CPPFLAGS) \
	    $(FLAGS_$(call folder,$*)) $(TIDY_FLAGS_$(call folder,$*))

$(TIDY_ARM32): tidy-arm32/%:
	$(call step,TIDY,$* for 32-bit ARM)
	clang-tidy --quiet $* -- -std=c11 $(WARNINGS) $(ALL_CPPFLAGS) \
	    --target=$(TRIPLET_armhf) -mfpu=neon

format: $(VENV)/ready
	clang-format -i $(C_FILES)
	$(VENV)/bin/ruff format .
