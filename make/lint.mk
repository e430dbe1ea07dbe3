# Checks of the source. FILES="a.c b.c" narrows `tidy` and `format` to those files.

CODE_FOLDERS := $(wildcard $(FOLDERS) tools tests samples make)
code = $(sort $(shell find $(CODE_FOLDERS) -name '$(1)'))
FILES ?= $(call code,*.[ch]) $(call code,*.cc)

.PHONY: lint format check-format check-scripts \
	check-flake8 check-mypy check-shell check-eslint check-tsc check-layers tidy

lint: packages-lint
	@$(MAKE) $(PARALLEL) --keep-going check-format check-scripts check-layers tidy

format:
	@clang-format -i $(FILES)

check-format:
	@clang-format --dry-run -Werror $(FILES)

check-scripts: check-flake8 check-mypy check-shell check-eslint check-tsc

check-flake8:
	@$(PYTHON) -m flake8 $(CODE_FOLDERS)

check-mypy:
	@$(PYTHON) -m mypy --no-error-summary

check-shell:
	@shellcheck .ci/run $(call code,*.sh)

# Only Debian's own build of Node looks for Debian's modules without being told.
check-eslint:
	@NODE_PATH=/usr/share/nodejs eslint --no-eslintrc --config make/eslint.json --format unix \
		$(call code,*.js)

# Types are in JSDoc comments. The scripts of a page are checked together, and its worker's apart.
TSC := tsc --allowJs --checkJs --strict --noEmit --skipLibCheck --target es2022
check-tsc:
	@$(TSC) --lib es2022,dom,dom.iterable $(filter-out web/worker/%,$(call code,*.js)) web/*.d.ts
	@$(TSC) --lib es2022,webworker web/worker/*.js web/*.d.ts

check-layers: all
	@make/check-layers.sh $(OUT)

tidy: $(addprefix tidy/,$(filter %.c %.cc,$(FILES)))

# The analyzer's default budget, 225,000 nodes a function, would take longer than the rest of CI.
TIDY = clang-tidy --quiet $(TIDY_OPTIONS) $< -- $(1) -fno-caret-diagnostics \
	-Wno-unknown-attributes -Xclang -analyzer-config -Xclang max-nodes=15000

tidy/%.c: %.c $(GENERATED)
	@$(call TIDY,$(LANGUAGE) $(filter -m32 -D% -idirafter%,$(workload_flags)))

tidy/%.cc: %.cc
	@$(call TIDY,-std=gnu++20 -I.)
