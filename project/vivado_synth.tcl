# Logic synthesis of the Verilog that C synthesis made, out of context:
#     vivado -mode batch -source vivado_synth.tcl
cd [file dirname [file normalize [info script]]]
source project.tcl
source build_steps.tcl

build [list $result(verilog)] [list $result(vsynth) $result(vsynth_timing)] {
    build_step "logic synthesis" {vsynth vsynth_timing} {
        require verilog "Run C synthesis first."
        create_project -in_memory -part $part
        add_files $result(verilog)
        synth_design -top $top -part $part -mode out_of_context
        # A design without a register has no clock port.
        if {[llength [get_ports -quiet ap_clk]]} {
            create_clock -period $clock_period -name ap_clk [get_ports ap_clk]
        }
        opt_design
        report_utilization -file $result(vsynth)
        report_timing_summary -file $result(vsynth_timing)
    }
}
