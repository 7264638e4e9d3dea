# Many tunnel connections through a relay that damages them, and then new seeds of the simulation:
# make soak SOAK_COUNT=5000 SOAK_SEED=7 SOAK_SECONDS=60
SOAK_COUNT   ?= 200000
SOAK_SEED    ?= 1
SOAK_SECONDS ?= 3600
.PHONY: soak

soak: all $(BUILD)/simulate
	python3 -B tools/soak.py $(BUILD) --count $(SOAK_COUNT) --seed $(SOAK_SEED)
	$(BUILD)/simulate --seed $(SOAK_SEED)000000 --seconds $(SOAK_SECONDS)
