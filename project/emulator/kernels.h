// A kernel for each structure of layer. Each struct `constants` is the layout of a layer's part of constants.bin.
#include "../firmware/nnet_utils/emulator/program.h"

#include "../firmware/nnet_utils/emulator/matvec.h"
#include "../firmware/nnet_utils/nnet_requantize.h"
#include "../firmware/nnet_utils/nnet_window.h"

namespace {

// Also runs Conv_8_window.
struct Conv_3_window_config : nnet::cpu::config {
    typedef std::int16_t in_t;
    typedef std::int16_t out_t;
    static const int rows = 37, columns = 37, channels = 2;
    static const int out_rows = 37, out_columns = 37;
    static const int row_taps = 3, column_taps = 3;
    static const bool fills = true;
    static out_t fill() { return 0; }
    static int row(int output, int tap) { return nnet::inside_or_fill<37>(output + tap - 1); }
    static int column(int output, int tap) { return nnet::inside_or_fill<37>(output + tap - 1); }
};

void Conv_3_window_run(const nnet::cpu::step &layer, char *workspace) {
    typedef Conv_3_window_config C;
    nnet::window<C>(layer.input<C::in_t>(workspace, 0), layer.output<C::out_t>(workspace));
}
constexpr nnet::cpu::kernel Conv_3_window_kernel = {Conv_3_window_run, nullptr};

struct Conv_3_config : nnet::cpu::config {
    typedef std::int16_t in_t;
    typedef std::int32_t out_t;
    struct constants {
        alignas(64) std::int16_t weight[2][18];
    };
    static const constants &stored() { return nnet::cpu::constants<constants>(); }
    static const int vectors = 1369, matrices = 1;
    static const int n_in = 18, n_out = 2;
    static const bool signed_input = true;
    static const int input_bits = 8;
    static const int signed_weight_bits = 8;
    static const bool unit_weights = false;
    static const bool bipolar_weights = false;
    typedef std::int32_t accumulator_t;
    typedef std::int16_t operand_t;
    static const bool has_window = true;
    static const int rows = 37, columns = 37, channels = 2;
    static const int out_rows = 37, out_columns = 37;
    static const int row_taps = 3, column_taps = 3;
    static const bool fills = true;
    static operand_t fill() { return 0; }
    static std::int16_t weight(int, int lane, int, int tap) { return stored().weight[lane][tap]; }
    static int row(int output, int tap) { return nnet::inside_or_fill<37>(output + tap - 1); }
    static int column(int output, int tap) { return nnet::inside_or_fill<37>(output + tap - 1); }
};

void Conv_3_run(const nnet::cpu::step &layer, char *workspace) {
    typedef Conv_3_config C;
    nnet::cpu::matvec<C>(layer.input<C::in_t>(workspace, 0), layer.output<C::out_t>(workspace));
}
constexpr nnet::cpu::kernel Conv_3_kernel = {Conv_3_run, nnet::cpu::prepare_matvec<Conv_3_config>};

// Also runs QuantizeLinear_10.
struct QuantizeLinear_5_config : nnet::cpu::config {
    typedef std::int32_t in_t;
    typedef std::int16_t out_t;
    struct constants {
        alignas(64) std::int32_t starts;
        alignas(64) std::int32_t multiplier[2];
        alignas(64) std::int32_t bias[2];
        alignas(64) std::int16_t number8;
    };
    static const constants &stored() { return nnet::cpu::constants<constants>(); }
    static const int rows = 37, columns = 37;
    static const int channels = 2;
    typedef nnet::by_rescaling form;
    typedef std::int64_t accumulator_t;
    static int shift() { return stored().number8; }
    static const int tie_parity = 0;
    static const int segments = 1, search_levels = 0;
    static out_t narrowed(accumulator_t y) { return out_t(y); }
    static std::int16_t row_class(int) { return 0; }
    static std::int16_t column_class(int) { return 0; }
    static std::int32_t starts(int, int, int, int) { return stored().starts; }
    static std::int32_t multiplier(int, int, int, int lane) { return stored().multiplier[lane]; }
    static std::int32_t bias(int, int, int, int lane) { return stored().bias[lane]; }
    static std::int16_t tie(int, int, int, int) { return 0; }
    static std::int16_t floor(int, int, int, int) { return 0; }
    static std::int16_t ceiling(int, int, int, int) { return 255; }
};

void QuantizeLinear_5_run(const nnet::cpu::step &layer, char *workspace) {
    typedef QuantizeLinear_5_config C;
    nnet::requantize<C>(layer.input<C::in_t>(workspace, 0), layer.output<C::out_t>(workspace));
}
constexpr nnet::cpu::kernel QuantizeLinear_5_kernel = {QuantizeLinear_5_run, nullptr};

struct Conv_8_config : nnet::cpu::config {
    typedef std::int16_t in_t;
    typedef std::int32_t out_t;
    struct constants {
        alignas(64) std::int16_t weight[2][18];
    };
    static const constants &stored() { return nnet::cpu::constants<constants>(); }
    static const int vectors = 1369, matrices = 1;
    static const int n_in = 18, n_out = 2;
    static const bool signed_input = false;
    static const int input_bits = 8;
    static const int signed_weight_bits = 8;
    static const bool unit_weights = false;
    static const bool bipolar_weights = false;
    typedef std::int32_t accumulator_t;
    typedef std::int16_t operand_t;
    static const bool has_window = true;
    static const int rows = 37, columns = 37, channels = 2;
    static const int out_rows = 37, out_columns = 37;
    static const int row_taps = 3, column_taps = 3;
    static const bool fills = true;
    static operand_t fill() { return 0; }
    static std::int16_t weight(int, int lane, int, int tap) { return stored().weight[lane][tap]; }
    static int row(int output, int tap) { return nnet::inside_or_fill<37>(output + tap - 1); }
    static int column(int output, int tap) { return nnet::inside_or_fill<37>(output + tap - 1); }
};

void Conv_8_run(const nnet::cpu::step &layer, char *workspace) {
    typedef Conv_8_config C;
    nnet::cpu::matvec<C>(layer.input<C::in_t>(workspace, 0), layer.output<C::out_t>(workspace));
}
constexpr nnet::cpu::kernel Conv_8_kernel = {Conv_8_run, nnet::cpu::prepare_matvec<Conv_8_config>};

} // namespace
