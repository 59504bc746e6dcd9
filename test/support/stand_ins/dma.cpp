// The two stream ends of a DMA, on the AXI top of a project named "net".
#include <cstdint>

#include "net_axi.h"

static hls::stream<nnet_beat> to_ip, from_ip;
static const int beat_bytes = decltype(nnet_beat::data)::width / 8;

static hls::stream<ap_uint<16>> overflow;

template <class Stream>
void run(void (&top)(Stream &, Stream &)) {
    top(to_ip, from_ip);
}

template <class Stream, class Flag>
void run(void (&top)(Stream &, Stream &, Flag &)) {
    top(to_ip, from_ip, overflow);
}

#ifdef LAYOUT // of the one layer with external weights or an external table
#include "identity.h"

static nnet::image image;
static nnet::records records;

template <class Stream, class Fetched>
void run(void (&top)(Stream &, Stream &, nnet::records &, Fetched &)) {
    Fetched fetched;
    LAYOUT::send(image, fetched);
    top(to_ip, from_ip, records, fetched);
}

// In C the top takes a frame's rows before it has asked for them. So a first run, on rows of no use, finds the indices.
template <class Stream, class Flag, class Fetched, class Asked>
void run(void (&top)(Stream &, Stream &, Flag &, nnet::records &, Fetched &, Asked &)) {
    const nnet_beat frame = to_ip.read(); // of one beat, with one index
    Stream trial, ignored;
    Fetched fetched;
    Asked asked;
    for (Stream *results : {&ignored, &from_ip}) {
        LAYOUT::send(image, fetched, asked.empty() ? 0 : int(asked.read().lane[0]));
        trial.write(frame);
        top(trial, *results, overflow, records, fetched, asked);
    }
}

extern "C" unsigned long long identity() { return nnet_identity; }

// `folder` has an image of what the registers and the buffer were given.
extern "C" bool start(const char *folder) {
    const bool whole = image.read(folder, nnet_identity) == nullptr;
    for (std::size_t number = 0; whole && number < image.record_count(); ++number)
        records.write(image.record_at(number));
    return whole;
}
#endif

extern "C" bool load(const char *weights) { return nnet::load_weights(weights) == nullptr; }

// TLAST goes with a transfer's last beat. The IP runs freely, for as long as there is input.
extern "C" void send_bytes(const std::uint8_t *data, long size) {
    for (long first = 0; first < size; first += beat_bytes) {
        nnet_beat beat;
        beat.data = 0;
        for (int byte = 0; byte < beat_bytes; ++byte)
            beat.data.range(8 * byte + 7, 8 * byte) = data[first + byte];
        beat.keep = beat.strb = -1;
        beat.last = first + beat_bytes >= size;
        to_ip.write(beat);
    }
    while (!to_ip.empty())
        run(net_axi);
}

static int number = 0;

// 0 while the flag is low.
extern "C" int overflow_number() {
    if (!overflow.empty())
        number = int(overflow.read());
    return number;
}

// The bytes that TKEEP marks, up to TLAST. It is -1 if there is no TLAST within `room`.
extern "C" long receive_bytes(std::uint8_t *data, long room) {
    long size = 0;
    while (!from_ip.empty() && size + beat_bytes <= room) {
        nnet_beat beat = from_ip.read();
        for (int byte = 0; byte < beat_bytes; ++byte)
            if (beat.keep.test(byte))
                data[size++] = std::uint8_t(beat.data.range(8 * byte + 7, 8 * byte));
        if (beat.last != 0)
            return size;
    }
    return -1;
}

extern "C" void reset_streams() {
    while (!from_ip.empty())
        from_ip.read();
    overflow_number();
    number = 0;
}
