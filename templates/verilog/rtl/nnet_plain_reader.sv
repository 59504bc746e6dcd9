// Reads BEATS beats from the start of the buffer, a burst at a time, for a memory that may be held up, such as a flash.
module nnet_plain_reader #(
    parameter int PORT_BITS = 16,
    parameter int BEATS     = 1
) (
    input  logic                 clk,
    input  logic                 rst,
    input  logic [         63:0] buffer,
    input  logic                 start,
    output logic [PORT_BITS-1:0] data,
    output logic                 valid,
    input  logic                 ready,
    output logic                 failed,
    output logic [         63:0] araddr,
    output logic [          7:0] arlen,
    output logic                 arvalid,
    input  logic                 arready,
    input  logic [PORT_BITS-1:0] rdata,
    input  logic                 rerror,
    input  logic                 rvalid,
    output logic                 rready
);
  localparam int BURST = 256, BURSTS = (BEATS - 1) / BURST + 1;
  logic [(BURSTS > 1 ? $clog2(BURSTS) : 1)-1:0] burst;
  logic last;
  nnet_counter #(.COUNT(BURSTS)) bursts (.clk, .rst, .step(arvalid && arready), .value(burst), .last);
  assign araddr = buffer + 64'(burst) * 64'(BURST * PORT_BITS / 8);
  assign arlen  = last ? 8'((BEATS - 1) % BURST) : 8'(BURST - 1);
  always_ff @(posedge clk) begin
    arvalid <= !rst && (arvalid ? !(arready && last) : start);
    failed  <= !rst && (failed || rvalid && rerror);
  end
  nnet_fifo #(.BITS(PORT_BITS), .DEPTH(2)) arrived (
      .clk, .rst, .in_data(rdata), .in_valid(rvalid && !rerror && !failed), .in_ready(rready),
      .out_data(data), .out_valid(valid), .out_ready(ready)
  );
endmodule
