// A model of an SPI NOR flash, for simulation. It is erased, but for the file that +flash=FILE names, at OFFSET.
// It is as strict as a chip: it starts asleep, and ignores quad reads until their bit in status register 2 is set.
module nnet_flash_model #(
    parameter int OFFSET = 0,
    parameter int BYTES  = 1
) (
    input  logic       select_n,
    input  logic       sck,
    input  logic       mosi,
    output logic [3:0] lanes,
    output logic [3:0] drives
);
  logic [7:0] contents[0:BYTES-1];
  initial begin
    string path;
    int file, unused_count;
    for (int i = 0; i < BYTES; i++) contents[i] = 8'hff;
    if ($value$plusargs("flash=%s", path)) begin
      file = $fopen(path, "rb");
      unused_count = $fread(contents, file);
      $fclose(file);
    end
  end

  logic asleep = 1'b1, may_write = 1'b0, quad_enabled = 1'b0;
  logic [31:0] heard = '0;  // a command and its address, from the highest bit down
  int clocks = 0;
  wire [7:0] command = heard[31:24];
  always @(posedge sck or posedge select_n)
    if (select_n) begin
      if (clocks == 8 && command == 8'hab) asleep <= 1'b0;
      if (clocks == 16 && command == 8'h31 && may_write) quad_enabled <= heard[17];
      if (clocks != 0) may_write <= clocks == 8 && command == 8'h50 && !asleep;
      clocks <= 0;
    end else begin
      if (clocks < 32) heard[31-clocks] <= mosi;
      clocks <= clocks + 1;
    end

  wire [31:0] width = asleep ? 0 : command == 8'h0b ? 1 : command == 8'h3b ? 2 : command == 8'h6b && quad_enabled ? 4 : 0;
  wire [31:0] bits_sent = (clocks - 40) * width;
  wire [31:0] place = 32'(heard[23:0]) + bits_sent / 8 - OFFSET;
  wire [7:0] rest = (place < BYTES ? contents[place] : 8'hff) << bits_sent[2:0];
  initial drives = '0;
  always @(negedge sck or posedge select_n)
    if (select_n || clocks < 40 || width == 0) drives <= '0;
    else if (width == 1) {drives, lanes} <= {4'b0010, 2'b0, rest[7], 1'b0};
    else if (width == 2) {drives, lanes} <= {4'b0011, 2'b0, rest[7:6]};
    else {drives, lanes} <= {4'b1111, rest[7:4]};
endmodule
