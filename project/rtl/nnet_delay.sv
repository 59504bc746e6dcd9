// y is the x of CYCLES enabled cycles ago.
module nnet_delay #(
    parameter int BITS   = 1,
    parameter int CYCLES = 1
) (
    /* verilator lint_off UNUSEDSIGNAL */  // with no cycles
    input  logic            clk,
    input  logic            en,
    /* verilator lint_on UNUSEDSIGNAL */
    input  logic [BITS-1:0] x,
    output logic [BITS-1:0] y
);
  if (CYCLES == 0) begin : direct
    assign y = x;
  end else if (CYCLES == 1) begin : once
    always_ff @(posedge clk) if (en) y <= x;
  end else begin : chain
    logic [(CYCLES-1)*BITS-1:0] earlier;
    always_ff @(posedge clk) if (en) {y, earlier} <= {earlier, x};
  end
endmodule
