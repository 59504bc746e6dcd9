// An AXI4 master that reads bursts for CLIENTS layers in turn. They ask only for what they have room for.
module nnet_reader #(
    parameter int CLIENTS    = 1,
    parameter int BEAT_BYTES = 16
) (
    input  logic                  clk,
    input  logic                  rst,
    input  logic [          63:0] buffer,
    input  logic [   CLIENTS-1:0] asks,
    input  logic [CLIENTS*32-1:0] beats,
    input  logic [ CLIENTS*4-1:0] lengths,
    output logic [   CLIENTS-1:0] granted,
    output logic [   CLIENTS-1:0] arrives,  // with rdata
    output logic [          63:0] araddr,
    output logic [           7:0] arlen,
    output logic                  arvalid,
    input  logic                  arready,
    input  logic                  rlast,
    input  logic                  rvalid,
    output logic                  rready
);
  localparam int BITS = CLIENTS > 1 ? $clog2(CLIENTS) : 1;
  logic [BITS-1:0] turn, owner;
  logic has_room, unused_last;
  wire grants = !arvalid && has_room && asks[turn];
  nnet_counter #(.COUNT(CLIENTS)) turns (.clk, .rst, .step(!arvalid), .value(turn), .last(unused_last));
  assign granted = CLIENTS'(grants) << turn;

  always_ff @(posedge clk) begin
    arvalid <= !rst && (arvalid ? !arready : grants);
    if (!arvalid) araddr <= buffer + 64'(beats[turn*32+:32]) * 64'(BEAT_BYTES);
    if (!arvalid) arlen <= 8'(lengths[turn*4+:4]);
  end

  // All bursts have one ID, so their data come in the order of their addresses.
  nnet_fifo #(.BITS(BITS), .DEPTH(16)) owners (
      .clk, .rst,
      .in_data(turn), .in_valid(grants), .in_ready(has_room),
      .out_data(owner), .out_valid(rready), .out_ready(rvalid && rlast)
  );
  assign arrives = rvalid && rready ? CLIENTS'(1) << owner : '0;
endmodule
