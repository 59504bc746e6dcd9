// Counts the TURNS cycles from one with `start`, and then rests at 0.
module nnet_turn #(
    parameter int TURNS = 2
) (
    input  logic                     clk,
    input  logic                     rst,
    input  logic                     en,
    input  logic                     start,
    output logic [$clog2(TURNS)-1:0] turn
);
  localparam int BITS = $clog2(TURNS);
  always_ff @(posedge clk)
    if (rst || (en && turn == BITS'(TURNS - 1))) turn <= '0;
    else if (en && (start || turn != '0)) turn <= turn + 1'b1;
endmodule
