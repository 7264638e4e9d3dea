# The backends of each architecture, and their flags.
#
# Wider instructions are enabled in a backend's own folder and nowhere else.

# 32-bit ARM has many names, so this asks the compiler what src/core/backend.c asks it. The answer
# is the version of the architecture, or nothing if floating point is in software.
ARM32_VERSION := $(shell echo __arm__ __ARM_FP __ARM_ARCH | $(CC) $(CFLAGS) -E -P - | \
                         sed -n 's/^1 [0-9][^ ]* //p')

BACKENDS_x86_64  := avx2 avx512
BACKENDS_aarch64 := neon
BACKENDS         := portable $(if $(ARM32_VERSION),neon,$(BACKENDS_$(ARCH)))
OTHER_BACKENDS   := $(filter-out $(BACKENDS),$(BACKENDS_x86_64) $(BACKENDS_aarch64))
FLAGS_avx2       := -mavx2 -mbmi -mbmi2
FLAGS_avx512     := $(FLAGS_avx2) -mavx512f -mavx512bw -mavx512vl -mavx512vbmi -mavx512vbmi2 \
                    -mavx512bitalg -mavx512vnni
ifeq ($(ARM32_VERSION),)
FLAGS_neon       := -mtune=cortex-a53 -funroll-loops
else
FLAGS_neon       := -mfpu=neon $(if $(filter 5 6,$(ARM32_VERSION)),-march=armv7-a)
endif

ifneq ($(findstring clang,$(shell $(CC) --version)),)
# Its scheduler would pull the mixed rounds of Keccak and ChaCha20 apart, at a cost of an eighth.
TUNING_avx2   := -mllvm -enable-misched=false
TUNING_avx512 := $(TUNING_avx2)
else
# Keccak fills the registers: by default gcc regroups it and spills a sixth of its instructions.
TUNING_neon := -fno-tree-reassoc --param=sched-pressure-algorithm=1
# The order of the source spills less, and suits an out-of-order core better, than gcc's own.
TUNING_avx512 := -fno-schedule-insns2 -fno-tree-ter
endif
