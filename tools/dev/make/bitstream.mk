# make hls|bitstream [ENGINE=rtl|hls] [SEQUENCER=rtl|hls], and for csim and hls-check too:
#      [BOARD=kv260] [CLOCK=250] [BANKS=4] [HEAD_LANES=2] [SIZED_FOR=x.gguf]
#      [MAX_WIDTH= MAX_HIDDEN= MAX_QUERY_WIDTH= MAX_HEAD_SIZE=] [OPERATIONS=short_conv,soft_cap]
BOARD ?= kv260
ENGINE ?= rtl

# Each becomes the option of that name. They count only on the command line.
BUILD_SETTINGS := CLOCK:clock BANKS:banks HEAD_LANES:head-lanes SIZED_FOR:sized-for \
	MAX_WIDTH:max-width MAX_HIDDEN:max-hidden MAX_QUERY_WIDTH:max-query-width \
	MAX_HEAD_SIZE:max-head-size OPERATIONS:operations
build_option = $(if $(call from_command_line,$(word 1,$1)),--$(word 2,$1) "$$$(word 1,$1)")
BUILD_OPTIONS = $(strip $(foreach pair,$(BUILD_SETTINGS),$(call build_option,$(subst :, ,$(pair)))))

.PHONY: bitstream
bitstream: $(DEV) ## Build the bitstream with Vivado; BOARD= CLOCK= BANKS= SEQUENCER=rtl|hls
	@$(ZYNQLM) bitstream --board "$(BOARD)" --engine "$(ENGINE)" $(strip $(BUILD_OPTIONS) $(call build_option,SEQUENCER sequencer))
