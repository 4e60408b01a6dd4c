// Stream capture, and the graphs that it makes.
#include "streams.h"

namespace {

struct Graph {
    Context* context;
    std::vector<Work> work;
};
Handles<Graph> graphs{"graph", INVALID_VALUE}, executables{"executable graph", INVALID_VALUE};

thread_local CaptureMode thread_mode = CaptureMode::GLOBAL;

bool forbids_unsafe_calls(const Capture& capture) {
    if (thread_mode == CaptureMode::RELAXED || capture.mode == CaptureMode::RELAXED) return false;
    return capture.thread == std::this_thread::get_id() ||
           (thread_mode == CaptureMode::GLOBAL && capture.mode == CaptureMode::GLOBAL);
}

Handle end_capture(Stream& stream) {
    REQUIRE(stream.capture, ILLEGAL_STATE, "the stream is not capturing");
    Capture capture = std::move(*stream.capture);
    stream.capture.reset();
    REQUIRE(capture.mode == CaptureMode::RELAXED || capture.thread == std::this_thread::get_id(),
            STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
    if (capture.invalidated) throw Failure{STREAM_CAPTURE_INVALIDATED};
    return graphs.add({stream.context, std::move(capture.recorded)});
}

}  // namespace

void forbid_during_capture() {
    for (auto& [handle, stream] : streams.live)
        if (stream->capture && forbids_unsafe_calls(*stream->capture)) forbid_capturing(*stream);
}

extern "C" {

int cuThreadExchangeStreamCaptureMode(CaptureMode* mode) { ENTRY(std::swap(*mode, thread_mode)); }

int cuStreamBeginCapture_v2(Handle handle, CaptureMode mode) {
    return enter(__func__, [&] {
        Stream& stream = stream_of(handle);
        REQUIRE(!stream.legacy, STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot capture");
        REQUIRE(!stream.capture, ILLEGAL_STATE, "the stream is capturing already");
        stream.capture = Capture{mode, std::this_thread::get_id()};
        stream.capture->invalidated = setting("BREAK_CAPTURES", int64_t{0});
        count("captures", stream.context->device);
    });
}

int cuStreamEndCapture(Handle stream, Handle* graph) {
    return enter(__func__, [&] {
        *graph = 0;
        *graph = end_capture(stream_of(stream));
    });
}

int cuStreamIsCapturing(Handle stream, int* status) {
    return enter(__func__, [&] {
        auto& capture = stream_of(stream).capture;
        *status = capture ? 1 + capture->invalidated : 0;
    });
}

int cuGraphInstantiateWithFlags(Handle* executable, Handle graph, unsigned long long) {
    return enter(__func__, [&] {
        current_context();
        *executable = executables.add(graphs[graph]);
    });
}

int cuGraphUpload(Handle executable, Handle stream) {
    return enter(__func__, [&] {
        executables[executable];
        stream_of(stream);
    });
}

int cuGraphLaunch(Handle executable, Handle handle) {
    return enter(__func__, [&] {
        Stream& stream = stream_of(handle);
        std::shared_ptr<Graph> graph = executables.share(executable);
        forbid_capturing(stream);
        REQUIRE(graph->context == stream.context, INVALID_VALUE, "the graph is of another device");
        count("graph_launches", stream.context->device);
        enqueue(stream, [graph] {
            for (const Work& work : graph->work) work();
        });
    });
}

int cuGraphDestroy(Handle graph) { ENTRY(graphs.remove(graph)); }
int cuGraphExecDestroy(Handle executable) { ENTRY(executables.remove(executable)); }
}
