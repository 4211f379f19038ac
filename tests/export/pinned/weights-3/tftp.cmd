# Starts zynqlm on the kv260. `zynqlm load` makes boot.scr from such a script,
# and puts firmware.bin and the images beside it.
setenv zl_failed
setenv autostart no
setenv autoload no
if test -z "${ipaddr}"; then dhcp; fi
if test -z "${zl_failed}"; then
  tftpboot 0x4000000 plan.bin || setenv zl_failed could not load plan.bin
fi
if test -z "${zl_failed}"; then
  tftpboot 0x7110000 tokenizer.bin || setenv zl_failed could not load tokenizer.bin
fi
if test -z "${zl_failed}"; then
  tftpboot 0x7100000 weights.bin || setenv zl_failed could not load weights.bin
fi
if test -z "${zl_failed}"; then
  tftpboot 0x4100000 weights_rest.bin || setenv zl_failed could not load weights_rest.bin
  cp.b 0x4100000 0x800000000 0x4b00
fi
if test -z "${zl_failed}"; then
  tftpboot 0x200000 firmware.bin || setenv zl_failed could not load firmware.bin
fi
if test -z "${zl_failed}"; then
  dcache off
  icache flush
  go 0x200000
fi
echo "zynqlm was not started: ${zl_failed}"
