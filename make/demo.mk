.PHONY: demo

demo: packages-build
	@echo "Building the programs in build/ ..."
	@$(MAKE) $(PARALLEL) all
	@samples/demo.sh build build/demo.dtr
