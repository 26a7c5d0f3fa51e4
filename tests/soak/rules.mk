SOAK_SECONDS ?= 300

.PHONY: soak

soak: $(DEV) build
	$(PYTHON) tests/soak/soak.py --seconds $(SOAK_SECONDS)
	$(PYTHON) tests/soak/soak.py --seconds $(SOAK_SECONDS) --s3
