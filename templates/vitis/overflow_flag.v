// Holds the one word that the network sends on m_overflow, until a reset.
// The word cannot wait on the stream itself: Vitis HLS stalls a process whose AXI4-Stream output is not accepted.
module overflow_flag (
    (* X_INTERFACE_INFO = "xilinx.com:signal:clock:1.0 ap_clk CLK" *)
    (* X_INTERFACE_PARAMETER = "ASSOCIATED_BUSIF s_overflow, ASSOCIATED_RESET ap_rst_n" *)
    input wire ap_clk,
    (* X_INTERFACE_INFO = "xilinx.com:signal:reset:1.0 ap_rst_n RST" *)
    (* X_INTERFACE_PARAMETER = "POLARITY ACTIVE_LOW" *)
    input wire ap_rst_n,
    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 s_overflow TDATA" *)
    input wire [15:0] s_overflow_tdata,
    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 s_overflow TVALID" *)
    input wire s_overflow_tvalid,
    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 s_overflow TREADY" *)
    output wire s_overflow_tready,
    output reg overflow,
    output reg [15:0] overflow_check
);
  assign s_overflow_tready = 1'b1;

  always @(posedge ap_clk)
    if (!ap_rst_n) begin
      overflow       <= 1'b0;
      overflow_check <= 16'd0;
    end else if (s_overflow_tvalid && !overflow) begin
      overflow       <= 1'b1;
      overflow_check <= s_overflow_tdata;
    end
endmodule
