// Turns CUDA C into a shared library for this CPU.
#pragma once

#include <string>

// What stands in for a cubin or PTX: a line with these figures, and then the source.
struct Image {
    bool is_ptx;
    int architecture;   // 90 for sm_90
    int nvrtc_version;  // 13000 for 13.0
    std::string source;

    // With a final NUL.
    std::string bytes() const;
    static Image parse(const char* bytes);
};

struct Compiled {
    std::string library;  // empty if the source has errors
    std::string log;
};

// Finds the library in the cache, or runs g++. It needs no lock.
Compiled compile(const std::string& source);

// The source of the compiled module that an address lies in.
std::string source_file_of(const void* in_module);

// A file name that depends on the text alone.
std::string fingerprint(const std::string& text);

// The source with the change that SIMULATED_CUDA_MISCOMPILE asks for, as OLD=>NEW.
std::string miscompiled(std::string source);
