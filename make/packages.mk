# `make packages-NAME` installs what is missing of the Debian packages in make/packages/NAME.txt.
# The commands that people type do that first, then go on in a make that uses every core.

JOBS ?= $(shell nproc)
PARALLEL = --no-print-directory -s -j$(JOBS)
PYTHON ?= /usr/bin/python3

packages-%:
	@make/install-packages.sh $(patsubst %,make/packages/%.txt,$(sort build $*))
