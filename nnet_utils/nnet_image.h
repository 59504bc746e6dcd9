// The weight image, for the programs that run the firmware on a CPU. It is never synthesized.
#ifndef NNET_IMAGE_H
#define NNET_IMAGE_H
#ifndef __SYNTHESIS__

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "nnet_loading.h"

namespace nnet {

class image {
  public:
    // Null, or what went wrong.
    const char *read(const char *folder, std::uint64_t identity) {
        static char path[4096], problem[sizeof path + 64];
        std::snprintf(path, sizeof path, "%s/image.bin", folder);
        const char *fault = read_file(path) ? check(identity) : "cannot be opened";
        std::snprintf(problem, sizeof problem, "%s %s", path, fault ? fault : "");
        return fault ? problem : nullptr;
    }

    std::size_t record_count() const { return header_.records; }

    record record_at(std::size_t number) const {
        record found;
        std::memcpy(&found.data, &bytes_[sizeof header_ + 12 * number], 8);
        std::memcpy(&found.high, &bytes_[sizeof header_ + 12 * number + 8], 4);
        return found;
    }

    // Up to 64 bits of the external weights, in the low bits of the result.
    std::uint64_t external_bits(std::size_t first) const {
        if (first / 8 >= header_.external) {
            std::printf("ERROR: a read lies outside the buffer of weights\n");
            std::exit(1);
        }
        const unsigned char *from = &bytes_[sizeof header_ + 12 * record_count() + first / 8];
        std::uint64_t bits;
        std::memcpy(&bits, from, 8);
        return first % 8 ? bits >> first % 8 | std::uint64_t(from[8]) << (64 - first % 8) : bits;
    }

  private:
    bool read_file(const char *path) {
        std::FILE *file = std::fopen(path, "rb");
        if (!file)
            return false;
        bytes_.clear();
        unsigned char block[1 << 14];
        while (const std::size_t count = std::fread(block, 1, sizeof block, file))
            bytes_.insert(bytes_.end(), block, block + count);
        return std::fclose(file) == 0;
    }

    const char *check(std::uint64_t identity) {
        if (bytes_.size() < sizeof header_ || std::memcmp(&bytes_[0], "HLS4MLQW\1\0\0\0", 12))
            return "is not a weight image of version 1";
        std::memcpy(&header_, &bytes_[0], sizeof header_);
        if (bytes_.size() != sizeof header_ + 12 * record_count() + header_.external + header_.ports ||
            checksum() != header_.checksum)
            return "is truncated or damaged";
        return header_.identity == identity ? nullptr : "is for another design";
    }

    std::uint32_t checksum() const {
        std::uint32_t table[256], crc = ~0u;
        for (std::uint32_t byte = 0; byte < 256; ++byte) {
            table[byte] = byte;
            for (int bit = 0; bit < 8; ++bit)
                table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
        }
        for (std::size_t i = 16; i < bytes_.size(); ++i)
            crc = table[(crc ^ bytes_[i]) & 255] ^ crc >> 8;
        return ~crc;
    }

    struct {
        char start[12];
        std::uint32_t checksum;
        std::uint64_t identity;
        std::uint32_t records, ports;
        std::uint64_t external;
    } header_ = {};
    std::vector<unsigned char> bytes_;
};

// A layer's external weights, or each row of its table: `Words` words of `Lanes` codes. `Together` words share `Span`
// bits of whole beats.
template <class Code, int Bits, bool Signed, int Lanes, int Words, int Together, int Span, long long FirstByte>
struct external_layout {
    static Code read(const image &from, int row, int word, int lane) {
        const long long spans = (Words + Together - 1) / Together;
        const std::size_t first = FirstByte * 8 + (row * spans + word / Together) * Span;
        const std::uint64_t bits = from.external_bits(first + (word % Together * Lanes + lane) * Bits) << (64 - Bits);
        return Signed ? Code(std::int64_t(bits) >> (64 - Bits)) : Code(bits >> (64 - Bits));
    }

    // The weights for one frame, or one row.
    static void send(const image &from, stream<Code, Lanes> &port, int row = 0) {
        for (int number = 0; number < Words; ++number) {
            word<Code, Lanes> x;
            for (int lane = 0; lane < Lanes; ++lane)
                x.lane[lane] = read(from, row, number, lane);
            port.write(x);
        }
    }
};

} // namespace nnet

#endif
#endif
