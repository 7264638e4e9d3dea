# Cross-building for AArch64 on an x86 host, and running the result under qemu-user.
ARM64       := $(BUILD)/arm64
ARM64_CC    ?= aarch64-linux-gnu-gcc
ARM64_QEMU  := qemu-aarch64 -cpu cortex-a53
ARGTABLE_LIB := $(ARM64)/argtable/usr/lib/aarch64-linux-gnu/libargtable2.a

arm64_make = $(MAKE) BUILD=$(ARM64) CC='$(ARM64_CC)' AR=aarch64-linux-gnu-ar \
    PKG_CONFIG='env PKG_CONFIG_LIBDIR=/usr/lib/aarch64-linux-gnu/pkgconfig pkg-config' \
    ARGTABLE_CFLAGS='-isystem $(ARM64)/argtable/usr/include' ARGTABLE_LIBS=$(ARGTABLE_LIB)

.PHONY: arm64 test-arm64 arm-figures

# Debian cannot install argtable2 for two architectures at once, so it is unpacked here.
$(ARGTABLE_LIB):
	mkdir -p $(ARM64)/argtable
	cd $(ARM64)/argtable && apt-get -qq -o APT::Sandbox::User=root download libargtable2-dev:arm64 \
	    && dpkg-deb -x libargtable2-dev_*.deb . && rm libargtable2-dev_*.deb

arm64: $(ARGTABLE_LIB)
	+$(arm64_make) all

# The x86 build is there as the peer.
test-arm64: all $(ARGTABLE_LIB) $(VENV)/ready
	+NHKEX_HOST_BUILD=$(BUILD) $(arm64_make) RUNNER='$(ARM64_QEMU)' test \
	    TESTS="-o 'python_files=test_*.py across_*.py' $(TESTS)"

$(BUILD)/repeat: $(BUILD)/obj/tools/repeat.o $(BUILD)/libnhkex.a
	$(CC) -static $^ $(CORE_LIBS) -o $@

arm-figures:
	+$(arm64_make) $(ARM64)/repeat
	python3 tools/arm_figures.py $(ARM64)/repeat
