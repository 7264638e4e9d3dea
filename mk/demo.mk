# Demonstrations on loopback: a key exchange and a tunnel, the same with an emulated board as the
# client, and a fleet. fleet-figures measures a large one: make fleet-figures BOARDS=200
# demo-board is in mk/machines.mk.
TOOL    = python3 -B -u tools/$(1).py $(BUILD)
BOARDS ?= 1000
.PHONY: demo demo-arm demo-fleet fleet-figures

demo: all
	@$(call TOOL,demo)

demo-arm: all arm64
	@$(call TOOL,demo) --client-build $(ARM64) --client-runner '$(ARM64_QEMU)'

demo-fleet: all
	@$(call TOOL,demo_fleet)

fleet-figures: all
	@$(call TOOL,fleet_figures) --boards $(BOARDS)
