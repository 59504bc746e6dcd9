// Serves a design's AXI4 read bursts from nnet_flash, one at a time.
// A burst that starts where the last one ended continues the stream, and needs no new command.
module nnet_flash_port #(
    parameter int BEAT_BYTES   = 4,  // a power of two
    parameter int ADDRESS_BITS = 24
) (
    input  logic                    clk,
    input  logic                    rst,
    input  logic                    enabled,  // the flash is free for it
    input  logic [ADDRESS_BITS-1:0] araddr,
    input  logic [             7:0] arlen,
    input  logic                    arvalid,
    output logic                    arready,
    output logic [8*BEAT_BYTES-1:0] rdata,
    output logic                    rlast,
    output logic                    rvalid,
    input  logic                    rready,
    output logic                    seeks,
    output logic [ADDRESS_BITS-1:0] address,  // of the next byte
    input  logic [             7:0] data,
    input  logic                    valid,
    output logic                    ready
);
  localparam logic [ADDRESS_BITS-1:0] WITHIN_BEAT = ADDRESS_BITS'(BEAT_BYTES - 1);

  logic [7:0] beats_left;  // after this one
  logic busy, has_sought;
  wire ends_beat = (address & WITHIN_BEAT) == WITHIN_BEAT;
  assign arready = enabled && !busy;
  assign ready   = busy && !seeks && (!rvalid || rready);
  always_ff @(posedge clk) begin
    seeks <= 1'b0;
    if (rready) rvalid <= 1'b0;
    if (arvalid && arready) begin
      {busy, has_sought, beats_left, address} <= {2'b11, arlen, araddr};
      seeks <= !has_sought || araddr != address;
    end
    if (valid && ready) begin
      rdata   <= (8 * BEAT_BYTES)'({data, rdata} >> 8);
      address <= address + 1'b1;
      if (ends_beat) {rvalid, rlast, busy, beats_left} <= {1'b1, beats_left == '0, beats_left != '0, beats_left - 1'b1};
    end
    if (rst) {busy, has_sought, seeks, rvalid, address} <= '0;
  end
endmodule
