// hls::stream as a FIFO of scheduler.h. A process blocks on it; the test bench fills and drains it without limit.
#ifndef TOOL_HLS_STREAM_H
#define TOOL_HLS_STREAM_H

#include <cstring>

#include "scheduler.h"

namespace hls {

template <class T>
class stream : public tool::fifo {
  public:
    void write(const T &word) { tool::write(*this, &word, sizeof word); }
    bool empty() { return tool::is_empty(*this); }

    T read() {
        T word;
        tool::read(*this, &word);
        return word;
    }
};

} // namespace hls

#endif
