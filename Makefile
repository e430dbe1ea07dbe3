# Each folder becomes one static library, and each folder of tools/ one program.
# VARIANT=sanitize builds the same things with ASan and UBSan, under build/sanitize/, and
# VARIANT=fuzz adds clang's coverage. Everything beyond the programs is in make/.

VARIANT ?= release
CFLAGS ?= -O2 -g
SANITIZERS := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
CFLAGS_sanitize := $(SANITIZERS)
CFLAGS_fuzz := $(SANITIZERS) -fsanitize=fuzzer-no-link -w
# As a shared library, gcc's UBSan ignores the log_path through which the tests collect reports.
LDFLAGS_sanitize := -static-libasan -static-libubsan
OUT := build$(if $(filter release,$(VARIANT)),,/$(VARIANT))

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wno-format-truncation -Wundef -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wpointer-arith $(if $(WERROR),-Werror)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -Ibuild/generated

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(OUT)/obj/%.o,$(call sources,$(1)))
libraries = $(patsubst %,$(OUT)/lib/lib%.a,$(1))

# In the order of linking: each comes before those that it uses. check-layers.sh has the rules.
FOLDERS := web record analyze edit import symbolize format dlang base
RECORDER_FOLDERS := $(filter-out web import,$(FOLDERS))
ANALYZER_FOLDERS := $(filter-out record edit import,$(FOLDERS))
DTTOOL_FOLDERS := $(filter-out web record,$(FOLDERS))
# ELFUTILS=no builds dtanalyze and dttool with no library but zstd, and so without --debug-dir.
ifeq ($(ELFUTILS),no)
OMITTED := $(filter-out $(call objects,symbolize/absent symbolize/spaces.c),$(call objects,symbolize))
else
OMITTED := $(call objects,symbolize/absent)
ELF_LIBS := -ldw -lelf -llzma -liberty
endif
OMITTED += $(call objects,web/engine)
# LIBEDIT=no leaves dtanalyze's prompt without history and completion.
ifeq ($(LIBEDIT),no)
$(OUT)/obj/tools/dtanalyze/prompt/%.o: LANGUAGE += -DWITHOUT_LIBEDIT
else
LINE_LIBS := -ledit
endif
ANALYZER_LIBS := $(ELF_LIBS) -lzstd -lm -pthread
# Each library's own libraries, which a shared one would bring along.
INDIRECT_LIBS := $(if $(ELF_LIBS),-lz -lbz2 -llzma) $(if $(LINE_LIBS),-ltinfo -lbsd -lmd)
# Loading ten shared libraries takes longer than many a question, so dtanalyze has them linked in
# where that works. Only a link can tell: Debian 13 has every archive, but its libdw.a lacks some
# of its own functions. SHARED=yes links them as the other programs do.
BUILT_IN_LIBS := -Xlinker -Bstatic $(LINE_LIBS) $(ELF_LIBS) -lzstd $(INDIRECT_LIBS) \
	-Xlinker -Bdynamic -lm -pthread
RECORDER_LIBS := -lbpf -lcapstone $(ANALYZER_LIBS)
LINK = $(CC) $(CFLAGS) $(CFLAGS_$(VARIANT)) $(LDFLAGS) $(LDFLAGS_$(VARIANT)) \
	-Wl,--as-needed -o $@ $^

PROGRAMS := $(filter dtrec dtanalyze dttool dtrace,$(patsubst tools/%/main.c,%,$(wildcard tools/*/main.c)))

.PHONY: all clean
.PRECIOUS: $(OUT)/obj/%.o
.DELETE_ON_ERROR:

all: $(addprefix $(OUT)/,$(PROGRAMS))

include make/generated.mk

$(OUT)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(CFLAGS_$(VARIANT)) -MMD -MP -c -o $@ $<

define library
$(OUT)/lib/lib$(1).a: $(filter-out $(OMITTED),$(2))
	@mkdir -p $$(@D)
	@rm -f $$@
	$$(AR) qcsT $$@ $$^
endef
$(foreach folder,$(FOLDERS),$(eval $(call library,$(folder),$(call objects,$(folder)))))
$(eval $(call library,cli,$(call objects,tools/cli)))
$(eval $(call library,support,$(call objects,tests/support)))

$(OUT)/dtrec: $(call objects,tools/dtrec) $(call libraries,cli $(RECORDER_FOLDERS))
	$(LINK) $(RECORDER_LIBS)

$(OUT)/dtrace: $(call objects,tools/dtrace) $(filter-out %/main.o,$(call objects,tools/dtrec)) \
		$(call libraries,cli $(RECORDER_FOLDERS))
	$(LINK) $(RECORDER_LIBS)

$(OUT)/dtanalyze: $(call objects,tools/dtanalyze) $(call libraries,cli $(ANALYZER_FOLDERS))
	$(if $(filter yes,$(SHARED)),,$(LINK) $(BUILT_IN_LIBS) 2>/dev/null ||) \
		$(LINK) $(LINE_LIBS) $(ANALYZER_LIBS)

# For a distribution's package, whose libraries get their fixes by themselves.
$(OUT)/shared/dtanalyze: $(call objects,tools/dtanalyze) $(call libraries,cli $(ANALYZER_FOLDERS))
	@mkdir -p $(@D)
	$(LINK) $(LINE_LIBS) $(ANALYZER_LIBS)

$(OUT)/dttool: $(call objects,tools/dttool) $(call libraries,cli $(DTTOOL_FOLDERS))
	$(LINK) $(ANALYZER_LIBS)

# The programs find the samples by name beside themselves.
$(addprefix $(OUT)/,$(PROGRAMS)): | $(OUT)/samples
$(OUT)/samples:
	@mkdir -p $(@D)
	@ln -sfn "$(CURDIR)/samples" $@

clean:
	rm -rf build

include make/packages.mk make/web.mk make/test.mk make/lint.mk make/bench.mk make/demo.mk \
	make/install.mk make/ports.mk

-include $(shell find $(OUT)/obj -name '*.d' 2>/dev/null)
