// A RAM whose words are written a slice at a time. Its data follow the address by two cycles, the second of which
// only leaves the block. With SINGLE_PORT, it is written at the read address, and a write reads nothing.
/* verilator lint_off UNUSEDSIGNAL */  // a single port has one address
module nnet_sliced_ram #(
    parameter int SLICES       = 1,
    parameter int SLICE_BITS   = 8,
    parameter int DEPTH        = 2,
    parameter bit LARGE        = 0,  // it lies in UltraRAM or SPRAM
    parameter bit SINGLE_PORT  = 0,
    parameter int ADDRESS_BITS = $clog2(DEPTH)
) (
    input  logic                         clk,
    input  logic [           SLICES-1:0] write,
    input  logic [     ADDRESS_BITS-1:0] write_address,
    input  logic [SLICES*SLICE_BITS-1:0] write_data,
    input  logic [     ADDRESS_BITS-1:0] read_address,
    output logic [SLICES*SLICE_BITS-1:0] read_data
);
  logic [SLICES*SLICE_BITS-1:0] stored;
  wire [ADDRESS_BITS-1:0] written = SINGLE_PORT ? read_address : write_address;
  wire reads = !SINGLE_PORT || write == '0;
  always_ff @(posedge clk) read_data <= stored;

  // Unused places of a word meet weights of 0, which a simulator with four states does not take for a product of 0.
  if (LARGE) begin : in_large_rams
    (* ram_style = "ultra", no_rw_check *) logic [SLICES*SLICE_BITS-1:0] words[0:DEPTH-1];
`ifndef SYNTHESIS
    initial for (int i = 0; i < DEPTH; i++) words[i] = '0;
`endif
    for (genvar i = 0; i < SLICES; i++) begin : each_slice
      always @(posedge clk) if (write[i]) words[written][i*SLICE_BITS+:SLICE_BITS] <= write_data[i*SLICE_BITS+:SLICE_BITS];
    end
    always_ff @(posedge clk) if (reads) stored <= words[read_address];
  end else begin : in_blocks
    (* ram_style = "block", no_rw_check *) logic [SLICES*SLICE_BITS-1:0] words[0:DEPTH-1];
`ifndef SYNTHESIS
    initial for (int i = 0; i < DEPTH; i++) words[i] = '0;
`endif
    for (genvar i = 0; i < SLICES; i++) begin : each_slice
      always @(posedge clk) if (write[i]) words[written][i*SLICE_BITS+:SLICE_BITS] <= write_data[i*SLICE_BITS+:SLICE_BITS];
    end
    always_ff @(posedge clk) if (reads) stored <= words[read_address];
  end
endmodule
/* verilator lint_on UNUSEDSIGNAL */
