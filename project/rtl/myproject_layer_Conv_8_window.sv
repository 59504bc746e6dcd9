// Layer Conv_8_window: window, SIMD 18, 418 cycle(s) a frame.
// in0: 8 x uint8
// out0: 72 x uint8
/* verilator lint_off UNUSEDSIGNAL */  // a folding may need no clock, counter or padding bit
module myproject_layer_Conv_8_window (
    input  logic clk,
    input  logic rst,
    input  logic [0:0] in_valid,
    output logic [0:0] in_ready,
    output logic [0:0] out_valid,
    input  logic [0:0] out_ready,
    input  logic [63:0] in0,
    output logic [575:0] out0
);
  logic step, en;
  logic [0:0] reads;
  logic [0:0] writes;
  nnet_loop #(
      .INPUTS(1), .OUTPUTS(1),
      .LATENCY(2)
  ) handshake (
      .in_valid, .in_ready, .reads, .out_valid, .out_ready,
      .clk, .rst, .writes, .step, .en
  );

  wire turn = 1'b0, last_turn = 1'b1;
  wire first_turn = !turn;
  wire begins = first_turn, moves_on = step && (last_turn || !writes);
  // The column counter. An entry is {column_repeats, column_shifts, column_reads, column_emits, column_outside, column_pick, column_run}.
  logic [1:0] column_next_run;
  logic [55:0] column_next_entry;
  always_comb
    case (column_next_run)
      2'd0: column_next_entry = {3'd0, 1'd1, 1'd1, 1'd0, 12'h001, 36'h000000000, 2'd0};  // column 0
      2'd1: column_next_entry = {3'd0, 1'd1, 1'd1, 1'd1, 12'h001, 36'h000000000, 2'd1};  // column 1
      2'd2: column_next_entry = {3'd7, 1'd1, 1'd1, 1'd1, 12'h000, 36'h000000000, 2'd2};  // column 2 to 9
      default: column_next_entry = {3'd0, 1'd0, 1'd0, 1'd1, 12'h924, 36'h048483624, 2'd3};  // column 10
    endcase
  logic [0:0] column_shifts;
  logic [0:0] column_reads;
  logic [0:0] column_emits;
  logic [11:0] column_outside;
  logic [35:0] column_pick;
  logic [1:0] column_run;
  logic last_column;
  nnet_walk #(
      .ENTRIES(4), .REPEAT_BITS(3), .CONTROL_BITS(53),
      .FIRST_ENTRY({3'd0, 1'd1, 1'd1, 1'd0, 12'h001, 36'h000000000, 2'd0})
  ) columns (
      .clk, .rst, .step(moves_on), .next_run(column_next_run), .next_entry(column_next_entry),
      .controls({column_shifts, column_reads, column_emits, column_outside, column_pick, column_run}), .last(last_column)
  );

  // The row counter. An entry is {row_repeats, row_reads, row_emits, row_outside, row_run}.
  logic [1:0] row_next_run;
  logic [12:0] row_next_entry;
  always_comb
    case (row_next_run)
      2'd0: row_next_entry = {6'd0, 1'd1, 1'd0, 3'h1, 2'd0};  // row 0
      2'd1: row_next_entry = {6'd0, 1'd1, 1'd1, 3'h1, 2'd1};  // row 1
      2'd2: row_next_entry = {6'd34, 1'd1, 1'd1, 3'h0, 2'd2};  // row 2 to 36
      default: row_next_entry = {6'd0, 1'd0, 1'd1, 3'h4, 2'd3};  // row 37
    endcase
  logic [0:0] row_reads;
  logic [0:0] row_emits;
  logic [2:0] row_outside;
  logic [1:0] row_run;
  logic last_row;
  nnet_walk #(
      .ENTRIES(4), .REPEAT_BITS(6), .CONTROL_BITS(7),
      .FIRST_ENTRY({6'd0, 1'd1, 1'd0, 3'h1, 2'd0})
  ) rows (
      .clk, .rst, .step(moves_on && last_column), .next_run(row_next_run), .next_entry(row_next_entry),
      .controls({row_reads, row_emits, row_outside, row_run}), .last(last_row)
  );
  wire [0:0] row_shifts = 1'd1;
  wire [2:0] row_pick = 3'h0;

  assign reads  = begins && column_reads && row_reads;
  assign writes = column_emits && row_emits;

  // After 1 cycle(s), a column of the rows that are at hand enters the registers.
  logic [191:0] stored;
  nnet_lines #(
      .BITS(64), .LINES(2), .WORDS(10),
      .BLOCK(0), .ULTRA(0), .LATENCY(1),
      .ROWS(10)
  ) memory (.clk, .rst, .en, .fetches(step && begins && column_reads), .pushes(row_shifts), .x(in0), .y(stored));
  logic [191:0] lines;
  assign lines = stored;
  logic [0:0] shifts;
  nnet_delay #(.BITS(1), .CYCLES(1)) shifts_delay (.clk, .en, .x(step && begins && column_shifts), .y(shifts));
  logic [2:0] rows_outside;
  nnet_delay #(.BITS(3), .CYCLES(1)) rows_outside_delay (.clk, .en, .x(row_outside), .y(rows_outside));
  logic [2:0] row_picks;
  nnet_delay #(.BITS(3), .CYCLES(1)) row_picks_delay (.clk, .en, .x(row_pick), .y(row_picks));
  wire [63:0] line0 = lines[128+:64];
  logic [143:0] held0;
  always_ff @(posedge clk)
    if (en && shifts) held0 <=
        {rows_outside[0] ? {8{8'd0}} : line0, held0[143:64]};
  wire [63:0] line1 = lines[64+:64];
  logic [143:0] held1;
  always_ff @(posedge clk)
    if (en && shifts) held1 <=
        {rows_outside[1] ? {8{8'd0}} : line1, held1[143:64]};
  wire [63:0] line2 = lines[0+:64];
  logic [143:0] held2;
  always_ff @(posedge clk)
    if (en && shifts) held2 <=
        {rows_outside[2] ? {8{8'd0}} : line2, held2[143:64]};

  // One cycle later, each tap takes its register.
  logic [11:0] columns_outside;
  nnet_delay #(.BITS(12), .CYCLES(2)) columns_outside_delay (.clk, .en, .x(column_outside), .y(columns_outside));
  logic [35:0] column_picks;
  nnet_delay #(.BITS(36), .CYCLES(2)) column_picks_delay (.clk, .en, .x(column_pick), .y(column_picks));
  logic [575:0] windows;
  logic [15:0] tap0;
  nnet_pick #(.BITS(16), .WORDS(5)) tap0_pick (
      .x(held0[0+:80]), .y(tap0),
      .choice(column_picks[0+:3])
  );
  assign windows[0+:16] = columns_outside[0] ? {2{8'd0}} : tap0;
  logic [15:0] tap1;
  nnet_pick #(.BITS(16), .WORDS(5)) tap1_pick (
      .x(held0[16+:80]), .y(tap1),
      .choice(column_picks[3+:3])
  );
  assign windows[16+:16] = columns_outside[1] ? {2{8'd0}} : tap1;
  wire [15:0] tap2 = held0[32+:16];
  assign windows[32+:16] = columns_outside[2] ? {2{8'd0}} : tap2;
  logic [15:0] tap3;
  nnet_pick #(.BITS(16), .WORDS(5)) tap3_pick (
      .x(held1[0+:80]), .y(tap3),
      .choice(column_picks[0+:3])
  );
  assign windows[48+:16] = columns_outside[0] ? {2{8'd0}} : tap3;
  logic [15:0] tap4;
  nnet_pick #(.BITS(16), .WORDS(5)) tap4_pick (
      .x(held1[16+:80]), .y(tap4),
      .choice(column_picks[3+:3])
  );
  assign windows[64+:16] = columns_outside[1] ? {2{8'd0}} : tap4;
  wire [15:0] tap5 = held1[32+:16];
  assign windows[80+:16] = columns_outside[2] ? {2{8'd0}} : tap5;
  logic [15:0] tap6;
  nnet_pick #(.BITS(16), .WORDS(5)) tap6_pick (
      .x(held2[0+:80]), .y(tap6),
      .choice(column_picks[0+:3])
  );
  assign windows[96+:16] = columns_outside[0] ? {2{8'd0}} : tap6;
  logic [15:0] tap7;
  nnet_pick #(.BITS(16), .WORDS(5)) tap7_pick (
      .x(held2[16+:80]), .y(tap7),
      .choice(column_picks[3+:3])
  );
  assign windows[112+:16] = columns_outside[1] ? {2{8'd0}} : tap7;
  wire [15:0] tap8 = held2[32+:16];
  assign windows[128+:16] = columns_outside[2] ? {2{8'd0}} : tap8;
  logic [15:0] tap9;
  nnet_pick #(.BITS(16), .WORDS(4)) tap9_pick (
      .x(held0[16+:64]), .y(tap9),
      .choice(column_picks[9+:2])
  );
  assign windows[144+:16] = columns_outside[3] ? {2{8'd0}} : tap9;
  logic [15:0] tap10;
  nnet_pick #(.BITS(16), .WORDS(4)) tap10_pick (
      .x(held0[32+:64]), .y(tap10),
      .choice(column_picks[12+:2])
  );
  assign windows[160+:16] = columns_outside[4] ? {2{8'd0}} : tap10;
  wire [15:0] tap11 = held0[48+:16];
  assign windows[176+:16] = columns_outside[5] ? {2{8'd0}} : tap11;
  logic [15:0] tap12;
  nnet_pick #(.BITS(16), .WORDS(4)) tap12_pick (
      .x(held1[16+:64]), .y(tap12),
      .choice(column_picks[9+:2])
  );
  assign windows[192+:16] = columns_outside[3] ? {2{8'd0}} : tap12;
  logic [15:0] tap13;
  nnet_pick #(.BITS(16), .WORDS(4)) tap13_pick (
      .x(held1[32+:64]), .y(tap13),
      .choice(column_picks[12+:2])
  );
  assign windows[208+:16] = columns_outside[4] ? {2{8'd0}} : tap13;
  wire [15:0] tap14 = held1[48+:16];
  assign windows[224+:16] = columns_outside[5] ? {2{8'd0}} : tap14;
  logic [15:0] tap15;
  nnet_pick #(.BITS(16), .WORDS(4)) tap15_pick (
      .x(held2[16+:64]), .y(tap15),
      .choice(column_picks[9+:2])
  );
  assign windows[240+:16] = columns_outside[3] ? {2{8'd0}} : tap15;
  logic [15:0] tap16;
  nnet_pick #(.BITS(16), .WORDS(4)) tap16_pick (
      .x(held2[32+:64]), .y(tap16),
      .choice(column_picks[12+:2])
  );
  assign windows[256+:16] = columns_outside[4] ? {2{8'd0}} : tap16;
  wire [15:0] tap17 = held2[48+:16];
  assign windows[272+:16] = columns_outside[5] ? {2{8'd0}} : tap17;
  logic [15:0] tap18;
  nnet_pick #(.BITS(16), .WORDS(3)) tap18_pick (
      .x(held0[32+:48]), .y(tap18),
      .choice(column_picks[18+:2])
  );
  assign windows[288+:16] = columns_outside[6] ? {2{8'd0}} : tap18;
  logic [15:0] tap19;
  nnet_pick #(.BITS(16), .WORDS(3)) tap19_pick (
      .x(held0[48+:48]), .y(tap19),
      .choice(column_picks[21+:2])
  );
  assign windows[304+:16] = columns_outside[7] ? {2{8'd0}} : tap19;
  wire [15:0] tap20 = held0[64+:16];
  assign windows[320+:16] = columns_outside[8] ? {2{8'd0}} : tap20;
  logic [15:0] tap21;
  nnet_pick #(.BITS(16), .WORDS(3)) tap21_pick (
      .x(held1[32+:48]), .y(tap21),
      .choice(column_picks[18+:2])
  );
  assign windows[336+:16] = columns_outside[6] ? {2{8'd0}} : tap21;
  logic [15:0] tap22;
  nnet_pick #(.BITS(16), .WORDS(3)) tap22_pick (
      .x(held1[48+:48]), .y(tap22),
      .choice(column_picks[21+:2])
  );
  assign windows[352+:16] = columns_outside[7] ? {2{8'd0}} : tap22;
  wire [15:0] tap23 = held1[64+:16];
  assign windows[368+:16] = columns_outside[8] ? {2{8'd0}} : tap23;
  logic [15:0] tap24;
  nnet_pick #(.BITS(16), .WORDS(3)) tap24_pick (
      .x(held2[32+:48]), .y(tap24),
      .choice(column_picks[18+:2])
  );
  assign windows[384+:16] = columns_outside[6] ? {2{8'd0}} : tap24;
  logic [15:0] tap25;
  nnet_pick #(.BITS(16), .WORDS(3)) tap25_pick (
      .x(held2[48+:48]), .y(tap25),
      .choice(column_picks[21+:2])
  );
  assign windows[400+:16] = columns_outside[7] ? {2{8'd0}} : tap25;
  wire [15:0] tap26 = held2[64+:16];
  assign windows[416+:16] = columns_outside[8] ? {2{8'd0}} : tap26;
  logic [15:0] tap27;
  nnet_pick #(.BITS(16), .WORDS(2)) tap27_pick (
      .x(held0[48+:32]), .y(tap27),
      .choice(column_picks[27+:1])
  );
  assign windows[432+:16] = columns_outside[9] ? {2{8'd0}} : tap27;
  logic [15:0] tap28;
  nnet_pick #(.BITS(16), .WORDS(2)) tap28_pick (
      .x(held0[64+:32]), .y(tap28),
      .choice(column_picks[30+:1])
  );
  assign windows[448+:16] = columns_outside[10] ? {2{8'd0}} : tap28;
  wire [15:0] tap29 = held0[80+:16];
  assign windows[464+:16] = columns_outside[11] ? {2{8'd0}} : tap29;
  logic [15:0] tap30;
  nnet_pick #(.BITS(16), .WORDS(2)) tap30_pick (
      .x(held1[48+:32]), .y(tap30),
      .choice(column_picks[27+:1])
  );
  assign windows[480+:16] = columns_outside[9] ? {2{8'd0}} : tap30;
  logic [15:0] tap31;
  nnet_pick #(.BITS(16), .WORDS(2)) tap31_pick (
      .x(held1[64+:32]), .y(tap31),
      .choice(column_picks[30+:1])
  );
  assign windows[496+:16] = columns_outside[10] ? {2{8'd0}} : tap31;
  wire [15:0] tap32 = held1[80+:16];
  assign windows[512+:16] = columns_outside[11] ? {2{8'd0}} : tap32;
  logic [15:0] tap33;
  nnet_pick #(.BITS(16), .WORDS(2)) tap33_pick (
      .x(held2[48+:32]), .y(tap33),
      .choice(column_picks[27+:1])
  );
  assign windows[528+:16] = columns_outside[9] ? {2{8'd0}} : tap33;
  logic [15:0] tap34;
  nnet_pick #(.BITS(16), .WORDS(2)) tap34_pick (
      .x(held2[64+:32]), .y(tap34),
      .choice(column_picks[30+:1])
  );
  assign windows[544+:16] = columns_outside[10] ? {2{8'd0}} : tap34;
  wire [15:0] tap35 = held2[80+:16];
  assign windows[560+:16] = columns_outside[11] ? {2{8'd0}} : tap35;
  logic [575:0] taps;
  assign taps = windows;
  wire [575:0] result = taps;
  assign out0 = result;
endmodule
/* verilator lint_on UNUSEDSIGNAL */
