// The arithmetic of one lane. Its outputs follow its inputs by 3 cycle(s) with `en`.
// A port holds its first value in the low bits. NAME_dN is NAME, N cycles ago.
/* verilator lint_off UNUSEDSIGNAL */  // rounding and narrow ranges leave bits unread
module myproject_adders_Conv_8 (
    input  logic [143:0] x,
    output logic [35:0] y,
    input  logic clk,
    input  logic en
);

  // input
  wire [7:0] input_0 = x[0+:8];
  logic [2:0] input_0_d1;
  wire [7:0] input_1 = x[8+:8];
  wire [7:0] input_2 = x[16+:8];
  logic [2:0] input_2_d1;
  logic [0:0] input_2_d2;
  wire [7:0] input_3 = x[24+:8];
  wire [7:0] input_4 = x[32+:8];
  wire [7:0] input_5 = x[40+:8];
  logic [0:0] input_5_d1;
  wire [7:0] input_6 = x[48+:8];
  wire [7:0] input_7 = x[56+:8];
  wire [7:0] input_8 = x[64+:8];
  wire [7:0] input_9 = x[72+:8];
  wire [7:0] input_10 = x[80+:8];
  wire [7:0] input_11 = x[88+:8];
  wire [7:0] input_12 = x[96+:8];
  wire [7:0] input_13 = x[104+:8];
  wire [7:0] input_14 = x[112+:8];
  wire [7:0] input_15 = x[120+:8];
  logic [0:0] input_15_d1;
  wire [7:0] input_16 = x[128+:8];
  wire [7:0] input_17 = x[136+:8];
  always_ff @(posedge clk)
    if (en) begin
      input_0_d1 <= input_0[2:0];
      input_2_d1 <= input_2[2:0];
      input_2_d2 <= input_2_d1[0];
      input_5_d1 <= input_5[0];
      input_15_d1 <= input_15[0];
    end

  // sum
  logic [8:0] sum_18;
  nnet_add #(.BITS(9)) make_sum_18 (.a({1'h0, input_1}), .b({1'h0, ~input_3}), .carry(1'b0), .y(sum_18));
  logic [1:0] sum_18_d1;
  logic [8:0] sum_19;
  nnet_add #(.BITS(9)) make_sum_19 (.a({1'h0, input_4}), .b({1'h0, input_16}), .carry(1'b0), .y(sum_19));
  logic [1:0] sum_19_d1;
  logic [8:0] sum_20;
  nnet_add #(.BITS(9)) make_sum_20 (.a({1'h0, input_2}), .b({2'h0, input_0[7:1]}), .carry(1'b0), .y(sum_20));
  logic [8:0] sum_21;
  nnet_add #(.BITS(9)) make_sum_21 (.a({1'h0, input_5}), .b({1'h0, ~input_10}), .carry(1'b0), .y(sum_21));
  logic [8:0] sum_21_d1;
  logic [8:0] sum_22;
  nnet_add #(.BITS(9)) make_sum_22 (.a({1'h0, input_7}), .b({1'h0, input_14}), .carry(1'b0), .y(sum_22));
  logic [1:0] sum_22_d1;
  logic [8:0] sum_23;
  nnet_add #(.BITS(9)) make_sum_23 (.a({1'h0, input_9}), .b({1'h0, input_12}), .carry(1'b0), .y(sum_23));
  logic [8:0] sum_24;
  nnet_add #(.BITS(9)) make_sum_24 (.a({1'h0, input_17}), .b({2'h0, ~input_6[7:1]}), .carry(1'b0), .y(sum_24));
  logic [9:0] sum_25;
  nnet_add #(.BITS(10)) make_sum_25 (.a({1'h0, sum_19}), .b({3'h0, sum_18[8:2]}), .carry(1'b0), .y(sum_25));
  logic [9:0] sum_25_d1;
  logic [10:0] sum_26;
  nnet_add #(.BITS(11)) make_sum_26 (.a({1'h0, sum_20, input_0[0]}), .b({1'h0, ~sum_24, input_6[0]}), .carry(1'b0), .y(sum_26));
  logic [10:0] sum_26_d1;
  logic [10:0] sum_27;
  nnet_add #(.BITS(11)) make_sum_27 (.a({sum_25_d1, sum_18_d1[1]}), .b({2'h0, ~sum_21_d1}), .carry(1'b0), .y(sum_27));
  logic [8:0] sum_28;
  nnet_add #(.BITS(9)) make_sum_28 (.a({1'h0, input_1}), .b({1'h0, input_3}), .carry(1'b0), .y(sum_28));
  logic [8:0] sum_29;
  nnet_add #(.BITS(9)) make_sum_29 (.a({1'h0, input_5}), .b({1'h0, ~input_13}), .carry(1'b0), .y(sum_29));
  logic [8:0] sum_30;
  nnet_add #(.BITS(9)) make_sum_30 (.a({1'h0, input_8}), .b({1'h0, ~input_14}), .carry(1'b0), .y(sum_30));
  logic [1:0] sum_30_d1;
  logic [9:0] sum_31;
  nnet_add #(.BITS(10)) make_sum_31 (.a({1'h0, sum_23}), .b({2'h0, ~input_11}), .carry(1'b0), .y(sum_31));
  logic [9:0] sum_31_d1;
  logic [8:0] sum_32;
  nnet_add #(.BITS(9)) make_sum_32 (.a({1'h0, input_8}), .b({2'h0, input_11[7:1]}), .carry(1'b0), .y(sum_32));
  logic [9:0] sum_33;
  nnet_add #(.BITS(10)) make_sum_33 (.a({1'h0, sum_29}), .b({3'h0, sum_30[8:2]}), .carry(1'b0), .y(sum_33));
  logic [9:0] sum_33_d1;
  logic [8:0] sum_34;
  nnet_add #(.BITS(9)) make_sum_34 (.a({1'h0, input_10}), .b({3'h0, ~input_15[7:2]}), .carry(1'b0), .y(sum_34));
  logic [9:0] sum_35;
  nnet_add #(.BITS(10)) make_sum_35 (.a({1'h0, sum_22}), .b({5'h0, ~input_0[7:3]}), .carry(1'b0), .y(sum_35));
  logic [9:0] sum_35_d1;
  logic [8:0] sum_36;
  nnet_add #(.BITS(9)) make_sum_36 (.a({1'h0, input_2}), .b({1'h0, ~input_11} ^ {1'h0, ~input_17} ^ {2'h0, input_9[7:1]}), .carry(1'b0), .y(sum_36));
  logic [9:0] sum_37;
  nnet_add #(.BITS(10)) make_sum_37 (.a(10'h2d0), .b({2'h0, ~input_11} & {2'h0, ~input_17} | ({2'h0, ~input_11} | {2'h0, ~input_17}) & {3'h0, input_9[7:1]}), .carry(1'b0), .y(sum_37));
  logic [8:0] sum_38;
  nnet_add #(.BITS(9)) make_sum_38 (.a({1'h0, input_15}), .b({1'h0, ~input_6} ^ {1'h0, ~input_12} ^ {1'h0, ~input_14}), .carry(1'b0), .y(sum_38));
  logic [8:0] sum_39;
  nnet_add #(.BITS(9)) make_sum_39 (.a({3'h0, input_7[7:2]}), .b({1'h0, ~input_6} & {1'h0, ~input_12} | ({1'h0, ~input_6} | {1'h0, ~input_12}) & {1'h0, ~input_14}), .carry(1'b0), .y(sum_39));
  logic [9:0] sum_40;
  nnet_add #(.BITS(10)) make_sum_40 (.a({1'h0, input_10, 1'h0}), .b({2'h0, ~input_13} ^ {3'h0, ~input_5[7:1]} ^ {3'h0, input_15[7:1]}), .carry(1'b0), .y(sum_40));
  logic [8:0] sum_41;
  nnet_add #(.BITS(9)) make_sum_41 (.a({1'h0, input_17}), .b({1'h0, ~input_13} & {2'h0, ~input_5[7:1]} | ({1'h0, ~input_13} | {2'h0, ~input_5[7:1]}) & {2'h0, input_15[7:1]}), .carry(1'b0), .y(sum_41));
  logic [8:0] sum_41_d1;
  logic [10:0] sum_42;
  nnet_add #(.BITS(11)) make_sum_42 (.a({1'h0, sum_36, input_9[0]}), .b({1'h0, ~sum_28, ~sum_21[0]} ^ {2'h0, ~sum_21[8:1], 1'h0} ^ {3'h0, sum_19[8:2], 1'h0}), .carry(1'b0), .y(sum_42));
  logic [10:0] sum_42_d1;
  logic [10:0] sum_43;
  nnet_add #(.BITS(11)) make_sum_43 (.a({1'h0, sum_37}), .b({2'h0, ~sum_28} & {3'h0, ~sum_21[8:1]} | ({2'h0, ~sum_28} | {3'h0, ~sum_21[8:1]}) & {4'h0, sum_19[8:2]}), .carry(1'b0), .y(sum_43));
  logic [10:0] sum_43_d1;
  logic [13:0] sum_44;
  nnet_add #(.BITS(14)) make_sum_44 (.a({4'h0, sum_20, input_0[0]}), .b({1'h0, sum_39, input_7[1:0], sum_40[1:0]} ^ {2'h0, ~sum_32, ~input_11[0], 2'h0} ^ {4'h0, sum_40[9:2], 2'h0}), .carry(1'b0), .y(sum_44));
  logic [13:0] sum_44_d1;
  logic [10:0] sum_45;
  nnet_add #(.BITS(11)) make_sum_45 (.a({2'h0, sum_38}), .b({sum_39, input_7[1:0]} & {1'h0, ~sum_32, ~input_11[0]} | ({sum_39, input_7[1:0]} | {1'h0, ~sum_32, ~input_11[0]}) & {3'h0, sum_40[9:2]}), .carry(1'b0), .y(sum_45));
  logic [10:0] sum_45_d1;
  logic [9:0] sum_46;
  nnet_add #(.BITS(10)) make_sum_46 (.a({sum_20, input_0[0]}), .b({2'h0, ~input_16}), .carry(1'b0), .y(sum_46));
  logic [9:0] sum_46_d1;
  logic [12:0] sum_47;
  nnet_add #(.BITS(13)) make_sum_47 (.a({1'h0, sum_42_d1, sum_19_d1[0]}), .b({1'h0, ~sum_35_d1, input_0_d1[2:1]} ^ {2'h0, sum_45_d1} ^ {2'h0, sum_44_d1[13:3]}), .carry(1'b0), .y(sum_47));
  logic [14:0] sum_48;
  nnet_add #(.BITS(15)) make_sum_48 (.a({sum_43_d1, 1'h0, sum_19_d1[1], 2'h1}), .b({1'h0, ~sum_35_d1, input_0_d1[2:1], 1'h0, input_0_d1[0]} & {2'h0, sum_45_d1, 1'h0, input_0_d1[0]} | ({1'h0, ~sum_35_d1, input_0_d1[2:1], 1'h0, input_0_d1[0]} | {2'h0, sum_45_d1, 1'h0, input_0_d1[0]}) & {2'h0, sum_44_d1[13:3], 2'h0}), .carry(1'b0), .y(sum_48));
  logic [12:0] sum_49;
  nnet_add #(.BITS(13)) make_sum_49 (.a({2'h0, sum_41_d1, 1'h0, ~input_5_d1}), .b({1'h0, ~sum_25_d1, ~sum_18_d1} ^ {3'h0, sum_31_d1} ^ {3'h0, sum_46_d1}), .carry(1'b0), .y(sum_49));
  logic [11:0] sum_50;
  nnet_add #(.BITS(12)) make_sum_50 (.a({1'h0, sum_33_d1, sum_30_d1[1]}), .b({~sum_25_d1, ~sum_18_d1} & {2'h0, sum_31_d1} | ({~sum_25_d1, ~sum_18_d1} | {2'h0, sum_31_d1}) & {2'h0, sum_46_d1}), .carry(1'b0), .y(sum_50));
  logic [17:0] sum_51;
  nnet_add #(.BITS(18)) make_sum_51 (.a({3'h0, sum_27, sum_18_d1[0], 3'h0}), .b({1'h0, sum_47, sum_44_d1[2:0], input_15_d1} ^ {5'h0, sum_49} ^ {5'h0, sum_50, sum_30_d1[0]}), .carry(1'b0), .y(sum_51));
  logic [17:0] sum_51_d1;
  logic [0:0] sum_51_d2;
  logic [16:0] sum_52;
  nnet_add #(.BITS(17)) make_sum_52 (.a({sum_48, 2'h1}), .b({sum_47, sum_44_d1[2:0], input_15_d1} & {4'h0, sum_49} | ({sum_47, sum_44_d1[2:0], input_15_d1} | {4'h0, sum_49}) & {4'h0, sum_50, sum_30_d1[0]}), .carry(1'b0), .y(sum_52));
  logic [16:0] sum_52_d1;
  logic [16:0] sum_53;
  nnet_add #(.BITS(17)) make_sum_53 (.a(sum_52_d1), .b(sum_51_d1[17:1]), .carry(1'b0), .y(sum_53));
  logic [16:0] sum_53_d1;
  logic [10:0] sum_54;
  nnet_add #(.BITS(11)) make_sum_54 (.a({3'h0, input_15}), .b({3'h0, ~input_1} ^ 11'h5e1 ^ {9'h0, input_2[7:6]}), .carry(1'b0), .y(sum_54));
  logic [7:0] sum_55;
  nnet_add #(.BITS(8)) make_sum_55 (.a({4'h0, input_4[7:4]}), .b(~input_1 & 8'he1 | (~input_1 | 8'he1) & {6'h0, input_2[7:6]}), .carry(1'b0), .y(sum_55));
  logic [13:0] sum_56;
  nnet_add #(.BITS(14)) make_sum_56 (.a({sum_54, input_2[5:3]}), .b({3'h0, ~sum_18, ~sum_24[0], ~input_15[0]} ^ {3'h0, sum_34, 2'h0} ^ {4'h0, ~sum_24[8:1], 2'h0}), .carry(1'b0), .y(sum_56));
  logic [13:0] sum_56_d1;
  logic [12:0] sum_57;
  nnet_add #(.BITS(13)) make_sum_57 (.a({1'h0, sum_55, input_4[3:0]}), .b({1'h0, ~sum_18, 1'h0, ~input_15[1], input_6[0]} & {1'h0, sum_34, 1'h0, ~input_15[1], input_6[0]} | ({1'h0, ~sum_18, 1'h0, ~input_15[1], input_6[0]} | {1'h0, sum_34, 1'h0, ~input_15[1], input_6[0]}) & {2'h0, ~sum_24[8:1], 3'h0}), .carry(1'b0), .y(sum_57));
  logic [12:0] sum_57_d1;
  logic [11:0] sum_58;
  nnet_add #(.BITS(12)) make_sum_58 (.a({1'h0, sum_34, ~input_15[1:0]}), .b({1'h0, ~sum_32, ~input_11[0], ~sum_23[0]} ^ {3'h0, ~sum_23[8:1], 1'h0} ^ {4'h0, sum_22[8:2], 1'h0}), .carry(1'b0), .y(sum_58));
  logic [11:0] sum_58_d1;
  logic [9:0] sum_59;
  nnet_add #(.BITS(10)) make_sum_59 (.a({1'h0, sum_28}), .b({~sum_32, ~input_11[0]} & {2'h0, ~sum_23[8:1]} | ({~sum_32, ~input_11[0]} | {2'h0, ~sum_23[8:1]}) & {3'h0, sum_22[8:2]}), .carry(1'b0), .y(sum_59));
  logic [9:0] sum_59_d1;
  logic [8:0] sum_60;
  nnet_add #(.BITS(9)) make_sum_60 (.a({1'h0, input_16}), .b({1'h0, ~input_8}), .carry(1'b0), .y(sum_60));
  logic [8:0] sum_60_d1;
  logic [13:0] sum_61;
  nnet_add #(.BITS(14)) make_sum_61 (.a({1'h0, sum_57_d1}), .b({1'h0, sum_26_d1, input_0_d1[1:0]} ^ {2'h0, ~sum_31_d1, 2'h0} ^ {1'h0, ~sum_35_d1, input_0_d1[2], 2'h0}), .carry(1'b0), .y(sum_61));
  logic [11:0] sum_62;
  nnet_add #(.BITS(12)) make_sum_62 (.a({1'h0, sum_56_d1[13:3]}), .b({1'h0, sum_26_d1} & {2'h0, ~sum_31_d1} | ({1'h0, sum_26_d1} | {2'h0, ~sum_31_d1}) & {1'h0, ~sum_35_d1, input_0_d1[2]}), .carry(1'b0), .y(sum_62));
  logic [14:0] sum_63;
  nnet_add #(.BITS(15)) make_sum_63 (.a({2'h0, sum_58_d1, sum_22_d1[0]}), .b({1'h0, ~sum_33_d1, ~sum_30_d1, sum_60_d1[1:0]} ^ {3'h0, ~sum_26_d1[10:1], 2'h0} ^ {6'h0, sum_60_d1[8:2], 2'h0}), .carry(1'b0), .y(sum_63));
  logic [12:0] sum_64;
  nnet_add #(.BITS(13)) make_sum_64 (.a({1'h0, sum_59_d1, 1'h0, sum_22_d1[1]}), .b({~sum_33_d1[8:0], ~sum_30_d1, 1'h0, ~sum_26_d1[0]} & {1'h0, ~sum_26_d1[10:1], 1'h0, ~sum_26_d1[0]} | ({~sum_33_d1[8:0], ~sum_30_d1, 1'h0, ~sum_26_d1[0]} | {1'h0, ~sum_26_d1[10:1], 1'h0, ~sum_26_d1[0]}) & {4'h0, sum_60_d1[8:2], 2'h0}), .carry(1'b0), .y(sum_64));
  logic [17:0] sum_65;
  nnet_add #(.BITS(18)) make_sum_65 (.a({3'h0, sum_63}), .b({1'h0, sum_61, 1'h1, sum_64[0], sum_18_d1[0]} ^ {4'h0, sum_64[12:1], 2'h0} ^ {6'h0, sum_27[10:1], 2'h0}), .carry(1'b0), .y(sum_65));
  logic [17:0] sum_65_d1;
  logic [16:0] sum_66;
  nnet_add #(.BITS(17)) make_sum_66 (.a({sum_62, sum_56_d1[2:0], input_2_d1[2:1]}), .b({sum_61, 2'h2, sum_27[0]} & {3'h0, sum_64[12:1], 1'h0, sum_27[0]} | ({sum_61, 2'h2, sum_27[0]} | {3'h0, sum_64[12:1], 1'h0, sum_27[0]}) & {5'h0, sum_27[10:1], 2'h0}), .carry(1'b0), .y(sum_66));
  logic [16:0] sum_66_d1;
  logic [17:0] sum_67;
  nnet_add #(.BITS(18)) make_sum_67 (.a(sum_65_d1), .b({sum_66_d1, input_2_d2}), .carry(1'b0), .y(sum_67));
  logic [17:0] sum_67_d1;
  always_ff @(posedge clk)
    if (en) begin
      sum_18_d1 <= sum_18[1:0];
      sum_19_d1 <= sum_19[1:0];
      sum_21_d1 <= sum_21;
      sum_22_d1 <= sum_22[1:0];
      sum_25_d1 <= sum_25;
      sum_26_d1 <= sum_26;
      sum_30_d1 <= sum_30[1:0];
      sum_31_d1 <= sum_31;
      sum_33_d1 <= sum_33;
      sum_35_d1 <= sum_35;
      sum_41_d1 <= sum_41;
      sum_42_d1 <= sum_42;
      sum_43_d1 <= sum_43;
      sum_44_d1 <= sum_44;
      sum_45_d1 <= sum_45;
      sum_46_d1 <= sum_46;
      sum_51_d1 <= sum_51;
      sum_51_d2 <= sum_51_d1[0];
      sum_52_d1 <= sum_52;
      sum_53_d1 <= sum_53;
      sum_56_d1 <= sum_56;
      sum_57_d1 <= sum_57;
      sum_58_d1 <= sum_58;
      sum_59_d1 <= sum_59;
      sum_60_d1 <= sum_60;
      sum_65_d1 <= sum_65;
      sum_66_d1 <= sum_66;
      sum_67_d1 <= sum_67;
    end

  assign y[0+:18] = {sum_53_d1, sum_51_d2};
  assign y[18+:18] = sum_67_d1;
endmodule
/* verilator lint_on UNUSEDSIGNAL */
