# Stand-in for the Makefile of NVIDIA's modules. Real headers compile module/. With those of a namespace node, a
# module is the file `modinfo` with their vermagic.
KERNEL_UNAME ?= $(shell uname -r)
installed := /lib/modules/$(KERNEL_UNAME)
sources := $(or $(SYSSRC),$(wildcard $(installed)/source),$(installed)/build)
output := $(or $(SYSOUT),$(SYSSRC),$(installed)/build)
NV_KERNEL_MODULES ?= nvidia nvidia-uvm nvidia-modeset nvidia-drm nvidia-peermem
wanted := $(filter-out $(NV_EXCLUDE_KERNEL_MODULES),$(NV_KERNEL_MODULES))
compile = for n in $$(seq $(1)); do echo "  CC [M]  $(CURDIR)/nvidia/nv-part$$n.o"; done

.PHONY: modules module clean objects
ifeq ($(wildcard $(output)/Module.symvers),)
modules module: $(wanted:=.ko)
else
modules module:
	@test ! -f errors || { cat errors >&2; false; }
	$(MAKE) -C "$(output)" M="$(CURDIR)" KCFLAGS=-g0 CONFIG_DEBUG_INFO_BTF_MODULES= modules
endif

objects:
	@$(MAKE) -s -C "$(sources)" -f /dev/null --eval 'enter:;@:'
	@test -f "$(output)/include/config/kernel.release" || { echo "  ERROR: Kernel configuration is invalid." >&2; false; }
	@$(CC) --version >/dev/null
	@$(call compile,1 150)
	@echo "nvidia/nv.c:1243:5: warning: no previous prototype for 'nv_report_error' [-Wmissing-prototypes]" >&2
	@test ! -f errors || cat errors >&2
	@$(call compile,151 300)
	@test ! -f errors

%.ko: objects
	@echo "  LD [M]  $(CURDIR)/$@"
	@{ cat modinfo; echo "vermagic=$$(cat "$(output)/include/config/kernel.release") SMP mod_unload"; } >$@

clean:
	rm -f *.ko
