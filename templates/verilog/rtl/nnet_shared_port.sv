// Lets the loader read through one of an engine's AXI4 masters. Both ask only for what they have room for, so the data
// channel never waits. The loader's bursts take the ID 0, whose data come in the order of their addresses.
module nnet_shared_port #(
    parameter bit SHIFT = 0
) (
    input  logic        clk,
    input  logic        rst,
    input  logic [63:0] araddr_engine,
    input  logic [ 7:0] arlen_engine,
    input  logic        arid_engine,
    input  logic        arvalid_engine,
    output logic        arready_engine,
    output logic        rvalid_engine,
    input  logic [63:0] araddr_loader,
    input  logic [ 7:0] arlen_loader,
    input  logic        arvalid_loader,
    output logic        arready_loader,
    output logic        rvalid_loader,
    output logic [63:0] araddr,
    output logic [ 7:0] arlen,
    output logic        arid,
    output logic        arvalid,
    input  logic        arready,
    input  logic        rid,
    input  logic        rlast,
    input  logic        rvalid
);
  // Neither asks in two cycles in a row, so neither can shut the other out.
  logic is_loaders, has_room, owner, has_owner;
  wire sent = arvalid && arready;
  wire wanted = is_loaders ? arvalid_loader : arvalid_engine;
  always_ff @(posedge clk) if (rst || sent || !wanted) is_loaders <= !rst && !is_loaders && arvalid_loader;

  assign {araddr, arlen, arid} = is_loaders ? {araddr_loader, arlen_loader, 1'b0} : {araddr_engine, arlen_engine, arid_engine};
  assign arvalid = wanted && has_room;
  assign {arready_loader, arready_engine} = arready && has_room ? {is_loaders, !is_loaders} : 2'b00;

  nnet_fifo #(.BITS(1), .DEPTH(32), .SHIFT(SHIFT)) owners (
      .clk, .rst,
      .in_data(is_loaders), .in_valid(sent && !arid), .in_ready(has_room),
      .out_data(owner), .out_valid(has_owner), .out_ready(rvalid && rlast && !rid)
  );
  wire for_loader = has_owner && owner && !rid;
  assign {rvalid_loader, rvalid_engine} = rvalid ? {for_loader, !for_loader} : 2'b00;
endmodule
