// Reads the integers of a text file. It is never synthesized.
//
// Synthesis includes the tables in weights/ as initializers. Elsewhere the same files are read at run time, since a
// compiler would take minutes over them.
#ifndef NNET_FILES_H
#define NNET_FILES_H
#ifndef __SYNTHESIS__

#include <cstddef>
#include <cstdint>
#include <cstdio>

#include "nnet_common.h"

namespace nnet {

class number_reader {
  public:
    explicit number_reader(const char *path) : file_(std::fopen(path, "rb")) {}
    number_reader(const number_reader &) = delete;
    ~number_reader() {
        if (file_)
            std::fclose(file_);
    }

    bool is_open() const { return file_ != nullptr; }

    // Whether only separators followed the last number.
    bool ended() {
        while (is_separator(peek()))
            ++next_;
        return peek() == EOF;
    }

    // False at the end, and at anything that is no integer.
    template <class T>
    bool read(T &value) {
        const bool negative = !ended() && peek() == '-';
        next_ += negative;
        if (!is_digit(peek()))
            return false;
        for (value = 0; is_digit(peek()); ++next_)
            value = value * 10 + (negative ? '0' - peek() : peek() - '0');
        return true;
    }

    // The same for a hexadecimal literal, of at most `bits` bits.
    bool read_word(std::uint64_t &word, int bits) {
        if (ended() || !take('0') || !take('x') || nibble(peek()) < 0)
            return false;
        for (word = 0; nibble(peek()) >= 0 && !(word >> (bits - 4)); ++next_)
            word = word << 4 | unsigned(nibble(peek()));
        return peek() == EOF || is_separator(peek());
    }

  private:
    static bool is_digit(int c) { return c >= '0' && c <= '9'; }
    static int nibble(int c) { return is_digit(c) ? c - '0' : (c | 32) >= 'a' && (c | 32) <= 'f' ? (c | 32) - 87 : -1; }
    static bool is_separator(int c) { return c == ',' || c == '{' || c == '}' || (c >= 0 && c <= ' '); }

    bool take(int c) { return peek() == c && ++next_; }

    int peek() {
        if (next_ == end_) {
            next_ = 0;
            end_ = std::fread(buffer_, 1, sizeof buffer_, file_);
        }
        return next_ < end_ ? buffer_[next_] : EOF;
    }

    std::FILE *file_;
    unsigned char buffer_[1 << 14];
    std::size_t next_ = 0, end_ = 0;
};

// Null, or what went wrong.
template <class Piece>
__attribute__((noinline, cold)) const char *load_pieces(const char *folder, const char *file, Piece *table,
                                                        std::size_t count) {
    static char path[4096], problem[sizeof path + 96];
    std::snprintf(path, sizeof path, "%s/%s", folder, file);
    number_reader reader(path);
    const int bits = 8 * sizeof(Piece);
    std::size_t loaded = 0;
    for (std::uint64_t word; reader.is_open() && loaded < count && reader.read_word(word, bits); ++loaded)
        table[loaded] = Piece(word);
    if (!reader.is_open())
        std::snprintf(problem, sizeof problem, "%s cannot be opened", path);
    else if (loaded < count || !reader.ended())
        std::snprintf(problem, sizeof problem, "%s does not hold exactly %zu hexadecimal words of %d bits", path, count,
                      bits);
    else
        return nullptr;
    return problem;
}

template <class Piece, int Memories, int Words, int Pieces>
const char *load_table(const char *folder, const char *file, Piece (&table)[Memories][Words][Pieces]) {
    return load_pieces(folder, file, &table[0][0][0], sizeof table / sizeof(Piece));
}

} // namespace nnet

#endif
#endif
