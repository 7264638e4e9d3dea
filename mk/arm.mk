# Builds for ARM boards on an x86 host, and runs them under qemu-user. mk/cross.mk has the settings.
ARM64      := $(BUILD)/arm64
ARM64_CC   ?= $(TRIPLET_arm64)-gcc
ARM64_QEMU := $(QEMU_arm64)

ARMHF        := $(BUILD)/armhf
ARMHF_CC     ?= $(TRIPLET_armhf)-gcc
ARMHF_CFLAGS ?= $(CFLAGS)

arm64_make = $(MAKE) CROSS=arm64 BUILD=$(ARM64) CC='$(ARM64_CC)'
armhf_make = $(MAKE) CROSS=armhf BUILD=$(ARMHF) CC='$(ARMHF_CC)' CFLAGS='$(ARMHF_CFLAGS)'

.PHONY: arm64 armhf test-arm64 test-armhf arm-figures arm-tunnel-figures

arm64 armhf:
	+$($@_make) all

# The x86 build is the peer in tests/builds/across_architectures.py.
test-arm64 test-armhf: test-%: all $(VENV)/ready
	+NHKEX_HOST_BUILD=$(BUILD) $($*_make) test \
	    TESTS="-o 'python_files=test_*.py across_*.py' $(TESTS)"

$(BUILD)/repeat: $(BUILD)/obj/tools/repeat.o $(ARCHIVES)
	$(call step,LINK,$@)
	$(CC) -static $^ $(CORE_LIBS) -o $@

arm-figures:
	+$(arm64_make) $(ARM64)/repeat
	+$(armhf_make) $(ARMHF)/repeat
	python3 tools/arm_figures.py $(ARM64)/repeat $(ARMHF)/repeat

arm-tunnel-figures: all arm64
	python3 -B tools/arm_tunnel_figures.py $(BUILD) $(ARM64)
