# Headers made at build time, in build/generated/. Those in GENERATED exist before any compilation.

GENERATED :=

# D's standard library as C strings. The files that others build on come first.
D_LIBRARY_FIRST := $(addprefix dlang/library/,types.d process.d io.d net.d)
D_LIBRARY := $(D_LIBRARY_FIRST) $(filter-out $(D_LIBRARY_FIRST),$(sort $(wildcard dlang/library/*.d)))
GENERATED += build/generated/dlang_library.h
build/generated/dlang_library.h: dlang/library/embed.awk $(D_LIBRARY)
	@mkdir -p $(@D)
	LC_ALL=C awk -f $^ > $@

# The styles, scripts and D programs of flame graphs and the report, as C strings.
EMBEDDED := $(addprefix build/generated/,flame_assets.h report_assets.h report_panels.h report_rules.h)
GENERATED += $(EMBEDDED)
build/generated/flame_assets.h: $(wildcard analyze/formats/assets/*)
build/generated/report_assets.h: $(wildcard analyze/report/assets/*)
build/generated/report_panels.h: $(wildcard analyze/report/panels/*.d)
build/generated/report_rules.h: $(wildcard analyze/report/rules/*.d)
$(EMBEDDED): make/embed.awk
	@mkdir -p $(@D)
	LC_ALL=C awk -f make/embed.awk $(filter-out %.awk,$^) > $@
