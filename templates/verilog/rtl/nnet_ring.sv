// The latest DEPTH words of a stream. An iteration that `emits` gets one of them in y, 1 + STAGED + LATENCY enabled
// cycles later, and its two jumps together lead to the next.
module nnet_ring #(
    parameter int BITS         = 8,
    parameter int DEPTH        = 2,
    parameter int FIRST        = 0,  // the address of the first word that is emitted
    parameter bit BLOCK        = 0,
    parameter bit ULTRA        = 0,
    parameter int STAGED       = 0,  // 1 for a register before the sum of the jumps
    parameter int LATENCY      = 1,  // this and ROWS as in nnet_ram
    parameter int ROWS         = DEPTH,
    parameter int ADDRESS_BITS = $clog2(DEPTH)
) (
    input  logic                    clk,
    input  logic                    rst,
    input  logic                    en,
    input  logic                    stores,
    input  logic [        BITS-1:0] x,
    input  logic                    emits,
    input  logic [ADDRESS_BITS-1:0] row_jump,
    input  logic [ADDRESS_BITS-1:0] column_jump,
    output logic [        BITS-1:0] y
);
  function automatic logic [ADDRESS_BITS-1:0] round_the_ring(input logic [ADDRESS_BITS-1:0] a, b);
    logic [ADDRESS_BITS:0] sum, beyond;
    sum = {1'b0, a} + {1'b0, b};
    beyond = sum - (ADDRESS_BITS + 1)'(DEPTH);
    round_the_ring = DEPTH == 2 ** ADDRESS_BITS || beyond[ADDRESS_BITS] ? sum[ADDRESS_BITS-1:0]
        : beyond[ADDRESS_BITS-1:0];
  endfunction

  logic storing, emitting;
  logic [BITS-1:0] arrived;
  logic [ADDRESS_BITS-1:0] by_row, by_column;
  nnet_delay #(.BITS(BITS + 2 * ADDRESS_BITS), .CYCLES(STAGED)) staging (
      .clk, .en, .x({x, row_jump, column_jump}), .y({arrived, by_row, by_column})
  );
  if (STAGED > 0) begin : staged
    always_ff @(posedge clk) if (rst || en) {storing, emitting} <= rst ? '0 : {stores, emits};
  end else begin : direct
    assign {storing, emitting} = {stores, emits};
  end

  logic [ADDRESS_BITS-1:0] newest, jump, address;
  /* verilator lint_off PINCONNECTEMPTY */
  nnet_counter #(.COUNT(DEPTH)) stored (.clk, .rst, .step(en && storing), .value(newest), .last());
  /* verilator lint_on PINCONNECTEMPTY */
  always_ff @(posedge clk) begin
    if (rst || (en && !emitting)) jump <= '0;
    else if (en) jump <= round_the_ring(by_row, by_column);
    if (rst) address <= ADDRESS_BITS'(FIRST);
    else if (en) address <= round_the_ring(address, jump);
  end

  // Block RAM has a spare word, so the one that is read is never being written.
  nnet_ram #(
      .BITS(BITS), .DEPTH(DEPTH), .BLOCK(BLOCK), .ULTRA(ULTRA), .KEEPS_OLD(0), .LATENCY(LATENCY), .ROWS(ROWS)
  ) ring (
      .clk,
      .write(en && storing), .write_address(newest), .write_data(arrived),
      .read(en), .read_address(address), .read_data(y)
  );
endmodule
