// y is the x of CYCLES enabled cycles ago.
module nnet_delay #(
    parameter int BITS   = 1,
    parameter int CYCLES = 1,
    parameter bit FEEDS_LOGIC = 0  // a shift register's output is slow, so the last register stays a plain one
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
  end else if (FEEDS_LOGIC && CYCLES > 2) begin : chain_and_register
    logic [(CYCLES-2)*BITS-1:0] earlier;
    logic [BITS-1:0] shifted;
    always_ff @(posedge clk) if (en) {shifted, earlier} <= {earlier, x};
    (* keep *) always_ff @(posedge clk) if (en) y <= shifted;
  end else begin : chain
    logic [(CYCLES-1)*BITS-1:0] earlier;
    always_ff @(posedge clk) if (en) {y, earlier} <= {earlier, x};
  end
endmodule
