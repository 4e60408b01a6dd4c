// libnvrtc. A "cubin" holds the source; g++ compiles it here already, so that errors reach the log.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <vector>

#include "driver/api.h"
#include "driver/compiler.h"

namespace {

// nvrtcResult.
enum { INVALID_INPUT = 3, INVALID_PROGRAM = 4, INVALID_OPTION = 5, COMPILATION = 6 };
constexpr const char* RESULTS[] = {"NVRTC_SUCCESS",
                                   "NVRTC_ERROR_OUT_OF_MEMORY",
                                   "NVRTC_ERROR_PROGRAM_CREATION_FAILURE",
                                   "NVRTC_ERROR_INVALID_INPUT",
                                   "NVRTC_ERROR_INVALID_PROGRAM",
                                   "NVRTC_ERROR_INVALID_OPTION",
                                   "NVRTC_ERROR_COMPILATION",
                                   "NVRTC_ERROR_BUILTIN_OPERATION_FAILURE"};

struct Program {
    std::string source;
    std::string options = {}, log = {}, cubin = {}, ptx = {};
};
Handles<Program> programs{"program", INVALID_PROGRAM};

int version() { return setting("NVRTC_VERSION", 13000); }

std::vector<int> architectures() {
    if (version() >= 13000) return {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};
    return {50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90};
}

// Options other than the architecture are left for the real NVRTC to judge, with the saved source.
Image prepare(Program& program, const std::vector<std::string>& options) {
    Image image{true, architectures().front(), version(), program.source};
    for (const std::string& option : options) {
        char kind[8];
        if (!option.starts_with("--gpu-architecture=") && !option.starts_with("-arch=")) {
            REQUIRE(option.starts_with("-"), INVALID_OPTION, "'%s' is no option", option.c_str());
            program.options += " " + option;
        } else if (sscanf(option.c_str(), "%*[^=]=%7[a-z]_%d", kind, &image.architecture) == 2 &&
                   std::ranges::count(architectures(), image.architecture)) {
            image.is_ptx = strcmp(kind, "sm") != 0;
        } else {
            program.log = "nvrtc: error: invalid value for --gpu-architecture (-arch)";
            throw Failure{INVALID_OPTION};
        }
    }
    count("compilations", 0);
    return image;
}

void finish(Program& program, Image image, const Compiled& compiled) {
    program.log = compiled.log;
    if (compiled.library.empty()) throw Failure{COMPILATION};
    if (std::string folder = setting("SOURCES", ""); !folder.empty())
        std::ofstream(folder + "/" + fingerprint(image.source) + ".cu")
            << "//" + program.options + "\n" + image.source;
    program.cubin = image.is_ptx ? "" : image.bytes();
    image.is_ptx = true;
    program.ptx = image.bytes();
}

// While the real one compiles, these signals end the process with code 4.
struct SignalsTaken {
    static void quit(int) { _exit(4); }
    sighandler_t interrupt = signal(SIGINT, quit), terminate = signal(SIGTERM, quit);
    ~SignalsTaken() {
        signal(SIGINT, interrupt);
        signal(SIGTERM, terminate);
    }
};

}  // namespace

extern "C" {

const char* nvrtcGetErrorString(unsigned code) {
    return code < std::size(RESULTS) ? RESULTS[code] : "NVRTC_ERROR unknown";
}

int nvrtcVersion(int* major, int* minor) {
    return enter(__func__, [&] {
        *major = version() / 1000;
        *minor = version() % 1000 / 10;
    });
}
int nvrtcGetNumSupportedArchs(int* many) { ENTRY(*many = architectures().size()); }
int nvrtcGetSupportedArchs(int* list) { ENTRY(std::ranges::copy(architectures(), list)); }

int nvrtcCreateProgram(Handle* program, const char* source, const char*, int headers, const char**,
                       const char**) {
    return enter(__func__, [&] {
        REQUIRE(source && headers == 0, INVALID_INPUT, "give a source, and no headers");
        *program = programs.add({source});
    });
}

int nvrtcDestroyProgram(Handle* program) {
    return enter(__func__, [&] {
        programs.remove(*program);
        *program = 0;
    });
}

int nvrtcCompileProgram(Handle program, int many, const char** options) {
    SignalsTaken signals;
    Image image;
    if (int failed =
            enter(__func__, [&] { image = prepare(programs[program], {options, options + many}); }))
        return failed;
    Compiled compiled = compile(image.source);  // without the lock
    return enter("the end of nvrtcCompileProgram",
                 [&] { finish(programs[program], image, compiled); });
}

int nvrtcGetProgramLogSize(Handle program, size_t* bytes) {
    ENTRY(*bytes = programs[program].log.size() + 1);
}
int nvrtcGetProgramLog(Handle program, char* log) {
    ENTRY(strcpy(log, programs[program].log.c_str()));
}
int nvrtcGetCUBINSize(Handle program, size_t* bytes) {
    ENTRY(*bytes = programs[program].cubin.size());
}
int nvrtcGetCUBIN(Handle program, char* cubin) {
    ENTRY(std::ranges::copy(programs[program].cubin, cubin));
}
int nvrtcGetPTXSize(Handle program, size_t* bytes) { ENTRY(*bytes = programs[program].ptx.size()); }
int nvrtcGetPTX(Handle program, char* ptx) { ENTRY(std::ranges::copy(programs[program].ptx, ptx)); }
}
