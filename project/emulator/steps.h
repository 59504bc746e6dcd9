// The layers in their order. program.h explains the columns.
#include "kernels.h"

using nnet::cpu::role;

static nnet::cpu::step nnet_steps[] = {
    // role, kernel, place of the constants, {place, size and bytes of a value} of the result, {places of the operands}
    {role::input, {}, 0, {0, 2738, 2}, {}}, // x
    {role::if_recorded, Conv_3_window_kernel, 0, {5504, 24642, 2}, {0}}, // Conv_3_window
    {role::layer, Conv_3_kernel, 0, {5504, 2738, 4}, {0}}, // Conv_3
    {role::layer, QuantizeLinear_5_kernel, 128, {0, 2738, 2}, {5504}}, // QuantizeLinear_5
    {role::if_recorded, Conv_3_window_kernel, 0, {5504, 24642, 2}, {0}}, // Conv_8_window
    {role::layer, Conv_8_kernel, 640, {5504, 2738, 4}, {0}}, // Conv_8
    {role::layer, QuantizeLinear_5_kernel, 384, {0, 2738, 2}, {5504}}, // QuantizeLinear_10
    {role::output, {}, 0, {0, 2738, 2}, {0}}, // DequantizeLinear_11_out0
};

// The bytes of the constants, of the tensors, and of the kernels' scratch memory.
static nnet::cpu::program<1> nnet_program(nnet_steps, 768, 54848, 197888);
