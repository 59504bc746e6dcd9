// Word number `choice` of x.
module nnet_pick #(
    parameter int BITS        = 8,
    parameter int WORDS       = 2,
    parameter int CHOICE_BITS = $clog2(WORDS)
) (
    input  logic [ WORDS*BITS-1:0] x,
    input  logic [CHOICE_BITS-1:0] choice,
    output logic [       BITS-1:0] y
);
  logic [WORDS*BITS-1:0] left;
  always_comb begin
    left = x;
    for (int level = 0; level < CHOICE_BITS; level++)
      for (int i = 0; i + (1 << level) < WORDS; i += 2 << level)
        if (choice[level]) left[i*BITS+:BITS] = left[(i+(1<<level))*BITS+:BITS];
    y = left[BITS-1:0];
  end
endmodule
