// Binds products and memories to the cells that the estimate counted. Left alone, Vitis gives even the smallest
// multiply-add a DSP. A pragma takes no template argument for a word, so a layer's config names one of these tags.
#ifndef NNET_CELLS_H
#define NNET_CELLS_H

namespace nnet {

struct in_registers {};
struct in_luts {};
struct in_blocks {};
struct in_ultras {};
struct in_dsps {};
struct in_shifters {};

// Operands are cast first, because a native product is only as wide as they are. Synthesis drops the copied sign bits.
// Without a tag, the tool chooses.
template <class Result, class A, class B>
Result multiply(A a, B b) {
#pragma HLS inline
    return Result(Result(a) * Result(b));
}

template <class Result, class A, class B>
Result multiply(A a, B b, in_luts) {
#pragma HLS inline
    const auto product = Result(a) * Result(b);
#pragma HLS bind_op variable=product op=mul impl=fabric
    return Result(product);
}

template <class Result, class A, class B>
Result multiply(A a, B b, in_dsps) {
#pragma HLS inline
    const auto product = Result(a) * Result(b);
#pragma HLS bind_op variable=product op=mul impl=dsp
    return Result(product);
}

// For a `b` that is zero or a power of two, with either sign.
template <class Result, class A, class B>
Result multiply(A a, B b, in_shifters) {
#pragma HLS inline
    const Result magnitude = b < 0 ? Result(-Result(b)) : Result(b);
    Result shifted = 0;
    constexpr int bits = B::width < Result::width ? B::width : Result::width - 1;
    for (int bit = 0; bit < bits; ++bit) {
#pragma HLS unroll
        if (((magnitude >> bit) & 1) != 0)
            shifted = Result(a) * Result(Result(1) << bit);
    }
    return b < 0 ? Result(-shifted) : shifted;
}

// For addresses, which are worth no DSP.
template <int Stride>
int times(int index) {
#pragma HLS inline
    return multiply<int>(index, Stride, in_luts());
}

// An array that is read at most once and written at most once in a cycle.
template <class T, int Depth>
void bind_ram(T (&ram)[Depth], in_registers) {
#pragma HLS inline
#pragma HLS array_partition variable=ram type=complete dim=1
    (void)ram;
}

template <class T, int Depth>
void bind_ram(T (&ram)[Depth], in_luts) {
#pragma HLS inline
#pragma HLS bind_storage variable=ram type=ram_s2p impl=lutram
    (void)ram;
}

template <class T, int Depth>
void bind_ram(T (&ram)[Depth], in_blocks) {
#pragma HLS inline
#pragma HLS bind_storage variable=ram type=ram_s2p impl=bram
    (void)ram;
}

// Vivado pipelines a cascade of UltraRAMs only with registers that directly follow the memory.
template <class T, int Depth>
void bind_ram(T (&ram)[Depth], in_ultras) {
#pragma HLS inline
#pragma HLS bind_storage variable=ram type=ram_s2p impl=uram latency=3
    (void)ram;
}

// For an array whose words are read, changed and written back within three iterations, which a slower read would miss.
template <class T, int Depth, class Cells>
void bind_updated_ram(T (&ram)[Depth], Cells cells) {
#pragma HLS inline
    bind_ram(ram, cells);
}

template <class T, int Depth>
void bind_updated_ram(T (&ram)[Depth], in_ultras) {
#pragma HLS inline
#pragma HLS bind_storage variable=ram type=ram_s2p impl=uram latency=2
    (void)ram;
}

} // namespace nnet

#endif
