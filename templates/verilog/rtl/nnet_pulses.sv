// As nnet_delay, for valid bits: a reset clears those that are under way.
module nnet_pulses #(
    parameter int BITS   = 1,
    parameter int CYCLES = 1
) (
    /* verilator lint_off UNUSEDSIGNAL */  // with no cycles
    input  logic            clk,
    input  logic            rst,
    input  logic            en,
    /* verilator lint_on UNUSEDSIGNAL */
    input  logic [BITS-1:0] x,
    output logic [BITS-1:0] y
);
  if (CYCLES == 0) begin : direct
    assign y = x;
  end else begin : chain
    logic [CYCLES*BITS-1:0] under_way;
    wire [(CYCLES+1)*BITS-1:0] all = {under_way, x};
    assign y = all[CYCLES*BITS+:BITS];
    always_ff @(posedge clk)
      if (rst) under_way <= '0;
      else if (en) under_way <= all[CYCLES*BITS-1:0];
  end
endmodule
