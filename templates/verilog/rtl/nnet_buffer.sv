// A RAM whose data follow the address by two cycles. No word is read as it is written.
module nnet_buffer #(
    parameter int BITS         = 8,
    parameter int DEPTH        = 2,
    parameter bit BLOCK        = 0,
    parameter bit UNREGISTERED = 0,  // a block RAM's address waits a cycle in place of its data, which are wider
    parameter int ADDRESS_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1
) (
    input  logic                    clk,
    input  logic                    write,
    input  logic [ADDRESS_BITS-1:0] write_address,
    input  logic [        BITS-1:0] write_data,
    input  logic [ADDRESS_BITS-1:0] read_address,
    output logic [        BITS-1:0] read_data
);
  if (BLOCK && UNREGISTERED) begin : straight_from_blocks
    (* ram_style = "block", no_rw_check *) logic [BITS-1:0] words[0:DEPTH-1];
    logic [ADDRESS_BITS-1:0] address;
    always_ff @(posedge clk) begin
      if (write) words[write_address] <= write_data;
      address <= read_address;
      read_data <= words[address];
    end
  end else if (BLOCK) begin : in_blocks
    (* ram_style = "block", no_rw_check *) logic [BITS-1:0] words[0:DEPTH-1];
    logic [BITS-1:0] stored;
    always_ff @(posedge clk) begin
      if (write) words[write_address] <= write_data;
      stored <= words[read_address];
      read_data <= stored;
    end
  end else begin : in_luts
    (* ram_style = "distributed", no_rw_check *) logic [BITS-1:0] words[0:DEPTH-1];
    logic [ADDRESS_BITS-1:0] address;
    always_ff @(posedge clk) begin
      if (write) words[write_address] <= write_data;
      address <= read_address;
      read_data <= words[address];
    end
  end
endmodule
