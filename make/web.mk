# The page that holds the analyzer: see docs/explore.md. `make viewer` writes build/viewer.html.
# VARIANT=wasm is its engine: dtanalyze itself, compiled for WASI.

# A folder with zstd's source. The default one is fetched through apt.
ZSTD_SOURCE ?= build/zstd
ENGINE := build/wasm/engine.wasm

.PHONY: viewer always

viewer: packages-web
	@$(MAKE) $(PARALLEL) build/viewer.html

# The report's assets come first: the page shows the report's panels, and draws them alike.
PAGE_STYLES := $(wildcard analyze/report/assets/*.css analyze/formats/assets/*.css) web/page/viewer.css
PAGE_SCRIPTS := $(wildcard analyze/formats/assets/*.js analyze/report/assets/*.js) \
	$(sort $(wildcard web/page/*.js))
WORKER_SCRIPTS := $(wildcard web/worker/*.js)
PAGE_PROGRAMS := $(sort $(wildcard samples/*.d web/page/cells/*.d))
# The engine has these libraries in it, and their licences ask that their text goes along.
NOTICES ?= LICENSE $(ZSTD_SOURCE)/LICENSE $(patsubst %,/usr/share/doc/%/copyright,libxxhash-dev wasi-libc)

build/viewer.html: make/viewer.sh web/page/viewer.html $(ENGINE) $(PAGE_STYLES) $(PAGE_SCRIPTS) \
		$(WORKER_SCRIPTS) $(PAGE_PROGRAMS)
	make/viewer.sh web/page/viewer.html $(ENGINE) "$(PAGE_STYLES)" "$(PAGE_SCRIPTS)" \
		"$(WORKER_SCRIPTS)" "$(NOTICES)" $(PAGE_PROGRAMS) > $@

# Plain `make` needs no toolchain for the page, but keeps one that has been built up to date.
BUILT_VIEWER := $(wildcard build/viewer.html)
ifeq ($(VARIANT),release)
all: $(BUILT_VIEWER)
else
# dtanalyze looks for the page beside itself.
$(OUT)/dtanalyze: | $(OUT)/viewer.html
$(OUT)/viewer.html:
	@mkdir -p $(@D)
	@ln -sfn ../viewer.html $@
endif

ifneq ($(VARIANT),wasm)
$(ENGINE): always | $(GENERATED)
	@$(MAKE) --no-print-directory VARIANT=wasm ELFUTILS=no LIBEDIT=no $@
else
override CC := clang --target=wasm32-wasi
override CFLAGS := -O2 -msign-ext -mnontrapping-fptoint
override CPPFLAGS :=
# The native build has the warnings.
WARNINGS := -Wno-everything

# posix.h declares what the empty ones would. xxhash.h is the one header of the host that is needed.
WASM_HEADERS := $(addprefix $(OUT)/include/,pthread.h spawn.h sys/wait.h xxhash.h)
LANGUAGE += -isystem $(OUT)/include -isystem $(ZSTD_SOURCE)/lib -include web/engine/posix.h \
	$(addprefix -D_WASI_EMULATED_,SIGNAL MMAN PROCESS_CLOCKS)
$(OUT)/obj/tools/dtanalyze/main.o: LANGUAGE += -Dmain=dtanalyze_main

$(OUT)/include/%.h:
	@mkdir -p $(@D)
	@$(if $(filter xxhash,$*),cp /usr/include/xxhash.h,touch) $@

build/zstd/lib/zstd.h:
	make/zstd-source.sh build/zstd

ZSTD_OBJECTS := $(patsubst %,$(OUT)/zstd/%.o,common/entropy_common common/error_private \
	common/fse_decompress common/xxhash common/zstd_common decompress/huf_decompress \
	decompress/zstd_ddict decompress/zstd_decompress decompress/zstd_decompress_block)

$(OUT)/zstd/%.o: $(ZSTD_SOURCE)/lib/zstd.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -DZSTD_TRACE=0 -c -o $@ $(ZSTD_SOURCE)/lib/$*.c

ENGINE_OBJECTS := $(call objects,web/engine) \
	$(filter-out $(OMITTED),$(call objects,tools/dtanalyze tools/cli $(ANALYZER_FOLDERS)))
$(ENGINE_OBJECTS): | $(WASM_HEADERS) $(ZSTD_SOURCE)/lib/zstd.h

# The stack lies lowest, so that an overflow traps. With 2 GiB of memory at most, doubling the size
# of a block cannot wrap around. A function that is missing, such as zstd's compressor or flock(),
# stops only a run that calls it: see web/engine/posix.h.
$(ENGINE): $(ENGINE_OBJECTS) $(ZSTD_OBJECTS)
	$(CC) -o $@ $^ -lwasi-emulated-signal -Wl,--strip-all,--stack-first,-z,stack-size=8388608 \
		-Wl,--max-memory=2147483648,--allow-undefined
endif
