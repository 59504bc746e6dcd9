// The address channels of PORTS AXI4 masters that work as one wide port. Each takes its own part of every beat.
// The parts lie in the buffer a page at a time: 4 KB of port 0's, then 4 KB of port 1's, and so on.
/* verilator lint_off UNUSEDSIGNAL */  // the buffer starts a page
module nnet_addresses #(
    parameter int PORTS      = 1,
    parameter int PORT_BYTES = 16,
    parameter int BITS       = 20
) (
    input  logic                clk,
    input  logic                rst,
    input  logic [        63:0] buffer,
    output logic                free,
    input  logic                takes,   // only while `free`
    input  logic [    BITS-1:0] beat,
    input  logic [         4:0] length,
    output logic [PORTS*64-1:0] addr,
    output logic [         7:0] len,
    output logic [   PORTS-1:0] valid,
    input  logic [   PORTS-1:0] ready
);
  localparam int WITHIN = $clog2(4096 / PORT_BYTES);
  assign free = valid == '0;
  always_ff @(posedge clk) begin
    valid <= rst ? '0 : takes ? '1 : valid & ~ready;
    if (free) len <= {3'b0, length - 1'b1};
  end
  for (genvar port = 0; port < PORTS; port++) begin : each_port
    wire [51:0] page = 52'(beat[BITS-1:WITHIN]) * 52'(PORTS) | 52'(port);
    always_ff @(posedge clk)
      if (free) addr[port*64+:64] <= {buffer[63:12] + page, 12'(beat[WITHIN-1:0]) * 12'(PORT_BYTES)};
  end
endmodule
/* verilator lint_on UNUSEDSIGNAL */
