// Sends BEFORE_RESET beats, resets the design for one cycle while they are under way, and then sends sent.mem from its
// start. It prints each beat that comes out after that, and stops at any unknown handshake.
module bench;
  parameter int BITS = 32, SENT = 1, BEFORE_RESET = 1, EXPECTED = 1, PATIENCE = 1;

  logic clk = 0, rst_n = 0, was_interrupted = 0, offered = 0, taken = 0;
  logic [BITS-1:0] beats[0:SENT-1];
  int sent = 0, received = 0, cycle = 0;
  wire in_ready, out_valid, out_last;
  wire [BITS-1:0] out_data;
  wire in_valid = offered && rst_n && sent < SENT;

  myproject_axi network (
      .ap_clk(clk), .ap_rst_n(rst_n),
      .s_axis_TDATA(in_valid ? beats[sent] : {BITS{1'bx}}), .s_axis_TKEEP({BITS / 8{1'b1}}),
      .s_axis_TLAST(in_valid ? 1'b0 : 1'bx), .s_axis_TVALID(in_valid), .s_axis_TREADY(in_ready),
      .m_axis_TDATA(out_data), .m_axis_TLAST(out_last), .m_axis_TVALID(out_valid), .m_axis_TREADY(taken)
  );

  initial $readmemh("sent.mem", beats);
  always #1 clk = !clk;
  always @(posedge clk) begin
    {rst_n, taken, cycle} <= {1'b1, $random % 4 != 0, cycle + 32'd1};
    if (!in_valid || in_ready) offered <= $random % 4 != 0;
    if (in_valid && in_ready) sent <= sent + 1;
    if (rst_n && ^{in_ready, out_valid} === 1'bx) $fatal(1, "a handshake is unknown in cycle %0d", cycle);
    if (!was_interrupted && sent == BEFORE_RESET) {rst_n, was_interrupted, sent} <= {2'b01, 32'd0};
    if (was_interrupted && rst_n && out_valid && taken) begin
      $display("beat %h %b", out_data, out_last);
      received <= received + 1;
    end
    if (received == EXPECTED || cycle == PATIENCE) $finish;
  end
endmodule
