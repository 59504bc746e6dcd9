// A reliable stream of bytes each way, from requests and replies on a UART. docs/boards.md has the protocol.
//
// A request's bytes wait in one buffer until its CRC has passed. Results stay in another until the next request
// confirms them. So the design never sees a damaged byte, and a request that is repeated has no second effect.
module nnet_bridge #(
    parameter int BIT_CYCLES = 8
) (
    input  logic         clk,
    input  logic         rst,
    input  logic         rx,
    output logic         tx,
    output logic         restarts,    // resets the design
    output logic         host_loads,  // since then, the weights come first in the stream
    input  logic [117:0] status,      // the reply's bits from bit 10 up
    output logic [  7:0] in_data,
    output logic         in_valid,
    input  logic         in_ready,
    input  logic [  7:0] out_data,
    input  logic         out_valid,
    output logic         out_ready
);
  localparam logic [1:0] EXCHANGE = 1, RESET = 2, RESET_AND_LOAD = 3;
  localparam logic [8:0] CRC_BYTES = 4;

  logic [7:0] octet, reply_data, header;
  logic arrives, ends, intact, reply_valid, reply_taken, has_header;
  wire replies = ends && intact && has_header;
  nnet_packets #(.BIT_CYCLES(BIT_CYCLES)) packets (
      .clk, .rst, .rx, .tx, .octet, .arrives, .ends, .intact, .replies, .reply_data, .reply_valid, .reply_taken
  );

  logic sequence_bit, storing, accepted, was_reset;
  wire [1:0] command = header[1:0];
  wire exchanges = replies && command == EXCHANGE && was_reset;
  wire is_new = header[2] != sequence_bit;
  wire resets = replies && (command == RESET || command == RESET_AND_LOAD);
  always_ff @(posedge clk) begin
    if (arrives && !has_header) {has_header, header} <= {1'b1, octet};
    if (ends) has_header <= 1'b0;
    if (exchanges || resets) sequence_bit <= header[2];
    if (exchanges && is_new) accepted <= storing;
    if (resets) {was_reset, host_loads} <= {1'b1, command == RESET_AND_LOAD};
    restarts <= rst || resets;
    if (rst) {has_header, sequence_bit, accepted, was_reset, host_loads} <= '0;
  end

  // A request that arrives before the design has taken the last one's bytes is not stored: that is the flow control.
  (* ram_style = "block", no_rw_check *) logic [7:0] requested[0:511];
  logic [8:0] stored, taken;
  logic occupied;
  wire stores = arrives && has_header && storing;
  wire drained = taken == stored - CRC_BYTES;
  always_ff @(posedge clk) begin
    if (stores) requested[stored] <= octet;
    in_data <= requested[taken];
  end
  always_ff @(posedge clk) begin
    if (!has_header) storing <= !occupied;
    if (!has_header && !occupied) stored <= '0;
    else if (stores) stored <= stored + 1'b1;
    if (!occupied) taken <= '0;
    else if (in_valid && in_ready) taken <= taken + 1'b1;
    in_valid <= occupied && !drained && !(in_valid && in_ready);
    if (drained) occupied <= 1'b0;
    if (exchanges && is_new && storing) occupied <= 1'b1;
    if (restarts) {occupied, in_valid} <= '0;
  end

  (* ram_style = "block", no_rw_check *) logic [7:0] results[0:511];
  logic [8:0] written, unsent, unconfirmed;
  logic [7:0] result;
  logic [4:0] place;  // in the reply, until the results begin
  logic has_result, has_room, has_written;
  wire writes = out_valid && out_ready;
  wire in_results = command == EXCHANGE && place[1];
  wire [127:0] fields = {status, was_reset, accepted, header};
  assign out_ready = has_room && !has_written;  // has_room lags by a cycle
  always_ff @(posedge clk) begin
    if (writes) results[written] <= out_data;
    result <= results[unsent];
  end
  always_ff @(posedge clk) begin
    {has_written, has_room, has_result} <= {writes, written + 1'b1 != unconfirmed, unsent != written};
    if (writes) written <= written + 1'b1;
    if (exchanges && is_new) unconfirmed <= unsent;
    if (exchanges && !is_new) unsent <= unconfirmed;
    if (reply_taken && in_results) unsent <= unsent + 1'b1;
    if (restarts) {written, unsent, unconfirmed} <= '0;

    if (replies) place <= '0;
    else if (reply_taken && !in_results) place <= place + 1'b1;
  end
  assign reply_data  = in_results ? result : fields[8*place[3:0]+:8];
  assign reply_valid = in_results ? has_result : !place[4];
endmodule
