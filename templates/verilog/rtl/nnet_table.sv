// A function of a few bits, as logic. Each address bit, from the lowest, keeps half of the entries, so CONTENTS holds
// them by their addresses read backwards. Yosys would build a whole barrel shifter for an index into a constant.
// It is mapped apart, or the logic before the address would be copied into every bit.
(* keep_hierarchy = "yes" *)
module nnet_table #(
    parameter int ADDRESS_BITS = 1,
    parameter int BITS = 1,
    parameter logic [(BITS<<ADDRESS_BITS)-1:0] CONTENTS = '0
) (
    input  logic [ADDRESS_BITS-1:0] address,
    output logic [        BITS-1:0] y
);
  for (genvar i = 0; i <= ADDRESS_BITS; i++) begin : level
    localparam int LEFT = BITS << (ADDRESS_BITS - i);
    logic [LEFT-1:0] entries;
    if (i == 0) begin : all
      assign entries = CONTENTS;
    end else begin : half
      assign entries = address[i-1] ? level[i-1].entries[2*LEFT-1:LEFT] : level[i-1].entries[LEFT-1:0];
    end
  end
  assign y = level[ADDRESS_BITS].entries;
endmodule
