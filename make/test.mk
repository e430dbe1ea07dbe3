# What the tests run. pytest drives all of it: see docs/testing.md.

UNITS := $(patsubst %.c,$(OUT)/%,$(filter %_test.c,$(call sources,tests/unit)))
FUZZERS := $(patsubst %.c,$(OUT)/%,$(wildcard tests/fuzz/*_fuzz.c))
WORKLOAD_PROGRAMS := $(patsubst tests/%,build/%,$(basename $(wildcard tests/workloads/*.c tests/workloads/*.cc)))
TESTED_LIBRARIES := $(call libraries,support cli $(FOLDERS))

# VARIANT=threads has ThreadSanitizer. Its drain has a helper thread for every CPU but one, so that
# two CPUs are enough to run helpers in parallel.
CFLAGS_threads := -O1 -g1 -fsanitize=thread -w -DCPUS_PER_HELPER=1

.PHONY: test units fuzzers workloads

test: packages-test packages-web
	@$(MAKE) $(PARALLEL) all workloads build/viewer.html
	@$(MAKE) $(PARALLEL) VARIANT=sanitize all units
	@$(MAKE) $(PARALLEL) VARIANT=threads build/threads/dtrec build/threads/dtanalyze
	@$(MAKE) $(PARALLEL) VARIANT=fuzz fuzzers
	@DT_BUILD=build/sanitize $(PYTHON) -m pytest -n $(JOBS) --dist loadfile $(TESTS)

units: $(UNITS)

$(OUT)/tests/unit/%: $(OUT)/obj/tests/unit/%.o $(TESTED_LIBRARIES)
	@mkdir -p $(@D)
	$(LINK) $(UNIT_FLAGS) -lcmocka $(RECORDER_LIBS)

$(OUT)/tests/unit/format/intake_test: UNIT_FLAGS := -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
$(OUT)/tests/unit/symbolize/spaces_test: UNIT_FLAGS := -Wl,--wrap=malloc
$(OUT)/tests/unit/replay/analyze_test: UNIT_FLAGS := -Wl,--wrap=pthread_create

# A workload is traced, not tested, so every variant shares one plain build of it. A line
# `/* flags: ... */` in its source adds to the compiler's arguments.
workload_flags = $(shell sed -n 's|^/\* flags: \(.*\) \*/$$|\1|p' $<)
WORKLOAD_FLAGS = -I. -O2 -g -Wall -Wextra $(if $(WERROR),-Werror) -pthread \
	-o $@ $< $(workload_flags)

workloads: $(WORKLOAD_PROGRAMS)

build/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE= $(WORKLOAD_FLAGS)

build/workloads/%: tests/workloads/%.cc $(wildcard tests/workloads/*.h)
	@mkdir -p $(@D)
	$(CXX) -std=gnu++20 $(WORKLOAD_FLAGS)

ifeq ($(VARIANT),fuzz)
override CC := clang

fuzzers: $(FUZZERS)

$(OUT)/tests/fuzz/%: $(OUT)/obj/tests/fuzz/%.o $(TESTED_LIBRARIES)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -lcmocka $(RECORDER_LIBS)
endif

SECONDS ?= 60

fuzz-%: tests/fuzz/%_fuzz.c packages-test
	@$(MAKE) $(PARALLEL) VARIANT=fuzz build/fuzz/tests/fuzz/$*_fuzz
	@PYTHONPATH=tests $(PYTHON) -m harness.fuzzing $* $(SECONDS)
