# tclsh vitis.tcl LAUNCHER ARGUMENTS. The test bench really runs, and vitis_reports.py derives the reports.
#   STAND_IN_BENCH  where each design's compiled test bench is kept between runs
#   STAND_IN_PYTHON the interpreter for vitis_reports.py
source [file join [file dirname [info script]] commands.tcl]

namespace eval tool {
    variable reports [file normalize [file join [file dirname [info script]] vitis_reports.py]]
    # The script may go on in a copy that has only the sources.
    variable project_folder [file dirname [file normalize [lindex $::argv end]]]

    command open_project {} {-reset ""} 1 {
        set state(project) [file normalize [lindex $words 0]]
        check_path $state(project)
        if {[info exists opt(-reset)]} {
            file delete -force $state(project)
        }
    }
    command set_top open_project {} 1 {set state(top) $words}
    command add_files open_project {-tb "" -cflags {-std=c\+\+14( -I\S+)*}} 1 {
        check {[file exists $words]} "there is no file $words"
        lappend state([expr {[info exists opt(-tb)] ? "bench" : "design"}]) $words
        set state(flags) $opt(-cflags)
    }
    command open_solution open_project {-reset "" -flow_target vivado|vitis} 1 {
        set state(solution) $state(project)/$words
        if {[info exists opt(-reset)]} {
            file delete -force $state(solution)
        }
        file mkdir $state(solution)
    }
    command set_part open_solution {} 1 {check {[string match xc* $words]} "there is no part $words"}
    command create_clock open_solution {-period {[\d.]+} -name {\w+}} 0 {set state(period) $opt(-period)}
    command set_clock_uncertainty create_clock {} 1 {check {[regexp {^[\d.]+(%|ns)?$} $words]} "bad uncertainty"}
    command config_compile open_solution {-name_max_length {\d+} -pipeline_loops {\d+}} 0 {}

    proc compiled {} {
        variable state
        return $::env(STAND_IN_BENCH)[zlib crc32 [exec cat {*}$state(design) {*}[lsort [glob firmware/*.h]]]]
    }
    proc run_bench {folder arguments} {
        variable state
        set bench [compiled]
        if {![file exists $bench]} {
            exec g++ {*}$state(flags) -Ifirmware/nnet_utils/cpu {*}$state(design) {*}$state(bench) -o $bench 2>@1
        }
        set home [pwd]
        file mkdir $state(solution)/$folder
        cd $state(solution)/$folder
        set failed [catch {exec $bench {*}[split $arguments] 2>@1} output]
        cd $home
        puts $output
        return [expr {!$failed}]
    }
    proc check_synthesized {} {
        variable state
        check {[file exists $state(solution)/syn/verilog/$state(top).v]} "the design is not synthesized"
    }
    proc report {args} {
        variable reports
        variable project_folder
        exec $::env(STAND_IN_PYTHON) -B $reports $project_folder {*}$args 2>@stderr
    }

    command csim_design {set_top add_files open_solution} {-O "" -clean "" -argv .+} 0 {
        check {[run_bench csim/build $opt(-argv)]} "'csim_design' failed: nonzero return value"
    }
    command csynth_design {set_top add_files set_part create_clock} {} 0 {
        set defined [lsearch -all -inline $state(design) */$state(top).cpp]
        check {[llength $defined] == 1} "the top function $state(top) is in no source file"
        puts "INFO: \[HLS 200-111\] Finished Scheduling: CPU user time: 1 seconds."
        save $state(solution)/syn/verilog/$state(top).v "module $state(top)(input ap_clk); endmodule"
        save $state(solution)/syn/report/$state(top)_csynth.rpt "the text form of the report"
        report csynth $state(solution)/syn/report $state(period)
    }
    command cosim_design open_solution {-O "" -rtl verilog|vhdl -trace_level none|all|port -argv .+} 0 {
        check_synthesized
        # Like the tool, it can return after a failure that only its report shows.
        set row [report cosim [compiled]_hardware [lindex [split $opt(-argv)] 1]]
        save $state(solution)/sim/report/$state(top)_cosim.rpt $row
    }
    command export_design open_solution {
        -format ip_catalog -rtl verilog|vhdl -vendor {\w+} -library {\w+} -ipname {\w+} -version {\d+\.\d+(\.\d+)?}
        -output {\S+\.zip}
    } 0 {
        check_synthesized
        foreach key {vendor library name version} option {-vendor -library -ipname -version} {
            append description <spirit:$key>$opt($option)</spirit:$key>
        }
        foreach {- port} [regexp -all -inline {mode=axis port=(\w+)} [load firmware/$state(top).cpp]] {
            append description <spirit:busInterface><spirit:name>$port</spirit:name></spirit:busInterface>
        }
        save $state(solution)/impl/ip/component.xml $description
        save $opt(-output) "an archive"
    }
}

set form [lrange $argv 0 end-1]
if {$form ni {{vitis_hls -f} {vitis-run --mode hls --tcl}}} {
    puts "ERROR: unknown arguments: $argv"
    exit 1
}
tool::run [lindex $argv end] {}
