// The layers of myproject, joined by FIFOs. A word holds its first code in the low bits.
module myproject_core (
    input  logic clk,
    input  logic rst,
    input  logic [127:0] axi_in_0_rdata,  // 16 x int8
    input  logic axi_in_0_rvalid,
    output logic axi_in_0_rready,
    output logic [127:0] DequantizeLinear_11_out0_wdata,  // 16 x uint8
    output logic DequantizeLinear_11_out0_wvalid,
    input  logic DequantizeLinear_11_out0_wready
);
  logic [127:0] x_wdata, x_rdata;
  logic x_wvalid, x_wready, x_rvalid, x_rready;
  nnet_fifo #(
      .BITS(128), .DEPTH(1), .BLOCK(0),
      .ULTRA(0), .SHIFT(0)
  ) x_fifo (
      .clk, .rst,
      .in_data(x_wdata), .in_valid(x_wvalid), .in_ready(x_wready),
      .out_data(x_rdata), .out_valid(x_rvalid), .out_ready(x_rready)
  );
  myproject_layer_x x_stage (
      .clk, .rst,
      .in0(axi_in_0_rdata),
      .in_valid(axi_in_0_rvalid), .in_ready(axi_in_0_rready),
      .out0(x_wdata),
      .out_valid(x_wvalid), .out_ready(x_wready)
  );

  logic [63:0] x_convert_wdata, x_convert_rdata;
  logic x_convert_wvalid, x_convert_wready, x_convert_rvalid, x_convert_rready;
  nnet_fifo #(
      .BITS(64), .DEPTH(2), .BLOCK(0),
      .ULTRA(0), .SHIFT(0)
  ) x_convert_fifo (
      .clk, .rst,
      .in_data(x_convert_wdata), .in_valid(x_convert_wvalid), .in_ready(x_convert_wready),
      .out_data(x_convert_rdata), .out_valid(x_convert_rvalid), .out_ready(x_convert_rready)
  );
  myproject_layer_x_convert x_convert_stage (
      .clk, .rst,
      .in0(x_rdata),
      .in_valid(x_rvalid), .in_ready(x_rready),
      .out0(x_convert_wdata),
      .out_valid(x_convert_wvalid), .out_ready(x_convert_wready)
  );

  logic [575:0] Conv_3_window_wdata, Conv_3_window_rdata;
  logic Conv_3_window_wvalid, Conv_3_window_wready, Conv_3_window_rvalid, Conv_3_window_rready;
  nnet_fifo #(
      .BITS(576), .DEPTH(4), .BLOCK(0),
      .ULTRA(0), .SHIFT(0)
  ) Conv_3_window_fifo (
      .clk, .rst,
      .in_data(Conv_3_window_wdata), .in_valid(Conv_3_window_wvalid), .in_ready(Conv_3_window_wready),
      .out_data(Conv_3_window_rdata), .out_valid(Conv_3_window_rvalid), .out_ready(Conv_3_window_rready)
  );
  myproject_layer_Conv_3_window Conv_3_window_stage (
      .clk, .rst,
      .in0(x_convert_rdata),
      .in_valid(x_convert_rvalid), .in_ready(x_convert_rready),
      .out0(Conv_3_window_wdata),
      .out_valid(Conv_3_window_wvalid), .out_ready(Conv_3_window_wready)
  );

  logic [143:0] Conv_3_wdata, Conv_3_rdata;
  logic Conv_3_wvalid, Conv_3_wready, Conv_3_rvalid, Conv_3_rready;
  nnet_fifo #(
      .BITS(144), .DEPTH(6), .BLOCK(0),
      .ULTRA(0), .SHIFT(0)
  ) Conv_3_fifo (
      .clk, .rst,
      .in_data(Conv_3_wdata), .in_valid(Conv_3_wvalid), .in_ready(Conv_3_wready),
      .out_data(Conv_3_rdata), .out_valid(Conv_3_rvalid), .out_ready(Conv_3_rready)
  );
  myproject_layer_Conv_3 Conv_3_stage (
      .clk, .rst,
      .in0(Conv_3_window_rdata),
      .in_valid(Conv_3_window_rvalid), .in_ready(Conv_3_window_rready),
      .out0(Conv_3_wdata),
      .out_valid(Conv_3_wvalid), .out_ready(Conv_3_wready)
  );

  logic [63:0] QuantizeLinear_5_wdata, QuantizeLinear_5_rdata;
  logic QuantizeLinear_5_wvalid, QuantizeLinear_5_wready, QuantizeLinear_5_rvalid, QuantizeLinear_5_rready;
  nnet_fifo #(
      .BITS(64), .DEPTH(5), .BLOCK(0),
      .ULTRA(0), .SHIFT(0)
  ) QuantizeLinear_5_fifo (
      .clk, .rst,
      .in_data(QuantizeLinear_5_wdata), .in_valid(QuantizeLinear_5_wvalid), .in_ready(QuantizeLinear_5_wready),
      .out_data(QuantizeLinear_5_rdata), .out_valid(QuantizeLinear_5_rvalid), .out_ready(QuantizeLinear_5_rready)
  );
  myproject_layer_QuantizeLinear_5 QuantizeLinear_5_stage (
      .clk, .rst,
      .in0(Conv_3_rdata),
      .in_valid(Conv_3_rvalid), .in_ready(Conv_3_rready),
      .out0(QuantizeLinear_5_wdata),
      .out_valid(QuantizeLinear_5_wvalid), .out_ready(QuantizeLinear_5_wready)
  );

  logic [575:0] Conv_8_window_wdata, Conv_8_window_rdata;
  logic Conv_8_window_wvalid, Conv_8_window_wready, Conv_8_window_rvalid, Conv_8_window_rready;
  nnet_fifo #(
      .BITS(576), .DEPTH(4), .BLOCK(0),
      .ULTRA(0), .SHIFT(0)
  ) Conv_8_window_fifo (
      .clk, .rst,
      .in_data(Conv_8_window_wdata), .in_valid(Conv_8_window_wvalid), .in_ready(Conv_8_window_wready),
      .out_data(Conv_8_window_rdata), .out_valid(Conv_8_window_rvalid), .out_ready(Conv_8_window_rready)
  );
  myproject_layer_Conv_8_window Conv_8_window_stage (
      .clk, .rst,
      .in0(QuantizeLinear_5_rdata),
      .in_valid(QuantizeLinear_5_rvalid), .in_ready(QuantizeLinear_5_rready),
      .out0(Conv_8_window_wdata),
      .out_valid(Conv_8_window_wvalid), .out_ready(Conv_8_window_wready)
  );

  logic [143:0] Conv_8_wdata, Conv_8_rdata;
  logic Conv_8_wvalid, Conv_8_wready, Conv_8_rvalid, Conv_8_rready;
  nnet_fifo #(
      .BITS(144), .DEPTH(6), .BLOCK(0),
      .ULTRA(0), .SHIFT(0)
  ) Conv_8_fifo (
      .clk, .rst,
      .in_data(Conv_8_wdata), .in_valid(Conv_8_wvalid), .in_ready(Conv_8_wready),
      .out_data(Conv_8_rdata), .out_valid(Conv_8_rvalid), .out_ready(Conv_8_rready)
  );
  myproject_layer_Conv_8 Conv_8_stage (
      .clk, .rst,
      .in0(Conv_8_window_rdata),
      .in_valid(Conv_8_window_rvalid), .in_ready(Conv_8_window_rready),
      .out0(Conv_8_wdata),
      .out_valid(Conv_8_wvalid), .out_ready(Conv_8_wready)
  );

  logic [63:0] QuantizeLinear_10_wdata, QuantizeLinear_10_rdata;
  logic QuantizeLinear_10_wvalid, QuantizeLinear_10_wready, QuantizeLinear_10_rvalid, QuantizeLinear_10_rready;
  nnet_fifo #(
      .BITS(64), .DEPTH(5), .BLOCK(0),
      .ULTRA(0), .SHIFT(0)
  ) QuantizeLinear_10_fifo (
      .clk, .rst,
      .in_data(QuantizeLinear_10_wdata), .in_valid(QuantizeLinear_10_wvalid), .in_ready(QuantizeLinear_10_wready),
      .out_data(QuantizeLinear_10_rdata), .out_valid(QuantizeLinear_10_rvalid), .out_ready(QuantizeLinear_10_rready)
  );
  myproject_layer_QuantizeLinear_10 QuantizeLinear_10_stage (
      .clk, .rst,
      .in0(Conv_8_rdata),
      .in_valid(Conv_8_rvalid), .in_ready(Conv_8_rready),
      .out0(QuantizeLinear_10_wdata),
      .out_valid(QuantizeLinear_10_wvalid), .out_ready(QuantizeLinear_10_wready)
  );

  logic [127:0] QuantizeLinear_10_convert_wdata, QuantizeLinear_10_convert_rdata;
  logic QuantizeLinear_10_convert_wvalid, QuantizeLinear_10_convert_wready, QuantizeLinear_10_convert_rvalid, QuantizeLinear_10_convert_rready;
  nnet_fifo #(
      .BITS(128), .DEPTH(2), .BLOCK(0),
      .ULTRA(0), .SHIFT(0)
  ) QuantizeLinear_10_convert_fifo (
      .clk, .rst,
      .in_data(QuantizeLinear_10_convert_wdata), .in_valid(QuantizeLinear_10_convert_wvalid), .in_ready(QuantizeLinear_10_convert_wready),
      .out_data(QuantizeLinear_10_convert_rdata), .out_valid(QuantizeLinear_10_convert_rvalid), .out_ready(QuantizeLinear_10_convert_rready)
  );
  myproject_layer_QuantizeLinear_10_convert QuantizeLinear_10_convert_stage (
      .clk, .rst,
      .in0(QuantizeLinear_10_rdata),
      .in_valid(QuantizeLinear_10_rvalid), .in_ready(QuantizeLinear_10_rready),
      .out0(QuantizeLinear_10_convert_wdata),
      .out_valid(QuantizeLinear_10_convert_wvalid), .out_ready(QuantizeLinear_10_convert_wready)
  );

  myproject_layer_DequantizeLinear_11_out0 DequantizeLinear_11_out0_stage (
      .clk, .rst,
      .in0(QuantizeLinear_10_convert_rdata),
      .in_valid(QuantizeLinear_10_convert_rvalid), .in_ready(QuantizeLinear_10_convert_rready),
      .out0(DequantizeLinear_11_out0_wdata),
      .out_valid(DequantizeLinear_11_out0_wvalid), .out_ready(DequantizeLinear_11_out0_wready)
  );

endmodule
