// Counts steps from 0 to COUNT - 1, over and over. `last` comes from a register, so that counters can be chained.
module nnet_counter #(
    parameter int COUNT = 2,
    parameter int BITS  = COUNT > 1 ? $clog2(COUNT) : 1
) (
    input  logic            clk,
    input  logic            rst,
    input  logic            step,
    output logic [BITS-1:0] value,
    output logic            last
);
  localparam bit WRAPS_BY_ITSELF = COUNT == 2 ** BITS;

  logic [BITS-1:0] count;
  logic at_end;
  always_ff @(posedge clk) begin
    if (rst || (step && last && !WRAPS_BY_ITSELF)) count <= '0;
    else if (step) count <= count + 1'b1;
    if (rst) at_end <= 1'b0;
    else if (step) at_end <= count == BITS'(COUNT - 2);
  end

  assign value = COUNT == 1 ? '0 : count;
  assign last  = COUNT == 1 ? 1'b1 : COUNT == 2 ? count[0] : at_end;
endmodule
