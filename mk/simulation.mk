# The daemon's own code, for one server and many clients, on a simulated network and clock.
# `make soak` runs it on new seeds.
SIMULATION_SEEDS ?= 200
FLEET_SIZE       ?= 100000

# tests/simulation takes these calls in place of the kernel. It also has all that net/loop.c and
# net/key_out.c define, so the linker leaves those two in the archive.
DIVERTED := socket bind listen accept4 connect getsockname getpeername getsockopt setsockopt \
            send recv __recv_chk shutdown close

.PHONY: test-simulation simulate-fleet

$(BUILD)/simulate: $(call objects,tests/simulation) $(BUILD)/obj/daemon.a $(ARCHIVES)
	$(call link,$(DIVERTED:%=-Xlinker --wrap=%) $(ALL_LIBS))

test-simulation: $(BUILD)/simulate
	$< --scenario all --seeds $(SIMULATION_SEEDS)

simulate-fleet: $(BUILD)/simulate
	$< --fleet $(FLEET_SIZE)
