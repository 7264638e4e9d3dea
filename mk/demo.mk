# A key exchange and a tunnel on loopback. In demo-arm, the client's side is an emulated board.
DEMO = python3 -B -u tools/demo.py $(BUILD)
.PHONY: demo demo-arm

demo: all
	@$(DEMO)

demo-arm: all arm64
	@$(DEMO) --client-build $(ARM64) --client-runner '$(ARM64_QEMU)'
