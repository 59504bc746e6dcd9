// A function of a few bits, as logic. CONTENTS holds bit 0 of every entry, then bit 1, and so on.
module nnet_table #(
    parameter int ADDRESS_BITS = 1,
    parameter int BITS = 1,
    parameter logic [(BITS<<ADDRESS_BITS)-1:0] CONTENTS = '0
) (
    input  logic [ADDRESS_BITS-1:0] address,
    output logic [        BITS-1:0] y
);
  localparam int ENTRIES = 1 << ADDRESS_BITS;
  for (genvar i = 0; i < BITS; i++) begin : each_bit
    localparam logic [ENTRIES-1:0] PLANE = CONTENTS[i*ENTRIES+:ENTRIES];
    assign y[i] = PLANE[address];
  end
endmodule
