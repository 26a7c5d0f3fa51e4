SOAK_SECONDS ?= 300
# On S3 the heap takes some four minutes to reach its peak, and flatness is judged from there.
SOAK_S3_SECONDS ?= 900

.PHONY: soak

soak: $(DEV) build
	$(PYTHON) tests/soak/soak.py --seconds $(SOAK_SECONDS)
	$(PYTHON) tests/soak/soak.py --seconds $(SOAK_S3_SECONDS) --s3
