// Counts the turns of a loop whose length is a signal. `start` is the length less 2, so the sign marks the last turn.
module nnet_countdown #(
    parameter int BITS = 2
) (
    input  logic            clk,
    input  logic            load,
    input  logic            step,
    input  logic [BITS-1:0] start,
    output logic            last
);
  logic [BITS-1:0] left;
  assign last = left[BITS-1];
  always_ff @(posedge clk) if (load || step) left <= load || last ? start : left - 1'b1;
endmodule
