# Puts the IP behind a DMA, builds the bitstream, and gathers what the board needs in deploy/:
#     vivado -mode batch -source build_board.tcl -tclargs IP_FOLDER
# IP_FOLDER holds the IP's component.xml, and is relative to this folder.
cd [file dirname [file normalize [info script]]]
source project.tcl
source build_steps.tcl

set ip_folder [lindex $argv 0]
if {![file exists [file join $ip_folder component.xml]]} {
    puts "ERROR: there is no IP in '$ip_folder'. Export it first, and name its folder after -tclargs."
    exit 1
}

# Versions of AMD's IP and of board files differ between installations.
proc newest {names} {
    return [lindex [lsort -dictionary $names] end]
}

proc add_cell {name ip} {
    set vlnv [newest [get_ipdefs -quiet xilinx.com:ip:${ip}:*]]
    if {$vlnv eq ""} {
        error "Vivado has no $ip for this part. Install its support for the device family."
    }
    create_bd_cell -type ip -vlnv $vlnv $name
}

proc configure {cell settings} {
    foreach {name value} $settings {
        lappend properties CONFIG.$name $value
    }
    set_property -dict $properties [get_bd_cells $cell]
}

proc connect_buses {pairs} {
    foreach {master slave} $pairs {
        connect_bd_intf_net [get_bd_intf_pins $master] [get_bd_intf_pins $slave]
    }
}

proc connect_pins {source sinks} {
    foreach sink $sinks {
        connect_bd_net [get_bd_pins $source] [get_bd_pins $sink]
    }
}

set outputs [list board $result(bitstream) $result(handoff) $result(clock)]
set driver_files {driver.py ports.json hls4ml_q_host/__init__.py hls4ml_q_host/checks.py hls4ml_q_host/driving.py hls4ml_q_host/image.py hls4ml_q_host/port.py hls4ml_q_host/serial_board.py hls4ml_q_host/serial_link.py hls4ml_q_host/stages.py}
set inputs [list $ip_folder driver]
foreach name $driver_files {
    lappend outputs deploy/$name
}
build $inputs $outputs {
    build_step "block design" {} {
        # A failure must not leave an earlier design's bitstream to be taken for this one's.
        file delete -force board $result(bitstream) $result(handoff)
        create_project system board -part $part
        set board_part [newest [get_board_parts -quiet xilinx.com:kv260_som:part0:*]]
        if {$board_part eq ""} {
            puts "WARNING: Vivado has no files for this board. The processor keeps the settings that PYNQ boots with."
        } else {
            set_property board_part $board_part [current_project]
        }
        set_property ip_repo_paths [list [file normalize $ip_folder]] \
            [current_project]
        update_ip_catalog
        create_bd_design system

        add_cell ps zynq_ultra_ps_e
        set preset [list apply_board_preset [expr {$board_part ne ""}]]
        apply_bd_automation -rule xilinx.com:bd_rule:zynq_ultra_ps_e -config $preset [get_bd_cells ps]
        configure ps {
            PSU__USE__M_AXI_GP0 1
            PSU__USE__M_AXI_GP1 0
            PSU__USE__M_AXI_GP2 0
            PSU__USE__S_AXI_GP2 1
            PSU__OVERRIDE__BASIC_CLOCK 0
            PSU__CRL_APB__PL0_REF_CTRL__SRCSEL IOPLL
        }
        configure ps [list PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ [format %.3f [expr {1000.0 / $clock_period}]]]

        add_cell dma axi_dma
        configure dma {
            c_include_sg 0
            c_sg_include_stscntrl_strm 0
            c_sg_length_width 26
            c_addr_width 64
            c_m_axi_mm2s_data_width 128
            c_m_axi_s2mm_data_width 128
            c_m_axis_mm2s_tdata_width 128
            c_s_axis_s2mm_tdata_width 128
            c_mm2s_burst_size 64
            c_s2mm_burst_size 64
        }
        create_bd_cell -type ip -vlnv hls4ml_q:ip:${top}:$ip_version network
        add_cell resets proc_sys_reset
        add_cell control smartconnect
        configure control {NUM_SI 1 NUM_MI 1}
        add_cell memory smartconnect
        configure memory {NUM_SI 2 NUM_MI 1}

        connect_buses {
            ps/M_AXI_HPM0_FPD control/S00_AXI
            dma/M_AXI_MM2S memory/S00_AXI
            dma/M_AXI_S2MM memory/S01_AXI
            memory/M00_AXI ps/S_AXI_HP0_FPD
            dma/M_AXIS_MM2S network/s_axis
            network/m_axis dma/S_AXIS_S2MM
        }
        connect_pins ps/pl_clk0 {
            ps/maxihpm0_fpd_aclk ps/saxihp0_fpd_aclk
            dma/s_axi_lite_aclk dma/m_axi_mm2s_aclk dma/m_axi_s2mm_aclk
            resets/slowest_sync_clk control/aclk memory/aclk network/ap_clk
        }
        connect_pins ps/pl_resetn0 {resets/ext_reset_in}
        connect_pins resets/peripheral_aresetn {dma/axi_resetn control/aresetn memory/aresetn network/ap_rst_n}

        connect_buses {
            control/M00_AXI dma/S_AXI_LITE
        }
        assign_bd_address
        validate_bd_design
        save_bd_design
        # The processor divides a PLL, so the clock that timing is closed for can differ from the one asked for.
        set clock_hz [get_property CONFIG.FREQ_HZ [get_bd_pins ps/pl_clk0]]

        generate_target all [get_files system.bd]
        add_files -norecurse [list [make_wrapper -files [get_files system.bd] -top]]
        set_property top system_wrapper [current_fileset]
    }
    build_step "implementation" {board_utilization board_timing} {
        launch_runs impl_1 -to_step write_bitstream -jobs 4
        # Newer releases raise an error here for a failed run, but without its cause.
        catch {wait_on_run impl_1}
        if {[get_property PROGRESS [get_runs impl_1]] ne "100%"} {
            # Each run has a log of its own, and not all of its errors reach this one.
            foreach log [lsort [glob -nocomplain board/system.runs/*/runme.log]] {
                puts [join [regexp -all -inline -line {^ERROR.*} [read_file $log]] \n]
            }
            error "[get_property STATUS [get_runs impl_1]] The runs' logs are in board/system.runs"
        }
        open_run impl_1
        report_utilization -file $result(board_utilization)
        report_timing_summary -file $result(board_timing)
    }
    build_step "deployment" {bitstream handoff clock} {
        file mkdir deploy
        mirror $driver_files driver deploy
        write_file $result(clock) $clock_hz
        file copy [lindex [glob board/system.{gen,srcs}/sources_1/bd/system/hw_handoff/system.hwh] 0] $result(handoff)
        file copy board/system.runs/impl_1/system_wrapper.bit $result(bitstream)
    }
}
