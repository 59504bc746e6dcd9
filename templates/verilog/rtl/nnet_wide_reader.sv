// Reads ranges of wide beats for CLIENTS clients, which the bursts' IDs tell apart. Each asks only for what its FIFOs
// have room for, so no port is ever held up. From the first error on, no more data are passed.
module nnet_wide_reader #(
    parameter int PORTS     = 1,
    parameter int PORT_BITS = 128,
    parameter int CLIENTS   = 2,    // 1 or 2
    parameter int BITS      = 20,   // of a beat's number
    parameter int DEPTH     = 128,
    parameter bit BLOCK     = 0,
    parameter bit SHIFT     = 0
) (
    input  logic                               clk,
    input  logic                               rst,
    input  logic                               active,   // else what arrives was asked for before a reset
    input  logic [                       63:0] buffer,
    input  logic [                CLIENTS-1:0] start,
    input  logic [           CLIENTS*BITS-1:0] first,
    input  logic [           CLIENTS*BITS-1:0] count,
    output logic [CLIENTS*PORTS*PORT_BITS-1:0] data,
    output logic [                CLIENTS-1:0] valid,
    input  logic [                CLIENTS-1:0] ready,
    output logic                               failed,
    output logic [               PORTS*64-1:0] araddr,
    output logic [                        7:0] arlen,
    output logic                               arid,
    output logic [                  PORTS-1:0] arvalid,
    input  logic [                  PORTS-1:0] arready,
    input  logic [        PORTS*PORT_BITS-1:0] rdata,
    input  logic [                  PORTS-1:0] rid,
    input  logic [                  PORTS-1:0] rerror,
    input  logic [                  PORTS-1:0] rvalid
);
  localparam int ROOM_BITS = $clog2(DEPTH + 1);
  logic [CLIENTS-1:0] asks;
  logic [CLIENTS*BITS-1:0] beats;
  logic [CLIENTS*5-1:0] lengths;
  logic free, second;
  wire turn = CLIENTS > 1 && second;
  wire grants = free && asks[turn];
  nnet_addresses #(.PORTS(PORTS), .PORT_BYTES(PORT_BITS / 8), .BITS(BITS)) addresses (
      .clk, .rst, .buffer, .free, .takes(grants), .beat(beats[turn*BITS+:BITS]), .length(lengths[turn*5+:5]),
      .addr(araddr), .len(arlen), .valid(arvalid), .ready(arready)
  );
  always_ff @(posedge clk) begin
    if (free) {arid, second} <= {turn, !second};
    if (active && (rvalid & rerror) != '0) failed <= 1'b1;
    if (rst) {failed, second} <= '0;
  end

  for (genvar client = 0; client < CLIENTS; client++) begin : each_client
    logic [ROOM_BITS-1:0] room;
    logic [PORTS-1:0] holds, unused_ready;
    logic offers, unused_busy;
    wire taken = grants && turn == 1'(client);
    wire pops = valid[client] && ready[client];
    nnet_splitter #(BITS) splitter (
        .clk, .rst, .start(start[client]), .first(first[client*BITS+:BITS]), .count(count[client*BITS+:BITS]),
        .busy(unused_busy), .offers, .taken, .beat(beats[client*BITS+:BITS]), .length(lengths[client*5+:5])
    );
    assign asks[client]  = offers && room[ROOM_BITS-1:4] != '0;
    assign valid[client] = holds == '1;
    always_ff @(posedge clk)
      room <= rst ? ROOM_BITS'(DEPTH) : room + ROOM_BITS'(pops) - (taken ? ROOM_BITS'(lengths[client*5+:5]) : '0);

    for (genvar port = 0; port < PORTS; port++) begin : each_port
      wire arrives = active && !failed && rvalid[port] && !rerror[port] && rid[port] == 1'(client);
      nnet_fifo #(.BITS(PORT_BITS), .DEPTH(DEPTH), .BLOCK(BLOCK), .SHIFT(SHIFT)) arrived (
          .clk, .rst,
          .in_data(rdata[port*PORT_BITS+:PORT_BITS]), .in_valid(arrives), .in_ready(unused_ready[port]),
          .out_data(data[(client*PORTS+port)*PORT_BITS+:PORT_BITS]), .out_valid(holds[port]), .out_ready(pops)
      );
    end
  end
endmodule
