// Asks for the row of a table that each index names, as far as its FIFO has room. It does not wait for a row to arrive
// before it asks for the next.
module nnet_rows #(
    parameter int INDEX_BITS = 8,
    parameter int BEATS      = 1,   // of a row
    parameter int FIRST      = 0,   // the beat of the buffer at which the row of index 0 would start
    parameter int BITS       = 20,  // of a beat's number; 6 or more
    parameter int BURST      = 16,  // the longest
    parameter int DEPTH      = 16   // of the FIFO
) (
    input  logic                  clk,
    input  logic                  rst,
    input  logic [INDEX_BITS-1:0] index,
    input  logic                  index_valid,
    output logic                  index_ready,
    input  logic                  popped,   // from the FIFO
    input  logic                  granted,
    output logic                  asks,
    output logic [          31:0] beat,
    output logic [           3:0] length    // less one
);
  localparam int STEPS = $clog2(BEATS + 1), ROOM_BITS = $clog2(DEPTH + 1);

  // index * BEATS, a bit of BEATS in each cycle. That takes less time than the row's beats do.
  logic [INDEX_BITS-1:0] row;
  logic [BITS-1:0] product;
  logic [STEPS-1:0] step;  // one-hot, from the highest bit down
  logic has_product, busy, offers;
  wire starts = has_product && !busy;
  always_ff @(posedge clk) begin
    step <= index_ready && index_valid ? STEPS'(1) << (STEPS - 1) : step >> 1;
    if (index_ready) {row, product, index_ready} <= {index, BITS'(0), !index_valid};
    if (step != '0) product <= (product << 1) + ((step & STEPS'(BEATS)) != '0 ? BITS'(row) : '0);
    if (step[0]) has_product <= 1'b1;
    if (starts) {has_product, index_ready} <= 2'b01;
    if (rst) {step, has_product, index_ready} <= {STEPS'(0), 2'b01};
  end

  logic [BITS-1:0] next;
  logic [4:0] beats;
  nnet_splitter #(BITS) splitter (
      .clk, .rst, .start(starts), .first(product + BITS'(FIRST)), .count(BITS'(BEATS)), .busy, .offers,
      .taken(granted), .beat(next), .length(beats)
  );
  assign beat   = 32'(next);
  assign length = 4'(beats - 1'b1);

  logic [ROOM_BITS-1:0] room;
  assign asks = offers && room >= ROOM_BITS'(BURST);
  always_ff @(posedge clk)
    room <= rst ? ROOM_BITS'(DEPTH) : room + ROOM_BITS'(popped) - (granted ? ROOM_BITS'(beats) : '0);
endmodule
