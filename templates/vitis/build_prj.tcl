# Runs the steps that build_opt.tcl selects by lines such as `set opt(export) 1`, or without that file C simulation
# and C synthesis. Either launcher does:
#     vitis-run --mode hls --tcl build_prj.tcl
#     vitis_hls -f build_prj.tcl
cd [file dirname [file normalize [info script]]]
source project.tcl
source build_steps.tcl
array set opt {reset 0 csim 0 synth 0 cosim 0 validation 0 export 0 waveform 0}
if {[file exists build_opt.tcl]} {
    source build_opt.tcl
} else {
    array set opt {csim 1 synth 1}
}

proc reset_if {condition} {
    return [expr {$condition ? "-reset" : ""}]
}

proc bench_arguments {key} {
    global result
    return "[pwd] [file join [pwd] $result($key)]"
}

# Without a handshake, the design around the IP counts on its cycles. To Vitis the pragmas for them are only requests.
proc check_promised_cycles {} {
    global promised result
    if {![array exists promised]} {
        return
    }
    set report [read_file $result(synthesis)]
    foreach {kind tag} {
        latency Best-caseLatency latency Worst-caseLatency interval Interval-min interval Interval-max
    } {
        if {![regexp "<$tag>(\[^<\]*)<" $report -> cycles]} {
            error "$result(synthesis) has no $tag"
        }
        if {$cycles ne $promised($kind)} {
            error "the synthesized $kind is $cycles cycles, but ports.json and the VHDL package state\
                $promised($kind). Convert with a longer ClockPeriod, or with the Verilog backend, whose cycles are fixed."
        }
    }
}

proc require_synthesis {} {
    require synthesis "Run C synthesis first."
    check_promised_cycles
}

set inputs [list firmware ${project_name}_test.cpp tb_data/input_codes.dat tb_data/expected_codes.dat]
set outputs [list ${project_name}_prj $result(csim_results) $result(cosim_results)]
lappend outputs $result(validation) $result(ip_archive)
build $inputs $outputs {
    build_step "setting up" {} {
        open_project {*}[reset_if $opt(reset)] ${project_name}_prj
        set_top $top
        foreach source $sources {
            add_files $source -cflags "-std=c++14 -Ifirmware"
        }
        add_files -tb ${project_name}_test.cpp -cflags "-std=c++14 -Ifirmware"
        # Synthesis starts afresh, so that nothing of an earlier design stays among its results.
        open_solution {*}[reset_if [expr {$opt(reset) || $opt(synth)}]] $solution -flow_target vivado
        set_part $part
        create_clock -period $clock_period -name default
        set_clock_uncertainty $clock_uncertainty
        config_compile -name_max_length 80
        # Only the loops that carry a pipeline pragma are to be pipelined.
        config_compile -pipeline_loops 0
    }
    if {$opt(csim)} {
        build_step "C simulation" {csim_results} {
            csim_design -O -argv [bench_arguments csim_results]
        }
    }
    if {$opt(synth)} {
        build_step "C synthesis" {synthesis} {
            csynth_design
            if {[file exists $result(synthesis)]} {
                check_promised_cycles
            }
        }
    }
    if {$opt(cosim)} {
        build_step "co-simulation" {cosim cosim_results} {
            require_synthesis
            set trace_level [expr {$opt(waveform) ? "all" : "none"}]
            cosim_design -O -rtl verilog -trace_level $trace_level -argv [bench_arguments cosim_results]
            if {![regexp {\|\s*Verilog\s*\|\s*Pass\s*\|} [read_file $result(cosim)]]} {
                error "$result(cosim) does not say Pass"
            }
        }
    }
    if {$opt(validation)} {
        build_step "validation" {validation} {
            require csim_results "Run C simulation first."
            require cosim_results "Run co-simulation first."
            if {[read_file $result(csim_results)] ne [read_file $result(cosim_results)]} {
                error "$result(csim_results) and $result(cosim_results) differ"
            }
            write_file $result(validation) "C simulation and co-simulation gave the same results."
        }
    }
    if {$opt(export)} {
        build_step "export" {ip_description ip_archive} {
            require_synthesis
            export_design -format ip_catalog -rtl verilog -vendor hls4ml_q -library ip -ipname $top \
                -version $ip_version -output [file join [pwd] $result(ip_archive)]
        }
    }
}
