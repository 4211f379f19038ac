# Starts zynqlm on the kv260 over JTAG. `zynqlm load --jtag` runs such a script.
#   xsdb jtag.tcl PSU_INIT.tcl|FSBL.elf FIRMWARE.elf ?BITSTREAM.bit?
# ZL_INIT, ZL_FIRMWARE, ZL_BITSTREAM and ZL_BUNDLE in the environment do as well.
# HW_SERVER_URL names a remote hw_server.
lassign $argv zl_init zl_firmware zl_bitstream
set zl_bundle [file dirname [info script]]
foreach name {zl_init zl_firmware zl_bitstream zl_bundle} {
    if {[info exists env([string toupper $name])]} {set $name $env([string toupper $name])}
}
if {$zl_firmware eq ""} {
    puts stderr "usage: xsdb jtag.tcl PSU_INIT.tcl|FSBL.elf FIRMWARE.elf ?BITSTREAM.bit?"
    exit 2
}

proc zl_select {name} {targets -set -timeout 10 -nocase -filter "name =~ \"$name\""}
proc zl_read {address} {return [mrd -force -value $address]}
proc zl_change {address kept value} {
    mwr -force $address [expr {[zl_read $address] & $kept | $value}]
}

if {[info exists env(HW_SERVER_URL)]} {connect -url $env(HW_SERVER_URL)} else {connect}

# Restart in JTAG boot mode, whatever the switches say. This lasts until the power is cycled.
zl_select PSU
mwr -force 0xffca0010 0 ;# CSU_MULTI_BOOT
mwr -force 0xff5e0200 0x100 ;# BOOT_MODE_USER
rst -system
after 2000

zl_select PSU
if {$zl_bitstream ne ""} {fpga -file $zl_bitstream}

# Clocks, pins and DDR.
if {[string equal -nocase [file extension $zl_init] .tcl]} {
    source $zl_init
    psu_init
    zl_select "*A53*#0"
    rst -processor -clear-registers
} else {
    zl_select "*A53*#0"
    rst -processor -clear-registers
    dow $zl_init
    con
    after 5000
    stop
}

if {$zl_bitstream ne ""} {
    zl_select PSU
    # Ask the PMU to power the fabric up, which also lifts its isolation.
    mwr -force 0xffd80118 0x800000 ;# REQ_PWRUP_INT_EN
    mwr -force 0xffd80120 0x800000 ;# REQ_PWRUP_TRIG
    for {set tries 0} {[zl_read 0xffd80110] & 0x800000} {incr tries} {
        if {$tries == 100} {error "the PMU did not power the fabric up"}
        after 10
    }
    zl_change 0xff5e0238 0xfffbffff 0x0 ;# the GPIO block out of reset
    zl_change 0xff0a0344 0x7fffffff 0x80000000 ;# pl_resetn0 is an output
    zl_change 0xff0a0348 0x7fffffff 0x80000000 ;# pl_resetn0 is driven
    zl_change 0xff0a0054 0x7fffffff 0x0 ;# hold the fabric in reset
    # The fabric runs at 250 MHz, or the next slower rate of the IOPLL; and never faster
    # than the clock in the bitstream's header.
    set limit 250250
    set bits [open $zl_bitstream rb]
    if {[regexp -nocase {UserID=(?:0x)?5A4C([0-9A-F]{4})} [read $bits 256] -> timed]} {
        set limit [expr {min($limit, [scan $timed %x] * 1001)}]
    }
    close $bits
    set pll [zl_read 0xff5e0020]
    set khz [expr {($pll >> 8 & 0x7f) * 33333}]
    set khz [expr {$khz >> ($pll >> 16 & 1)}]
    set divisor [expr {($khz + $limit - 1) / $limit}]
    set clock [expr {0x1010000 | $divisor << 8}]
    mwr -force 0xff5e00c0 $clock
    zl_change 0xfd1a0100 0xffffe07f 0x0 ;# the memory ports out of reset
    zl_change 0xfd615000 0xfffffcff 0x200 ;# HPM0: 128 bits
    zl_change 0xfd360000 0xfffffffc 0x0 ;# HPC0 reads: 128 bits
    zl_change 0xfd360014 0xfffffffc 0x0 ;# HPC0 writes: 128 bits
    zl_change 0xfd370000 0xfffffffc 0x0 ;# HPC1 reads: 128 bits
    zl_change 0xfd370014 0xfffffffc 0x0 ;# HPC1 writes: 128 bits
    zl_change 0xfd380000 0xfffffffc 0x0 ;# HP0 reads: 128 bits
    zl_change 0xfd380014 0xfffffffc 0x0 ;# HP0 writes: 128 bits
    zl_change 0xfd390000 0xfffffffc 0x0 ;# HP1 reads: 128 bits
    zl_change 0xfd390014 0xfffffffc 0x0 ;# HP1 writes: 128 bits
    zl_change 0xfd3a0000 0xfffffffc 0x0 ;# HP2 reads: 128 bits
    zl_change 0xfd3a0014 0xfffffffc 0x0 ;# HP2 writes: 128 bits
    zl_change 0xfd3b0000 0xfffffffc 0x0 ;# HP3 reads: 128 bits
    zl_change 0xfd3b0014 0xfffffffc 0x0 ;# HP3 writes: 128 bits
    zl_change 0xff0a0054 0x7fffffff 0x80000000 ;# release the fabric's reset
}

# Without a hardware description, xsdb may refuse addresses that it doesn't know to be DDR.
configparams force-mem-accesses 1
zl_select "*A53*#0"
dow -data [file join $zl_bundle plan.bin] 0x4000000
dow -data [file join $zl_bundle tokenizer.bin] 0x7110000
dow -data [file join $zl_bundle weights.bin] 0x7100000
dow -data [file join $zl_bundle weights_rest.bin] 0x800000000
dow $zl_firmware
con
disconnect
