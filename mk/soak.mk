# Many tunnel connections through a relay that damages them: make soak SOAK_COUNT=5000 SOAK_SEED=7
SOAK_COUNT ?= 200000
SOAK_SEED  ?= 1
.PHONY: soak

soak: all
	python3 -B tools/soak.py $(BUILD) --count $(SOAK_COUNT) --seed $(SOAK_SEED)
