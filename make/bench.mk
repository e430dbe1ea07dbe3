# `make bench [ROWS="recording size"] [WORKLOADS=loop] [SCALE=0.1] [RUNS=1] [UPDATE=1]`:
# see docs/performance.md.

BENCH_PROGRAMS := $(patsubst tests/bench/programs/%.c,$(OUT)/bench/%,$(wildcard tests/bench/programs/*.c))
bench_option = $(if $(2),--$(1) $(2))

.PHONY: bench bench-programs duckdb

bench: packages-bench packages-web duckdb
	@$(MAKE) $(PARALLEL) all bench-programs
	@tests/bench/run.sh $(call bench_option,rows,$(ROWS)) \
		$(call bench_option,workloads,$(WORKLOADS)) $(call bench_option,scale,$(SCALE)) \
		$(call bench_option,runs,$(RUNS)) $(if $(UPDATE),--update)

bench-programs: $(BENCH_PROGRAMS) $(OUT)/bench/detachable.so

$(OUT)/bench/%.so: tests/bench/preload/%.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -shared -fPIC -o $@ $<

$(OUT)/bench/%: $(OUT)/obj/tests/bench/programs/%.o $(call libraries,format base)
	@mkdir -p $(@D)
	$(LINK) $(RECORDER_LIBS)

# Debian has no DuckDB. Without it the benchmark still runs, and reports those rows' peer missing.
duckdb:
	@command -v duckdb >/dev/null || test -x build/duckdb/bin/duckdb || \
		micromamba create -qy -p $(CURDIR)/build/duckdb -c conda-forge duckdb-cli || \
		echo "DuckDB is missing: put its command line on PATH, or install micromamba." >&2
