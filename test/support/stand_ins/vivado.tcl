# tclsh vivado.tcl vivado ARGUMENTS. It checks the block design's wiring; the reports hold made-up figures.
#   STAND_IN_BOARDS  the installed board files
#   STAND_IN_SLACK   the worst setup slack
#   STAND_IN_CLOCK_HZ  what the processor's PLL gives
source [file join [file dirname [info script]] commands.tcl]

namespace eval tool {
    # Each IP's versions, settings, bus masters, bus slaves, outputs, and the inputs that need a driver. A pin that a
    # setting enables is written PIN=SETTING.
    variable catalog {
        processing_system7 {
            versions 5.5
            settings {PCW_USE_M_AXI_GP0 0|1 PCW_USE_S_AXI_HP0 0|1 PCW_FPGA0_PERIPHERAL_FREQMHZ {[\d.]+}
                PCW_USE_S_AXI_HP2 0|1}
            defaults {PCW_USE_M_AXI_GP0 1}
            masters M_AXI_GP0=PCW_USE_M_AXI_GP0 outputs {FCLK_CLK0 FCLK_RESET0_N}
            slaves {S_AXI_HP0=PCW_USE_S_AXI_HP0 S_AXI_HP2=PCW_USE_S_AXI_HP2}
            inputs {M_AXI_GP0_ACLK=PCW_USE_M_AXI_GP0 S_AXI_HP0_ACLK=PCW_USE_S_AXI_HP0 S_AXI_HP2_ACLK=PCW_USE_S_AXI_HP2}
        }
        zynq_ultra_ps_e {
            versions {3.4 3.10}
            settings {
                PSU__USE__M_AXI_GP0 0|1 PSU__USE__M_AXI_GP1 0|1 PSU__USE__M_AXI_GP2 0|1 PSU__USE__S_AXI_GP2 0|1
                PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ {[\d.]+} PSU__OVERRIDE__BASIC_CLOCK 0|1 PSU__USE__S_AXI_GP5 0|1
                PSU__CRL_APB__PL0_REF_CTRL__SRCSEL IOPLL|RPLL|DPLL PSU__USE__S_AXI_GP3 0|1 PSU__USE__S_AXI_GP4 0|1
            }
            defaults {PSU__USE__M_AXI_GP1 1 PSU__USE__M_AXI_GP2 1}
            masters M_AXI_HPM0_FPD=PSU__USE__M_AXI_GP0
            slaves {
                S_AXI_HP0_FPD=PSU__USE__S_AXI_GP2 S_AXI_HP1_FPD=PSU__USE__S_AXI_GP3
                S_AXI_HP2_FPD=PSU__USE__S_AXI_GP4 S_AXI_HP3_FPD=PSU__USE__S_AXI_GP5
            }
            outputs {pl_clk0 pl_resetn0}
            inputs {
                maxihpm0_fpd_aclk=PSU__USE__M_AXI_GP0 maxihpm1_fpd_aclk=PSU__USE__M_AXI_GP1
                maxihpm0_lpd_aclk=PSU__USE__M_AXI_GP2 saxihp0_fpd_aclk=PSU__USE__S_AXI_GP2
                saxihp1_fpd_aclk=PSU__USE__S_AXI_GP3 saxihp2_fpd_aclk=PSU__USE__S_AXI_GP4
                saxihp3_fpd_aclk=PSU__USE__S_AXI_GP5
            }
        }
        axi_dma {
            versions 7.1
            settings {
                c_include_sg 0|1 c_sg_include_stscntrl_strm 0|1 c_sg_length_width {[89]|1\d|2[0-6]} c_addr_width 32|64
                c_m_axi_mm2s_data_width 32|64|128|256|512|1024 c_m_axis_mm2s_tdata_width 8|16|32|64|128|256|512|1024
                c_m_axi_s2mm_data_width 32|64|128|256|512|1024 c_s_axis_s2mm_tdata_width 8|16|32|64|128|256|512|1024
                c_mm2s_burst_size 2|4|8|16|32|64|128|256 c_s2mm_burst_size 2|4|8|16|32|64|128|256
            }
            defaults {c_include_sg 1}
            masters {M_AXI_MM2S M_AXI_S2MM M_AXIS_MM2S} slaves {S_AXI_LITE S_AXIS_S2MM}
            inputs {s_axi_lite_aclk m_axi_mm2s_aclk m_axi_s2mm_aclk m_axi_sg_aclk=c_include_sg axi_resetn}
        }
        proc_sys_reset {versions 5.0 outputs peripheral_aresetn inputs {slowest_sync_clk ext_reset_in}}
        smartconnect {
            versions 1.0 settings {NUM_SI [1-3] NUM_MI [1-6]} defaults {NUM_SI 2}
            masters {M00_AXI M01_AXI=NUM_MI>1 M02_AXI=NUM_MI>2 M03_AXI=NUM_MI>3 M04_AXI=NUM_MI>4 M05_AXI=NUM_MI>5}
            slaves {S00_AXI S01_AXI=NUM_SI>1 S02_AXI=NUM_SI>2} inputs {aclk aresetn}
        }
        axi_gpio {
            versions 2.0
            settings {C_ALL_INPUTS 0|1 C_GPIO_WIDTH {\d+} C_IS_DUAL 0|1 C_ALL_INPUTS_2 0|1 C_GPIO2_WIDTH {\d+}}
            slaves S_AXI inputs {s_axi_aclk s_axi_aresetn gpio_io_i=C_ALL_INPUTS gpio2_io_i=C_IS_DUAL}
        }
        dfx_axi_shutdown_manager {
            versions 1.0
            settings {
                RP_IS_MASTER true|false CTRL_INTERFACE_TYPE 0|1 DP_AXI_ADDR_WIDTH {\d+}
                DP_AXI_DATA_WIDTH 32|64|128|256|512|1024
            }
            masters M_AXI slaves {S_AXI S_AXI_CTRL=CTRL_INTERFACE_TYPE} inputs {clk resetn}
        }
    }
    variable state
    array set state {cells {} connected {} packaged {} added "" board "" top "" progress 0%}

    proc lookup {dictionary key} {
        return [expr {[dict exists $dictionary $key] ? [dict get $dictionary $key] : ""}]
    }
    proc pins {args} {
        variable state
        set found {}
        foreach cell $state(cells) {
            foreach kind $args {
                foreach pin [lookup $state($cell,ip) $kind] {
                    lassign [split $pin =>] name setting least
                    if {$setting eq "" || "0[lookup $state($cell,settings) $setting]" > "0$least"} {
                        lappend found $cell/$name
                    }
                }
            }
        }
        return $found
    }
    proc connect {source sink sources sinks} {
        variable state
        check {$source in [pins $sources] && $sink in [pins {*}$sinks]} "cannot connect $source to $sink"
        check {$sink ni $state(connected)} "$sink has two drivers"
        lappend state(connected) $source $sink
    }
    proc groups {pattern text} {
        set found {}
        foreach {- group} [regexp -all -inline $pattern $text] {
            lappend found $group
        }
        return [lsort -unique $found]
    }
    # The pins of an RTL module that was added to the project.
    proc module_pins {name} {
        variable state
        check {[file tail $state(added)] eq "$name.v"} "there is no module $name"
        set text [load $state(added)]
        set slaves [groups {axis:1.0 (s_\w+) TVALID} $text]
        list slaves $slaves inputs [groups {input wire (ap_\w+)} $text] outputs [groups {output reg (?:\S+] )?(\w+)} $text]
    }
    proc matching {names pattern} {
        return [lsearch -all -inline -glob $names $pattern]
    }

    command create_project {} {-part {xc\S+} -in_memory ""} {0 2} {
        if {[llength $words]} {
            set state(root) [file normalize [file join [lindex $words 1] [lindex $words 0]]]
            check_path $state(root)
            check {![file exists $state(root).xpr]} "the project exists already"
            save $state(root).xpr ""
        }
    }
    command current_project create_project {} 0 {return project}
    command current_fileset create_project {} 0 {return fileset}
    command get_board_parts {} {-quiet ""} 1 {matching $::env(STAND_IN_BOARDS) $words}
    command set_property create_project {-dict .+} {1 3} {
        if {![info exists opt(-dict)]} {
            lassign $words name value object
            check {"$name $object" in {"board_part project" "ip_repo_paths project" "top fileset"}} "no property $name"
            return [set state($name) $value]
        }
        foreach {name value} $opt(-dict) {
            set name [regsub {^CONFIG\.} $name ""]
            check {[regexp "^(?:[lookup [lookup $state($words,ip) settings] $name])$" $value]} "$name cannot be $value"
            dict set state($words,settings) $name $value
        }
    }
    command update_ip_catalog create_project {} 0 {
        foreach folder $state(ip_repo_paths) {
            set fields {}
            foreach key {vendor library name version} {
                lappend fields [lindex [regexp -inline "<spirit:$key>(\[^<\]*)" [load $folder/component.xml]] 1]
            }
            lappend state(packaged) [set vlnv [join $fields :]]
            set text [load $folder/component.xml]
            foreach {kind letter} {masters m slaves s} {
                set found [regexp -all -inline "busInterface>\\s*<spirit:name>(${letter}_\\w+)" $text]
                set state($vlnv,$kind) [lsearch -all -inline -not -regexp $found {[=>]}]
            }
            set state($vlnv,outputs) [groups {<spirit:name>(overflow\w*)<} $text]
        }
    }
    command get_ipdefs create_project {-quiet ""} 1 {
        dict for {ip entry} $::tool::catalog {
            foreach version [lookup $entry versions] {
                lappend names xilinx.com:ip:$ip:$version
            }
        }
        matching $names $words
    }
    command create_bd_design create_project {} 1 {set state(design) $words}
    command create_bd_cell create_bd_design {-type ip|module -vlnv {\S+} -reference {\w+}} 1 {
        lappend state(cells) $words
        if {$opt(-type) eq "module"} {
            set state($words,ip) [module_pins $opt(-reference)]
        } elseif {$opt(-vlnv) in $state(packaged)} {
            set state($words,ip) {inputs {ap_clk ap_rst_n}}
            foreach kind {masters slaves outputs} {
                dict set state($words,ip) $kind $state($opt(-vlnv),$kind)
            }
        } else {
            check {[llength [get_ipdefs $opt(-vlnv)]]} "the catalog has no $opt(-vlnv)"
            set state($words,name) [lindex [split $opt(-vlnv) :] 2]
            set state($words,ip) [dict get $::tool::catalog $state($words,name)]
        }
        set state($words,settings) [lookup $state($words,ip) defaults]
    }
    command get_bd_cells create_bd_design {} 1 {matching $state(cells) $words}
    command get_bd_pins create_bd_design {} 1 {matching [pins inputs outputs] $words}
    command get_bd_intf_pins create_bd_design {} 1 {matching [pins masters slaves] $words}
    command apply_bd_automation create_bd_cell {-rule {\S+} -config .+} 1 {
        check {$opt(-rule) eq "xilinx.com:bd_rule:$state($words,name)"} "$opt(-rule) is not for $words"
        check {![dict get $opt(-config) apply_board_preset] || [info exists state(board_part)]} "there is no preset"
        # A preset overwrites what was set before it.
        set state($words,settings) [lookup $state($words,ip) defaults]
    }
    command connect_bd_intf_net create_bd_cell {} 2 {connect {*}$words masters slaves}
    command connect_bd_net create_bd_cell {} 2 {connect {*}$words outputs inputs}
    command assign_bd_address connect_bd_intf_net {} 0 {}
    command validate_bd_design assign_bd_address {} 0 {
        foreach pin [pins masters slaves inputs] {
            check {$pin in $state(connected)} "$pin is not connected"
        }
        foreach {side stream} {mm2s c_m_axis_mm2s_tdata_width s2mm c_s_axis_s2mm_tdata_width} {
            set memory [dict get $state(dma,settings) c_m_axi_${side}_data_width]
            check {[dict get $state(dma,settings) $stream] <= $memory} "the stream is wider than the memory side"
            check {[dict get $state(dma,settings) c_${side}_burst_size] * $memory / 8 <= 4096} "the burst is too long"
        }
    }
    command save_bd_design validate_bd_design {} 0 {}
    command get_files create_bd_design {} 1 {matching $state(design).bd $words}
    command generate_target save_bd_design {} 2 {
        save $state(root).gen/sources_1/bd/$state(design)/hw_handoff/$state(design).hwh $state(cells)
    }
    command make_wrapper save_bd_design {-files {\S+\.bd} -top ""} 0 {
        save [set wrapper $state(root).gen/sources_1/bd/$state(design)/hdl/$state(design)_wrapper.v] ""
        return $wrapper
    }
    command add_files create_project {-norecurse ""} 1 {
        check {[file exists [lindex $words 0 0]]} "there is no $words"
        set state(added) [lindex $words 0 0]
    }
    command get_runs create_project {} 1 {matching {synth_1 impl_1} $words}
    command launch_runs add_files {-to_step write_bitstream -jobs {\d+}} 1 {
        check {[file tail $state(added)] eq "$state(top).v"} "there is no module $state(top)"
        save $state(root).runs/impl_1/runme.log "INFO: placing\nERROR: \[Place 30-640\] told to stop here"
    }
    command wait_on_run launch_runs {} 1 {
        save $state(root).runs/impl_1/$state(top).bit "a bitstream"
        set state(progress) 100%
    }
    command get_property create_project {} 2 {
        switch -regexp -- $words {
            {^PROGRESS impl_1$} {return $state(progress)}
            {^STATUS impl_1$} {return "place_design ERROR"}
            {^CONFIG.FREQ_HZ ps/(FCLK_CLK0|pl_clk0)$} {
                return [expr {[info exists ::env(STAND_IN_CLOCK_HZ)] ? $::env(STAND_IN_CLOCK_HZ) : 100000000}]
            }
            default {fail "no property $words"}
        }
    }
    command open_run wait_on_run {} 1 {set state(netlist) routed}
    command synth_design add_files {-top {\w+} -part {xc\S+} -mode out_of_context} 0 {
        check {[llength [glob -nocomplain -directory $state(added) $opt(-top).v $opt(-top).sv]]} "there is no module $opt(-top)"
        set state(netlist) synthesized
    }
    command get_ports synth_design {-quiet ""} 1 {matching ap_clk $words}
    command create_clock synth_design {-period {[\d.]+} -name {\w+}} 1 {}
    command opt_design synth_design {} 0 {}
    command report_utilization {} {-file {\S+}} 0 {
        set luts [dict get {synthesized 350 routed 2660} $state(netlist)]
        save $opt(-file) "| Site Type | Used | Available |\n| Slice LUTs | $luts | 53200 |
            | Slice Registers | 280 | 106400 |\n| Block RAM Tile | 1.5 | 140 |\n| DSPs | 2 | 220 |"
    }
    command report_timing_summary {} {-file {\S+}} 0 {
        check {[info exists state(netlist)]} "no design is open"
        save $opt(-file) "  WNS(ns)  TNS(ns)  TNS Failing Endpoints  WHS(ns)  THS(ns)  WPWS(ns)  TPWS(ns)
            -------\n  $::env(STAND_IN_SLACK)  0.000  0  0.020  0.000  1.250  0.000"
    }
}

if {![regexp {^vivado -mode batch(?: -nojournal| -nolog)* -source (\S+)(?: -tclargs (.*))?$} $argv -> script rest]} {
    puts "ERROR: unknown arguments: $argv"
    exit 1
}
tool::run $script $rest
