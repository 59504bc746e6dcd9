// Writes a range of wide beats. It is `done` once the memory has answered every burst, and never after an error.
// Each port's FIFO holds more than a burst, so an interconnect may serve the ports one after another.
module nnet_wide_writer #(
    parameter int PORTS     = 1,
    parameter int PORT_BITS = 128,
    parameter int BITS      = 20,   // of a beat's number
    parameter bit SHIFT     = 0
) (
    input  logic                       clk,
    input  logic                       rst,
    input  logic                       active,   // else what arrives was asked for before a reset
    input  logic [               63:0] buffer,
    input  logic                       start,
    input  logic [           BITS-1:0] first,
    input  logic [           BITS-1:0] count,
    input  logic [PORTS*PORT_BITS-1:0] data,
    input  logic                       valid,
    output logic                       ready,
    output logic                       done,
    output logic                       failed,
    output logic [       PORTS*64-1:0] awaddr,
    output logic [                7:0] awlen,
    output logic [          PORTS-1:0] awvalid,
    input  logic [          PORTS-1:0] awready,
    output logic [PORTS*PORT_BITS-1:0] wdata,
    output logic [          PORTS-1:0] wlast,
    output logic [          PORTS-1:0] wvalid,
    input  logic [          PORTS-1:0] wready,
    input  logic [          PORTS-1:0] berror,
    input  logic [          PORTS-1:0] bvalid
);
  logic [BITS-1:0] beat;
  logic [4:0] length;
  logic [PORTS-1:0] has_room, answered, crowded;
  logic busy, offers, free;
  wire taken = offers && free && crowded == '0;
  nnet_splitter #(BITS) splitter (.clk, .rst, .start, .first, .count, .busy, .offers, .taken, .beat, .length);
  nnet_addresses #(.PORTS(PORTS), .PORT_BYTES(PORT_BITS / 8), .BITS(BITS)) addresses (
      .clk, .rst, .buffer, .free, .takes(taken), .beat, .length,
      .addr(awaddr), .len(awlen), .valid(awvalid), .ready(awready)
  );

  logic [3:0] place;  // of the next beat, within its 16
  logic is_last;
  wire pushes = valid && ready;
  nnet_countdown #(BITS + 1) beats (.clk, .load(start), .step(pushes), .start({1'b0, count} - (BITS + 1)'(2)), .last(is_last));
  assign ready = has_room == '1;
  assign done  = !busy && answered == '1 && !failed;
  always_ff @(posedge clk) begin
    if (start || pushes) place <= start ? first[3:0] : place + 1'b1;
    if (active && (bvalid & berror) != '0) failed <= 1'b1;
    if (rst) failed <= 1'b0;
  end

  for (genvar port = 0; port < PORTS; port++) begin : each_port
    logic [4:0] unanswered;
    assign {crowded[port], answered[port]} = {unanswered[4], unanswered == '0};
    always_ff @(posedge clk) unanswered <= rst ? '0 : unanswered + 5'(taken) - 5'(active && bvalid[port]);
    nnet_fifo #(.BITS(PORT_BITS + 1), .DEPTH(32), .SHIFT(SHIFT)) leaving (
        .clk, .rst,
        .in_data({is_last || place == '1, data[port*PORT_BITS+:PORT_BITS]}), .in_valid(pushes), .in_ready(has_room[port]),
        .out_data({wlast[port], wdata[port*PORT_BITS+:PORT_BITS]}), .out_valid(wvalid[port]), .out_ready(wready[port])
    );
  end
endmodule
