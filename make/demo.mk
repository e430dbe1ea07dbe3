.PHONY: demo

demo: packages-web
	@echo "Building the programs and the viewer in build/ ..."
	@$(MAKE) $(PARALLEL) all
	@$(MAKE) $(PARALLEL) build/viewer.html || echo "The demo goes on without its page."
	@samples/demo.sh build build/demo.dtr
