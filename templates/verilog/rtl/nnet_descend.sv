// One level of a decision tree. A pointer is twice an address, plus one if that is a leaf's, which passes unchanged.
//
// The node that `at` points to comes READING enabled cycles after it, with the features x, and `next` after two more.
// From its lowest bit, a node has two pointers, its threshold above the lowest code, whether the code 0 is a missing
// value that takes the second pointer, and its feature.
module nnet_descend #(
    parameter int FEATURES       = 2,
    parameter int X_BITS         = 4,
    parameter bit SIGNED         = 0,
    parameter int AT_BITS        = 4,
    parameter int READING        = 1,
    parameter int POINTER_BITS   = 4,
    parameter int THRESHOLD_BITS = 4,
    parameter int MISSING_BITS   = 0,
    parameter int FEATURE_BITS   = 1,
    parameter int TEST_BITS      = 2 * POINTER_BITS + THRESHOLD_BITS + MISSING_BITS
) (
    input  logic                              clk,
    input  logic                              en,
    input  logic [               AT_BITS-1:0] at,
    input  logic [FEATURE_BITS+TEST_BITS-1:0] node,
    input  logic [       FEATURES*X_BITS-1:0] x,
    output logic [               AT_BITS-1:0] next
);
  // One multiplexer for each bit, so that the feature's number is not multiplied by the width.
  localparam int CHOICES = 1 << FEATURE_BITS;
  logic [X_BITS-1:0] selected, feature;
  for (genvar place = 0; place < X_BITS; place++) begin : each_bit
    logic [CHOICES-1:0] choices;
    for (genvar i = 0; i < CHOICES; i++) begin : each_choice
      assign choices[i] = x[(i<FEATURES ? i : i-CHOICES/2)*X_BITS+place];
    end
    assign selected[place] = choices[node[TEST_BITS+:FEATURE_BITS]];
  end
  wire unused_features = |x;

  logic [TEST_BITS-1:0] test;
  logic [  AT_BITS-1:0] earlier;
  nnet_delay #(.BITS(AT_BITS), .CYCLES(READING + 1)) waiting (.clk, .en, .x(at), .y(earlier));
  always_ff @(posedge clk) if (en) {feature, test} <= {selected, node[TEST_BITS-1:0]};

  wire [X_BITS-1:0] distance = feature ^ (X_BITS'(SIGNED) << (X_BITS - 1));
  wire reaches = {1'b0, distance} >= (X_BITS + 1)'(test[2*POINTER_BITS+:THRESHOLD_BITS]);
  wire high = reaches || (MISSING_BITS > 0 && test[TEST_BITS-1] && feature == '0);
  wire [POINTER_BITS-1:0] child = high ? test[POINTER_BITS+:POINTER_BITS] : test[0+:POINTER_BITS];
  always_ff @(posedge clk) if (en) next <= earlier[0] ? earlier : AT_BITS'(child);
endmodule
