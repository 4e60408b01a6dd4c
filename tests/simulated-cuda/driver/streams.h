// Streams, whose work runs as late as CUDA allows: when something waits for it.
#pragma once

#include <deque>
#include <optional>
#include <thread>
#include <vector>

#include "devices.h"

using Work = std::function<void()>;

// CUstreamCaptureMode.
enum class CaptureMode { GLOBAL, THREAD_LOCAL, RELAXED };

struct Capture {
    CaptureMode mode;
    std::thread::id thread;
    std::vector<Work> recorded = {};
    bool invalidated = false;
};

struct Stream {
    Context* context;
    bool blocking;  // ordered against the legacy default stream
    bool legacy = false;
    std::deque<Work> queue = {};
    uint64_t started = 0;  // how much work has left the queue
    std::optional<Capture> capture = {};
};

extern Handles<Stream> streams;

// The stream of a handle, which must belong to the current context. Null is the legacy stream.
Stream& stream_of(Handle handle);

// Queues the work, or records it if the stream is capturing.
void enqueue(Stream& stream, Work work);

// Runs the stream's work, and fails if the context has a fault by then.
void synchronise(Stream& stream);

// Fails, and invalidates the capture, if the stream is capturing.
void forbid_capturing(Stream& stream);

// For calls that are "potentially unsafe" while any stream captures, such as an allocation.
void forbid_during_capture();

void finish_streams(Context& context);
void destroy_streams(Context& context);
