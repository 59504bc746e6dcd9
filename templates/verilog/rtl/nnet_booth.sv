// A factor times a Booth digit from -2 to 2, in ones' complement. Each bit of y has its own copy of the digit's three.
module nnet_booth #(
    parameter int BITS = 8
) (
    input  logic [BITS-1:0] once,
    input  logic [BITS-1:0] twice,
    input  logic [BITS-1:0] high,
    input  logic [BITS-1:0] middle,
    input  logic [BITS-1:0] low,
    output logic [BITS-1:0] y
);
  assign y = (once & (middle ^ low) | twice & (high ^ middle) & (high ^ low)) ^ high;
endmodule
