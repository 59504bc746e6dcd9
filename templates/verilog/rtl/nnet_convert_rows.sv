// Regroups a stream from IN units a word to OUT, where each row starts a new word. A row has READS words on one side,
// of which the last holds IN_REST units, and likewise WRITES on the other. y belongs to the current iteration.
module nnet_convert_rows #(
    parameter int UNIT     = 8,  // bits
    parameter int IN       = 2,
    parameter int IN_REST  = 1,
    parameter int READS    = 3,
    parameter int OUT      = 3,
    parameter int OUT_REST = 2,
    parameter int WRITES   = 2,
    parameter bit PADS     = 1   // copies of its first units fill a row's last word
) (
    input  logic                clk,
    input  logic                rst,
    input  logic                step,
    output logic                reads,
    output logic                writes,
    input  logic [ IN*UNIT-1:0] x,
    output logic [OUT*UNIT-1:0] y
);
  localparam int KEPT = (IN > OUT ? IN : OUT) - 1;
  localparam int BITS = $clog2(KEPT + 1);

  // The latest units, of which the lowest `spent` have left already.
  logic [KEPT*UNIT-1:0] kept;
  logic [BITS-1:0] spent;
  wire [(IN+KEPT)*UNIT-1:0] recent = {x, kept};

  logic last_read, last_write;
  /* verilator lint_off PINCONNECTEMPTY */
  nnet_counter #(.COUNT(READS)) words_in (.clk, .rst, .step(step && reads), .value(), .last(last_read));
  nnet_counter #(.COUNT(WRITES)) words_out (.clk, .rst, .step(step && writes), .value(), .last(last_write));
  /* verilator lint_on PINCONNECTEMPTY */

  // Whether the units that are kept, with `more`, fill the next word. Each comparison is with a constant.
  function automatic logic suffice(input logic [BITS-1:0] gone, input logic is_last, input int more);
    suffice = 1'b0;
    for (int i = 0; i <= KEPT; i++)
      if (gone == BITS'(i)) suffice = is_last ? KEPT - i + more >= OUT_REST : KEPT - i + more >= OUT;
  endfunction

  assign reads  = !suffice(spent, last_write, 0);
  assign writes = last_read ? suffice(spent, last_write, IN_REST) : suffice(spent, last_write, IN);
  wire [BITS-1:0] arriving = !reads ? '0 : last_read ? BITS'(IN_REST) : BITS'(IN);
  wire [BITS-1:0] leaving = !writes ? '0 : last_write ? BITS'(OUT_REST) : BITS'(OUT);

  always_ff @(posedge clk) begin
    if (step && reads) kept <= last_read ? recent[IN_REST*UNIT+:KEPT*UNIT] : recent[IN*UNIT+:KEPT*UNIT];
    if (step) spent <= spent + leaving - arriving;
    if (rst) spent <= BITS'(KEPT);
  end

  logic [(IN+KEPT)*UNIT-1:0] aligned;
  always_comb begin
    aligned = recent;
    for (int i = BITS - 1; i >= 0; i--) if (spent[i]) aligned = aligned >> (UNIT << i);
  end
  for (genvar i = 0; i < OUT; i++) begin : each_unit
    assign y[i*UNIT+:UNIT] = PADS && last_write ? aligned[i%OUT_REST*UNIT+:UNIT] : aligned[i*UNIT+:UNIT];
  end
endmodule
