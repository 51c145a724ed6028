FOLDERS := runtime agents environments inference scenarios reports cli
BIN := $(CURDIR)/.venv/bin
READY := .venv/ready

.PHONY: install demo test validate lint typecheck bench docs

install: $(READY)

$(READY): pyproject.toml constraints.txt
	python3 -c 'import sys; sys.exit(sys.version_info < (3, 12) and "Python 3.12 or later is needed")'
	python3 -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/reciprocity demo --out results/demo --overwrite

test: $(READY)
	$(BIN)/pytest -m 'not validate' -n 2 --dist worksteal

# Each part takes at most 15 minutes: `make validate-sampler` runs one, and `make -k validate` all.
PARTS := $(patsubst tests/validate/test_%.py,%,$(wildcard tests/validate/test_*.py))
PARTS += options scenario_keys manual tutorials others
options := tests/settings/test_command_options.py
scenario_keys := tests/settings/test_scenario_keys.py
manual := tests/test_docs.py -k 'not tutorials'
tutorials := tests/test_docs.py -k tutorials
others := --ignore tests/validate --ignore tests/settings --ignore tests/test_docs.py

validate: $(PARTS:%=validate-%)

$(PARTS:%=validate-%): validate-%: $(READY)
	$(BIN)/pytest -m validate -n 2 --dist worksteal -rA $(or $($*),tests/validate/test_$*.py)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy needs the package's name on disk.
typecheck: $(READY)
	rm -rf .venv/typed/mesa_reciprocity
	mkdir -p .venv/typed/mesa_reciprocity
	ln -s $(CURDIR)/api/__init__.py* $(FOLDERS:%=$(CURDIR)/%) .venv/typed/mesa_reciprocity
	cd .venv/typed && $(BIN)/mypy --config-file $(CURDIR)/pyproject.toml -p mesa_reciprocity

bench: $(READY)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[bench]'
	$(BIN)/python -m benchmarks $(ROWS)

docs: $(READY)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[docs]'
	$(BIN)/python docs/site/build.py
	@echo Open build/site/index.html
