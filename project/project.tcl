# This project's settings, and where each result goes. The other scripts read them.
set project_name myproject
set top myproject_axi
set sources {firmware/myproject.cpp firmware/myproject_axi.cpp}
set solution solution1
set part xck26-sfvc784-2LV-c
set clock_period 4
set clock_uncertainty 27%
set ip_version 1.0
array set result {
    csim_results tb_data/csim_results.log
    synthesis myproject_prj/solution1/syn/report/myproject_axi_csynth.xml
    synthesis_text myproject_prj/solution1/syn/report/myproject_axi_csynth.rpt
    hierarchy myproject_prj/solution1/syn/report/csynth.xml
    hierarchy_text myproject_prj/solution1/syn/report/csynth.rpt
    design_size myproject_prj/solution1/syn/report/csynth_design_size.rpt
    verilog myproject_prj/solution1/syn/verilog
    cosim myproject_prj/solution1/sim/report/myproject_axi_cosim.rpt
    cosim_results tb_data/rtl_cosim_results.log
    validation tb_data/validation.log
    ip myproject_prj/solution1/impl/ip
    ip_description myproject_prj/solution1/impl/ip/component.xml
    ip_archive myproject_axi_ip.zip
    vsynth vivado_synth.rpt
    vsynth_timing vivado_synth_timing.rpt
    board_utilization board/utilization.rpt
    board_timing board/timing.rpt
    bitstream deploy/myproject.bit
    handoff deploy/myproject.hwh
    clock deploy/clock_hz.txt
}
set result(verilog) rtl
