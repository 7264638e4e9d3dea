# Whole machines with systemd: x86 containers, and ARM boards under qemu-system. They need root.
MACHINES := $(BUILD)/machines
CAN_BOOT := python3 -B tools/machine_site.py

# The releases from which the tests upgrade.
COMMIT_0.1.0 := 5ccac29
COMMIT_0.2.0 := 13ffbaf

PACKAGES := $(addprefix machine-package-,amd64 arm64 armhf)
.PHONY: test-machines demo-board machine-images $(PACKAGES)

# A host that cannot run them says why, which is a failure only in CI.
test-machines:
	+if $(CAN_BOOT); then \
	    $(MAKE) machine-images $(PACKAGES) $(VENV)/ready && \
	    NHKEX_BUILD=$(BUILD) $(PYTEST) --dist worksteal --timeout 900 tests/machines $(TESTS); \
	else [ -z "$$CI" ]; fi

demo-board:
	$(CAN_BOOT)
	+$(MAKE) all $(MACHINES)/arm64/ready machine-package-arm64
	@$(call TOOL,demo_board)

machine-images: $(foreach name,amd64 arm64 armhf,$(MACHINES)/$(name)/ready) \
                $(foreach version,0.1.0 0.2.0,$(MACHINES)/$(version).deb)

$(MACHINES)/key:
	mkdir -p $(@D) && ssh-keygen -qN '' -C machines -t ed25519 -f $@

$(MACHINES)/%/ready: tools/machine_root.sh $(MACHINES)/key
	$(call step,DEBIAN,$(@D))
	sh $< $* $(MACHINES)/key $(@D)
	touch $@

amd64_make = $(MAKE)
$(PACKAGES): machine-package-%:
	+$($*_make) deb DEB_DIR=$(MACHINES)/packing-$*
	mv $(MACHINES)/packing-$*/*.deb $(MACHINES)/$*.deb

# Without that commit there is no package, and its test is skipped.
$(MACHINES)/%.deb:
	+if git cat-file -e $(COMMIT_$*) 2>/dev/null; then \
	    $(RM) -r $@.d && mkdir -p $@.d && git archive $(COMMIT_$*) | tar -x -C $@.d && \
	    $(MAKE) -s -C $@.d deb BUILD=build CFLAGS=-O1 && mv $@.d/build/*.deb $@ && $(RM) -r $@.d; \
	fi
