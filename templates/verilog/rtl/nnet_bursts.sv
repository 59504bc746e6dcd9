// Asks for one layer's BEATS beats of weights, once for each frame that has begun, as far as its FIFO has room.
// A burst is aligned to its size, so none crosses 4 KB.
module nnet_bursts #(
    parameter int BEATS      = 1,
    parameter int BURST      = 16,
    parameter int DEPTH      = 16,  // of the FIFO
    parameter int FIRST      = 0,   // beat of the buffer
    parameter int FRAME_BITS = 8
) (
    input  logic        clk,
    input  logic        rst,
    input  logic        begins,   // a frame
    input  logic        popped,   // from the FIFO
    input  logic        granted,
    output logic        asks,
    output logic [31:0] beat,
    output logic [ 3:0] length    // less one
);
  localparam int BURSTS = (BEATS - 1) / BURST + 1, ROOM_BITS = $clog2(DEPTH + 1);
  logic [(BURSTS > 1 ? $clog2(BURSTS) : 1)-1:0] burst;
  logic last;
  nnet_counter #(.COUNT(BURSTS)) bursts (.clk, .rst, .step(granted), .value(burst), .last);
  assign beat   = 32'(FIRST) + 32'(burst) * 32'(BURST);
  assign length = last ? 4'((BEATS - 1) % BURST) : 4'(BURST - 1);

  logic [FRAME_BITS-1:0] owed;
  logic [ROOM_BITS-1:0] room;
  wire ends = granted && last;
  assign asks = owed != '0 && room >= ROOM_BITS'(BURST);
  always_ff @(posedge clk) begin
    if (begins != ends) owed <= owed + {{(FRAME_BITS - 1) {ends}}, 1'b1};
    room <= room + ROOM_BITS'(popped) + (granted ? ~(ROOM_BITS'(length)) : '0);
    if (rst) {owed, room} <= {FRAME_BITS'(0), ROOM_BITS'(DEPTH)};
  end
endmodule
