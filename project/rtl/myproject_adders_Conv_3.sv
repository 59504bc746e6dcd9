// The arithmetic of one lane. Its outputs follow its inputs by 3 cycle(s) with `en`.
// A port holds its first value in the low bits. NAME_dN is NAME, N cycles ago.
/* verilator lint_off UNUSEDSIGNAL */  // rounding and narrow ranges leave bits unread
module myproject_adders_Conv_3 (
    input  logic [143:0] x,
    output logic [35:0] y,
    input  logic clk,
    input  logic en
);

  // input
  wire [7:0] input_0 = x[0+:8];
  logic [0:0] input_0_d1;
  wire [7:0] input_1 = x[8+:8];
  logic [0:0] input_1_d1;
  wire [7:0] input_2 = x[16+:8];
  logic [0:0] input_2_d1;
  wire [7:0] input_3 = x[24+:8];
  wire [7:0] input_4 = x[32+:8];
  wire [7:0] input_5 = x[40+:8];
  wire [7:0] input_6 = x[48+:8];
  logic [7:0] input_6_d1;
  logic [7:0] input_6_d2;
  wire [7:0] input_7 = x[56+:8];
  logic [0:0] input_7_d1;
  wire [7:0] input_8 = x[64+:8];
  wire [7:0] input_9 = x[72+:8];
  wire [7:0] input_10 = x[80+:8];
  wire [7:0] input_11 = x[88+:8];
  wire [7:0] input_12 = x[96+:8];
  logic [7:0] input_12_d1;
  wire [7:0] input_13 = x[104+:8];
  logic [7:0] input_13_d1;
  wire [7:0] input_14 = x[112+:8];
  wire [7:0] input_15 = x[120+:8];
  wire [7:0] input_16 = x[128+:8];
  wire [7:0] input_17 = x[136+:8];
  always_ff @(posedge clk)
    if (en) begin
      input_0_d1 <= input_0[0];
      input_1_d1 <= input_1[0];
      input_2_d1 <= input_2[0];
      input_6_d1 <= input_6;
      input_6_d2 <= input_6_d1;
      input_7_d1 <= input_7[0];
      input_12_d1 <= input_12;
      input_13_d1 <= input_13;
    end

  // sum
  logic [8:0] sum_18;
  nnet_add #(.BITS(9)) make_sum_18 (.a({1'h0, ~input_1[7], input_1[6:0]}), .b({1'h0, ~input_13[7], input_13[6:0]}), .carry(1'b0), .y(sum_18));
  logic [8:0] sum_19;
  nnet_add #(.BITS(9)) make_sum_19 (.a({1'h0, input_17[7], input_0[6:0]}), .b({1'h0, ~input_0[7], ~input_17[6:0]}), .carry(1'b0), .y(sum_19));
  logic [8:0] sum_19_d1;
  logic [8:0] sum_20;
  nnet_add #(.BITS(9)) make_sum_20 (.a({1'h0, ~input_2[7], input_2[6:0]}), .b({1'h0, ~input_9[7], input_9[6:0]}), .carry(1'b0), .y(sum_20));
  logic [8:0] sum_21;
  nnet_add #(.BITS(9)) make_sum_21 (.a({1'h0, input_5[7], input_3[6:0]}), .b({1'h0, ~input_3[7], ~input_5[6:0]}), .carry(1'b0), .y(sum_21));
  logic [8:0] sum_22;
  nnet_add #(.BITS(9)) make_sum_22 (.a({1'h0, input_9[7], input_4[6:0]}), .b({1'h0, ~input_4[7], ~input_9[6:0]}), .carry(1'b0), .y(sum_22));
  logic [1:0] sum_22_d1;
  logic [8:0] sum_23;
  nnet_add #(.BITS(9)) make_sum_23 (.a({1'h0, ~input_7[7], input_7[6:0]}), .b({1'h0, ~input_14[7], input_14[6:0]}), .carry(1'b0), .y(sum_23));
  logic [0:0] sum_23_d1;
  logic [0:0] sum_23_d2;
  logic [8:0] sum_24;
  nnet_add #(.BITS(9)) make_sum_24 (.a({1'h0, ~input_8[7], input_8[6:0]}), .b({1'h0, ~input_16[7], input_16[6:0]}), .carry(1'b0), .y(sum_24));
  logic [0:0] sum_24_d1;
  logic [8:0] sum_25;
  nnet_add #(.BITS(9)) make_sum_25 (.a({1'h0, ~input_8[7], input_8[6:0]}), .b({1'h0, ~input_11[7], input_11[6:0]}), .carry(1'b0), .y(sum_25));
  logic [2:0] sum_25_d1;
  logic [9:0] sum_26;
  nnet_add #(.BITS(10)) make_sum_26 (.a({1'h0, sum_21}), .b({2'h0, input_10[7], ~input_10[6:0]}), .carry(1'b0), .y(sum_26));
  logic [9:0] sum_26_d1;
  logic [9:0] sum_27;
  nnet_add #(.BITS(10)) make_sum_27 (.a({1'h0, sum_19_d1}), .b({1'h0, ~sum_26_d1[9:1]}), .carry(1'b0), .y(sum_27));
  logic [1:1] sum_27_d1;
  logic [9:0] sum_28;
  nnet_add #(.BITS(10)) make_sum_28 (.a({1'h0, sum_18}), .b({2'h0, ~input_11[7], input_11[6:0]}), .carry(1'b0), .y(sum_28));
  logic [9:0] sum_28_d1;
  logic [8:0] sum_29;
  nnet_add #(.BITS(9)) make_sum_29 (.a({1'h0, ~input_15[7], input_15[6:0]}), .b({1'h0, ~sum_23[8:1]}), .carry(1'b0), .y(sum_29));
  logic [8:0] sum_29_d1;
  logic [8:0] sum_29_d2;
  logic [8:0] sum_30;
  nnet_add #(.BITS(9)) make_sum_30 (.a({2'h0, input_14[6:0]}), .b({1'h0, ~input_14[7], input_2[7], ~input_2[6:1]}), .carry(1'b0), .y(sum_30));
  logic [0:0] sum_30_d1;
  logic [8:0] sum_31;
  nnet_add #(.BITS(9)) make_sum_31 (.a({1'h0, ~input_12[7], input_12[6:0]}), .b({1'h0, ~sum_30[8:1]}), .carry(1'b0), .y(sum_31));
  logic [8:0] sum_31_d1;
  logic [8:0] sum_32;
  nnet_add #(.BITS(9)) make_sum_32 (.a({2'h0, input_5[6:0]}), .b({1'h0, ~input_5[7], ~sum_22[8:2]}), .carry(1'b0), .y(sum_32));
  logic [8:0] sum_32_d1;
  logic [8:0] sum_33;
  nnet_add #(.BITS(9)) make_sum_33 (.a({2'h0, input_10[6:0]}), .b({1'h0, ~input_10[7], input_13[7], ~input_13[6:1]}), .carry(1'b0), .y(sum_33));
  logic [8:0] sum_34;
  nnet_add #(.BITS(9)) make_sum_34 (.a({2'h0, input_4[6:0]}), .b({1'h0, ~input_4[7], 1'h0, sum_25[8:3]}), .carry(1'b0), .y(sum_34));
  logic [8:0] sum_34_d1;
  logic [9:0] sum_35;
  nnet_add #(.BITS(10)) make_sum_35 (.a({1'h0, sum_21}), .b({1'h0, ~sum_20} ^ {2'h0, ~input_16[7], input_16[6:0]} ^ {2'h0, ~sum_19[8:1]}), .carry(1'b0), .y(sum_35));
  logic [9:0] sum_35_d1;
  logic [11:0] sum_36;
  nnet_add #(.BITS(12)) make_sum_36 (.a(12'h9f2), .b({3'h0, ~sum_20} & {4'h0, ~input_16[7], input_16[6:0]} | ({3'h0, ~sum_20} | {4'h0, ~input_16[7], input_16[6:0]}) & {4'h0, ~sum_19[8:1]}), .carry(1'b0), .y(sum_36));
  logic [11:0] sum_36_d1;
  logic [12:0] sum_37;
  nnet_add #(.BITS(13)) make_sum_37 (.a({1'h0, sum_23, 3'h0}), .b({4'h0, ~sum_18} ^ {5'h0, input_6[7], ~input_6[6:0]} ^ {5'h0, sum_24[8:1]}), .carry(1'b0), .y(sum_37));
  logic [12:0] sum_37_d1;
  logic [10:0] sum_38;
  nnet_add #(.BITS(11)) make_sum_38 (.a({1'h0, sum_22, 1'h0}), .b({2'h0, ~sum_18} & {3'h0, input_6[7], ~input_6[6:0]} | ({2'h0, ~sum_18} | {3'h0, input_6[7], ~input_6[6:0]}) & {3'h0, sum_24[8:1]}), .carry(1'b0), .y(sum_38));
  logic [10:0] sum_38_d1;
  logic [12:0] sum_39;
  nnet_add #(.BITS(13)) make_sum_39 (.a({4'h0, sum_28_d1[9:1]}), .b({1'h0, ~sum_28_d1, sum_35_d1[0], ~sum_19_d1[0]} ^ {2'h0, ~sum_29_d1, 2'h0} ^ {2'h0, sum_35_d1[9:1], 2'h0}), .carry(1'b0), .y(sum_39));
  logic [10:0] sum_40;
  nnet_add #(.BITS(11)) make_sum_40 (.a(sum_36_d1[11:1]), .b({1'h0, ~sum_28_d1} & {2'h0, ~sum_29_d1} | ({1'h0, ~sum_28_d1} | {2'h0, ~sum_29_d1}) & {2'h0, sum_35_d1[9:1]}), .carry(1'b0), .y(sum_40));
  logic [14:0] sum_41;
  nnet_add #(.BITS(15)) make_sum_41 (.a({1'h0, sum_37_d1, sum_24_d1}), .b({2'h0, sum_34_d1, sum_25_d1, sum_22_d1[0]} ^ {3'h0, ~sum_31_d1, sum_30_d1, ~input_2_d1, 1'h0} ^ {4'h0, ~sum_32_d1, sum_22_d1[1], 1'h0}), .carry(1'b0), .y(sum_41));
  logic [11:0] sum_42;
  nnet_add #(.BITS(12)) make_sum_42 (.a({1'h0, sum_38_d1}), .b({sum_34_d1, sum_25_d1} & {1'h0, ~sum_31_d1, sum_30_d1, ~input_2_d1} | ({sum_34_d1, sum_25_d1} | {1'h0, ~sum_31_d1, sum_30_d1, ~input_2_d1}) & {2'h0, ~sum_32_d1, sum_22_d1[1]}), .carry(1'b0), .y(sum_42));
  logic [16:0] sum_43;
  nnet_add #(.BITS(17)) make_sum_43 (.a({2'h0, sum_41}), .b({sum_39, sum_28_d1[0], sum_42[0], ~sum_27[0], sum_26_d1[0]} ^ {3'h0, sum_42[11:1], 3'h0} ^ {6'h0, ~sum_27[9:2], 3'h0}), .carry(1'b0), .y(sum_43));
  logic [16:0] sum_43_d1;
  logic [13:0] sum_44;
  nnet_add #(.BITS(14)) make_sum_44 (.a({sum_40, sum_36_d1[0], sum_23_d1, 1'h1}), .b({sum_39, sum_28_d1[0]} & {3'h0, sum_42[11:1]} | ({sum_39, sum_28_d1[0]} | {3'h0, sum_42[11:1]}) & {6'h0, ~sum_27[9:2]}), .carry(1'b0), .y(sum_44));
  logic [13:0] sum_44_d1;
  logic [17:0] sum_45;
  nnet_add #(.BITS(18)) make_sum_45 (.a({1'h0, sum_43_d1}), .b({sum_44_d1, 1'h0, ~sum_27_d1, 2'h1} ^ {8'h0, sum_29_d2, ~sum_23_d2} ^ {10'h0, input_6_d2[7], ~input_6_d2[6:0]}), .carry(1'b0), .y(sum_45));
  logic [0:0] sum_45_d1;
  logic [16:0] sum_46;
  nnet_add #(.BITS(17)) make_sum_46 (.a(sum_45[17:1]), .b({sum_44_d1[12:0], 1'h0, ~sum_27_d1, 2'h1} & {7'h0, sum_29_d2, ~sum_23_d2} | ({sum_44_d1[12:0], 1'h0, ~sum_27_d1, 2'h1} | {7'h0, sum_29_d2, ~sum_23_d2}) & {9'h0, input_6_d2[7], ~input_6_d2[6:0]}), .carry(1'b0), .y(sum_46));
  logic [16:0] sum_46_d1;
  logic [12:0] sum_47;
  nnet_add #(.BITS(13)) make_sum_47 (.a(13'heef), .b({3'h0, input_3[7], ~input_3[6:0], ~input_12[1:0]} ^ {5'h0, input_0[7], ~input_0[6:2], 2'h0} ^ {5'h0, input_12[7], ~input_12[6:2], 2'h0}), .carry(1'b0), .y(sum_47));
  logic [1:0] sum_47_d1;
  logic [7:0] sum_48;
  nnet_add #(.BITS(8)) make_sum_48 (.a({1'h0, ~input_4[7], input_4[6:1]}), .b({input_3[7], ~input_3[6:0]} & {2'h0, input_0[7], ~input_0[6:2]} | ({input_3[7], ~input_3[6:0]} | {2'h0, input_0[7], ~input_0[6:2]}) & {2'h0, input_12[7], ~input_12[6:2]}), .carry(1'b0), .y(sum_48));
  logic [9:0] sum_49;
  nnet_add #(.BITS(10)) make_sum_49 (.a({2'h0, ~input_8[7], input_8[6:0]}), .b({1'h0, input_17[7], ~input_17[6:0], input_15[0]} ^ {2'h0, ~input_15[7], input_15[6:1], 1'h0} ^ {3'h0, input_7[7], ~input_7[6:2], 1'h0}), .carry(1'b0), .y(sum_49));
  logic [2:0] sum_49_d1;
  logic [9:0] sum_50;
  nnet_add #(.BITS(10)) make_sum_50 (.a({3'h0, ~input_1[7], input_1[6:1]}), .b({input_17[7], ~input_17[6:0], 1'h0, ~input_7[1]} & {1'h0, ~input_15[7], input_15[6:1], 1'h0, ~input_7[1]} | ({input_17[7], ~input_17[6:0], 1'h0, ~input_7[1]} | {1'h0, ~input_15[7], input_15[6:1], 1'h0, ~input_7[1]}) & {2'h0, input_7[7], ~input_7[6:2], 2'h0}), .carry(1'b0), .y(sum_50));
  logic [9:0] sum_50_d1;
  logic [10:0] sum_51;
  nnet_add #(.BITS(11)) make_sum_51 (.a({1'h0, sum_33, ~input_13[0]}), .b({2'h0, ~sum_20} ^ {2'h0, ~sum_24} ^ {1'h0, sum_48, input_4[0], ~input_0[1]}), .carry(1'b0), .y(sum_51));
  logic [10:0] sum_51_d1;
  logic [10:0] sum_52;
  nnet_add #(.BITS(11)) make_sum_52 (.a(sum_47[12:2]), .b({2'h0, ~sum_20} & {2'h0, ~sum_24} | ({2'h0, ~sum_20} | {2'h0, ~sum_24}) & {1'h0, sum_48, input_4[0], ~input_0[1]}), .carry(1'b0), .y(sum_52));
  logic [10:0] sum_52_d1;
  logic [10:0] sum_53;
  nnet_add #(.BITS(11)) make_sum_53 (.a({2'h0, sum_33}), .b({1'h0, ~sum_18, ~sum_20[0]} ^ {1'h0, ~sum_24, 1'h0} ^ {2'h0, ~sum_20[8:1], 1'h0}), .carry(1'b0), .y(sum_53));
  logic [10:0] sum_53_d1;
  logic [9:0] sum_54;
  nnet_add #(.BITS(10)) make_sum_54 (.a({3'h0, sum_49[9:3]}), .b({1'h0, ~sum_18} & {1'h0, ~sum_24} | ({1'h0, ~sum_18} | {1'h0, ~sum_24}) & {2'h0, ~sum_20[8:1]}), .carry(1'b0), .y(sum_54));
  logic [9:0] sum_54_d1;
  logic [15:0] sum_55;
  nnet_add #(.BITS(16)) make_sum_55 (.a({2'h0, sum_54_d1, sum_49_d1, ~input_7_d1}), .b({1'h0, sum_51_d1, ~input_0_d1, sum_53_d1[0], ~sum_22_d1} ^ {3'h0, sum_53_d1[10:1], 3'h0} ^ {5'h0, sum_32_d1[8:1], 3'h0}), .carry(1'b0), .y(sum_55));
  logic [0:0] sum_55_d1;
  logic [13:0] sum_56;
  nnet_add #(.BITS(14)) make_sum_56 (.a({sum_52_d1, sum_47_d1, 1'h1}), .b({sum_51_d1, ~input_0_d1, 1'h0, sum_32_d1[0]} & {2'h0, sum_53_d1[10:1], 1'h0, sum_32_d1[0]} | ({sum_51_d1, ~input_0_d1, 1'h0, sum_32_d1[0]} | {2'h0, sum_53_d1[10:1], 1'h0, sum_32_d1[0]}) & {4'h0, sum_32_d1[8:1], 2'h0}), .carry(1'b0), .y(sum_56));
  logic [12:0] sum_57;
  nnet_add #(.BITS(13)) make_sum_57 (.a({5'h0, ~input_12_d1[7], input_12_d1[6:0]}), .b({1'h0, ~sum_34_d1, ~sum_25_d1} ^ {2'h0, ~sum_31_d1, sum_30_d1, ~input_2_d1} ^ {5'h0, input_13_d1[7], ~input_13_d1[6:0]}), .carry(1'b0), .y(sum_57));
  logic [11:0] sum_58;
  nnet_add #(.BITS(12)) make_sum_58 (.a({1'h0, sum_50_d1, input_1_d1}), .b({~sum_34_d1, ~sum_25_d1} & {1'h0, ~sum_31_d1, sum_30_d1, ~input_2_d1} | ({~sum_34_d1, ~sum_25_d1} | {1'h0, ~sum_31_d1, sum_30_d1, ~input_2_d1}) & {4'h0, input_13_d1[7], ~input_13_d1[6:0]}), .carry(1'b0), .y(sum_58));
  logic [16:0] sum_59;
  nnet_add #(.BITS(17)) make_sum_59 (.a({4'h0, sum_57}), .b({sum_56, ~input_13_d1[0], 1'h1, ~sum_26_d1[0]} ^ {4'h0, sum_58, 1'h0} ^ {6'h0, sum_27, 1'h0}), .carry(1'b0), .y(sum_59));
  logic [16:0] sum_59_d1;
  logic [0:0] sum_59_d2;
  logic [14:0] sum_60;
  nnet_add #(.BITS(15)) make_sum_60 (.a(sum_55[15:1]), .b({sum_56[12:0], ~input_13_d1[0], 1'h1} & {3'h0, sum_58} | ({sum_56[12:0], ~input_13_d1[0], 1'h1} | {3'h0, sum_58}) & {5'h0, sum_27}), .carry(1'b0), .y(sum_60));
  logic [14:0] sum_60_d1;
  logic [15:0] sum_61;
  nnet_add #(.BITS(16)) make_sum_61 (.a({sum_60_d1, sum_55_d1}), .b(sum_59_d1[16:1]), .carry(1'b0), .y(sum_61));
  logic [15:0] sum_61_d1;
  always_ff @(posedge clk)
    if (en) begin
      sum_19_d1 <= sum_19;
      sum_22_d1 <= sum_22[1:0];
      sum_23_d1 <= sum_23[0];
      sum_23_d2 <= sum_23_d1;
      sum_24_d1 <= sum_24[0];
      sum_25_d1 <= sum_25[2:0];
      sum_26_d1 <= sum_26;
      sum_27_d1 <= sum_27[1];
      sum_28_d1 <= sum_28;
      sum_29_d1 <= sum_29;
      sum_29_d2 <= sum_29_d1;
      sum_30_d1 <= sum_30[0];
      sum_31_d1 <= sum_31;
      sum_32_d1 <= sum_32;
      sum_34_d1 <= sum_34;
      sum_35_d1 <= sum_35;
      sum_36_d1 <= sum_36;
      sum_37_d1 <= sum_37;
      sum_38_d1 <= sum_38;
      sum_43_d1 <= sum_43;
      sum_44_d1 <= sum_44;
      sum_45_d1 <= sum_45[0];
      sum_46_d1 <= sum_46;
      sum_47_d1 <= sum_47[1:0];
      sum_49_d1 <= sum_49[2:0];
      sum_50_d1 <= sum_50;
      sum_51_d1 <= sum_51;
      sum_52_d1 <= sum_52;
      sum_53_d1 <= sum_53;
      sum_54_d1 <= sum_54;
      sum_55_d1 <= sum_55[0];
      sum_59_d1 <= sum_59;
      sum_59_d2 <= sum_59_d1[0];
      sum_60_d1 <= sum_60;
      sum_61_d1 <= sum_61;
    end

  assign y[0+:18] = {sum_46_d1, sum_45_d1};
  assign y[18+:18] = {sum_61_d1[15], sum_61_d1, sum_59_d2};
endmodule
/* verilator lint_on UNUSEDSIGNAL */
