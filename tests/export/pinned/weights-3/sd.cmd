# Starts zynqlm on the kv260. `zynqlm load` makes boot.scr from such a script,
# and puts firmware.bin and the images beside it.
setenv zl_failed
setenv autostart no
setenv zl_card ${devtype} ${devnum}:${distro_bootpart}
if test -z "${distro_bootpart}"; then
  if test -e usb 0:1 plan.bin; then setenv zl_card usb 0:1; fi
  if test -e mmc 0:1 plan.bin; then setenv zl_card mmc 0:1; fi
  if test -e mmc 1:1 plan.bin; then setenv zl_card mmc 1:1; fi
fi
if test -z "${zl_failed}"; then
  load ${zl_card} 0x4000000 ${prefix}plan.bin || setenv zl_failed could not load plan.bin
fi
if test -z "${zl_failed}"; then
  load ${zl_card} 0x7110000 ${prefix}tokenizer.bin || setenv zl_failed could not load tokenizer.bin
fi
if test -z "${zl_failed}"; then
  load ${zl_card} 0x7100000 ${prefix}weights.bin || setenv zl_failed could not load weights.bin
fi
if test -z "${zl_failed}"; then
  load ${zl_card} 0x4100000 ${prefix}weights_rest.bin || setenv zl_failed could not load weights_rest.bin
  cp.b 0x4100000 0x800000000 0x4b00
fi
if test -z "${zl_failed}"; then
  load ${zl_card} 0x200000 ${prefix}firmware.bin || setenv zl_failed could not load firmware.bin
fi
if test -z "${zl_failed}"; then
  dcache off
  icache flush
  go 0x200000
fi
echo "zynqlm was not started: ${zl_failed}"
