# The same code for other systems: see docs/install.md. Each variant is a whole build of its own,
# so these are unoptimized, and `make test` leaves them to `make test-ports`.

CFLAGS_arm64 := -O0 -g0 -w
CFLAGS_musl := -O0 -g0
ARM64_ROOT := build/arm64/root
ARM64_PACKAGES := $(filter lib%,$(shell grep -v '^\#' make/packages/build.txt)) \
	libgcc-12-dev busybox-static linux-image-cloud-arm64

.PHONY: static arm64 musl test-ports

STATIC_LINK = mkdir -p $(@D) && $(LINK) -static -s -Wl,--wrap=dlopen,--wrap=dlerror

static: $(addprefix $(OUT)/static/,dtrec dtanalyze dttool)

$(OUT)/static/dtrec: $(call objects,tools/dtrec tools/static) \
		$(call libraries,cli $(RECORDER_FOLDERS))
	$(STATIC_LINK) $(RECORDER_LIBS) $(INDIRECT_LIBS)

$(OUT)/static/dtanalyze: $(call objects,tools/dtanalyze tools/static) \
		$(call libraries,cli $(ANALYZER_FOLDERS))
	$(STATIC_LINK) $(LINE_LIBS) $(ANALYZER_LIBS) $(INDIRECT_LIBS)

$(OUT)/static/dttool: $(call objects,tools/dttool tools/static) \
		$(call libraries,cli $(DTTOOL_FOLDERS))
	$(STATIC_LINK) $(ANALYZER_LIBS) $(INDIRECT_LIBS)

# Debian's cross gcc conflicts with gcc-multilib, which the tests need.
ifeq ($(VARIANT),arm64)
override CC := clang --target=aarch64-linux-gnu --sysroot=$(ARM64_ROOT)
LDFLAGS_arm64 := -fuse-ld=lld

$(OUT)/workloads/%: tests/workloads/%.c
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS_arm64) -std=gnu11 -D_GNU_SOURCE= -w $(filter-out -W%,$(WORKLOAD_FLAGS))
endif

$(ARM64_ROOT).done:
	make/sysroot.sh arm64 $(ARM64_ROOT) $(ARM64_PACKAGES)
	touch $@

arm64: $(ARM64_ROOT).done
	@$(MAKE) $(PARALLEL) VARIANT=arm64 all static

# Debian has no zstd for musl. Its glibc build needs only these checked copies to be plain ones.
ifeq ($(VARIANT),musl)
override CC := musl-gcc
CFLAGS_musl += -isystem build/musl/include
LDFLAGS_musl := -static -Lbuild/musl/include \
	$(foreach name,memcpy memmove memset,-Wl,--defsym=__$(name)_chk=$(name))
endif

musl:
	@mkdir -p build/musl/include
	@ln -sf $(addprefix /usr/include/,zstd.h zstd_errors.h xxhash.h) \
		$$(gcc -print-file-name=libzstd.a) build/musl/include
	@$(MAKE) $(PARALLEL) VARIANT=musl ELFUTILS=no LIBEDIT=no build/musl/dtanalyze build/musl/dttool

test-ports: packages-ports
	@$(MAKE) $(PARALLEL) all
	@$(MAKE) --no-print-directory musl arm64
	@$(PYTHON) -m pytest $(addprefix tests/ports/,check_musl.py check_arm64.py) $(TESTS)
