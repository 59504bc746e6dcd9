// The top of myproject. A frame is the model's ports one after another, each padded to whole beats, as
// ports.json says.
// A frame's last beat out has TLAST if a beat of its input had. The reset is synchronous.
module myproject_axi (
    input  logic ap_clk,
    input  logic ap_rst_n,
    input  logic [127:0] s_axis_TDATA,
    /* verilator lint_off UNUSEDSIGNAL */  // frames are whole beats
    input  logic [15:0] s_axis_TKEEP,
    /* verilator lint_on UNUSEDSIGNAL */
    input  logic s_axis_TLAST,
    input  logic s_axis_TVALID,
    output logic s_axis_TREADY,
    output logic [127:0] m_axis_TDATA,
    output logic [15:0] m_axis_TKEEP,
    output logic m_axis_TLAST,
    output logic m_axis_TVALID,
    input  logic m_axis_TREADY
);
  wire clk = ap_clk;
  wire rst = !ap_rst_n;

  logic arrives, takes;
  assign {arrives, s_axis_TREADY} = {s_axis_TVALID, takes};

  logic [127:0] axi_in_0_wdata, axi_in_0_rdata;
  logic axi_in_0_wvalid, axi_in_0_wready, axi_in_0_rvalid, axi_in_0_rready;
  nnet_fifo #(
      .BITS(128), .DEPTH(1), .BLOCK(0),
      .ULTRA(0), .SHIFT(0)
  ) axi_in_0_fifo (
      .clk, .rst,
      .in_data(axi_in_0_wdata), .in_valid(axi_in_0_wvalid), .in_ready(axi_in_0_wready),
      .out_data(axi_in_0_rdata), .out_valid(axi_in_0_rvalid), .out_ready(axi_in_0_rready)
  );

  logic [0:0] axi_in_1_wdata, axi_in_1_rdata;
  logic axi_in_1_wvalid, axi_in_1_wready, axi_in_1_rvalid, axi_in_1_rready;
  nnet_fifo #(
      .BITS(1), .DEPTH(1), .BLOCK(0),
      .ULTRA(0), .SHIFT(1)
  ) axi_in_1_fifo (
      .clk, .rst,
      .in_data(axi_in_1_wdata), .in_valid(axi_in_1_wvalid), .in_ready(axi_in_1_wready),
      .out_data(axi_in_1_rdata), .out_valid(axi_in_1_rvalid), .out_ready(axi_in_1_rready)
  );

  logic [127:0] DequantizeLinear_11_out0_wdata, DequantizeLinear_11_out0_rdata;
  logic DequantizeLinear_11_out0_wvalid, DequantizeLinear_11_out0_wready, DequantizeLinear_11_out0_rvalid, DequantizeLinear_11_out0_rready;
  nnet_fifo #(
      .BITS(128), .DEPTH(2), .BLOCK(0),
      .ULTRA(0), .SHIFT(0)
  ) DequantizeLinear_11_out0_fifo (
      .clk, .rst,
      .in_data(DequantizeLinear_11_out0_wdata), .in_valid(DequantizeLinear_11_out0_wvalid), .in_ready(DequantizeLinear_11_out0_wready),
      .out_data(DequantizeLinear_11_out0_rdata), .out_valid(DequantizeLinear_11_out0_rvalid), .out_ready(DequantizeLinear_11_out0_rready)
  );

  logic [128:0] beat;
  logic beat_offered, beat_taken;
  nnet_fifo #(.BITS(129), .DEPTH(2)) leaving (
      .clk, .rst,
      .in_data(beat), .in_valid(beat_offered), .in_ready(beat_taken),
      .out_data({m_axis_TLAST, m_axis_TDATA}), .out_valid(m_axis_TVALID), .out_ready(m_axis_TREADY)
  );
  assign m_axis_TKEEP = '1;

  myproject_layer_axi_in axi_in_stage (
      .clk, .rst,
      .in0({s_axis_TLAST, s_axis_TDATA}), .in_valid(arrives), .in_ready(takes),
      .out0(axi_in_0_wdata),
      .out1(axi_in_1_wdata),
      .out_valid({axi_in_1_wvalid, axi_in_0_wvalid}), .out_ready({axi_in_1_wready, axi_in_0_wready})
  );

  myproject_layer_axi_out axi_out_stage (
      .clk, .rst,
      .in0(DequantizeLinear_11_out0_rdata),
      .in1(axi_in_1_rdata),
      .in_valid({axi_in_1_rvalid, DequantizeLinear_11_out0_rvalid}), .in_ready({axi_in_1_rready, DequantizeLinear_11_out0_rready}),
      .out0(beat), .out_valid(beat_offered), .out_ready(beat_taken)
  );

  myproject_core core (
      .axi_in_0_rdata, .axi_in_0_rvalid, .axi_in_0_rready,
      .DequantizeLinear_11_out0_wdata, .DequantizeLinear_11_out0_wvalid, .DequantizeLinear_11_out0_wready,
      .clk, .rst
  );
endmodule
