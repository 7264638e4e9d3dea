# `make test-aegis` tests AEGIS-256, which needs libsodium 1.0.19 or later. It builds against the
# one in SODIUM=PREFIX, or else against conda-forge's, which micromamba installs under $(BUILD).
AEGIS_SODIUM := $(or $(SODIUM),$(BUILD)/libsodium)
AEGIS_TESTS  := tests/aegis_builds.py tests/test_tunnel_peer.py 'tests/test_unit.py::test_unit[test_records]'

.PHONY: test-aegis

$(BUILD)/libsodium/include/sodium.h:
	micromamba create --yes --quiet --prefix $(abspath $(BUILD))/libsodium \
	    --override-channels --channel conda-forge 'libsodium>=1.0.19'

test-aegis: $(AEGIS_SODIUM)/include/sodium.h
	+$(MAKE) $(BUILD)/nhkexd SODIUM=
	+NHKEX_USUAL_BUILD=$(BUILD) $(MAKE) test BUILD=$(BUILD)/aegis SODIUM=$(AEGIS_SODIUM) \
	    TESTS="$(AEGIS_TESTS) -k 'not misdeed'"
