#include "compiler.h"

#include <dlfcn.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "api.h"

namespace {

// A NUL in a cubin's first bytes stops those who would take it for a C string.
constexpr char CUBIN_MAGIC[] = "\177ELF";

// ThreadSanitizer's instrumentation calls accesses.cpp for each load and store; its library is not
// linked. Multiplications and additions are fused, as NVRTC does by default.
constexpr const char* FLAGS =
    "-std=c++17 -nostdinc -w -pipe -fPIC -fvisibility=hidden -fno-plt -fno-exceptions -fno-rtti "
    "-fno-asynchronous-unwind-tables -fno-threadsafe-statics -fno-strict-aliasing -fno-math-errno "
    "-fno-gnu-unique -O1 -fexpensive-optimizations -mfma "
    "-fsanitize=thread,bounds,alignment,integer-divide-by-zero "
    "--param=tsan-instrument-func-entry-exit=0";

std::string read_file(const std::string& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

std::string file_of(const void* in_library) {
    Dl_info library;
    dladdr(in_library, &library);
    return library.dli_fname;
}

// Where this library lies, with the shim beside it.
std::string own_folder() {
    std::string file = file_of(CUBIN_MAGIC);
    return file.erase(file.rfind('/'));
}

// Adds what the command prints to the log.
bool run(const std::string& command, std::string& log) {
    FILE* output = popen((command + " 2>&1").c_str(), "re");
    if (!output) return false;
    for (int c; (c = fgetc(output)) != EOF;) log += char(c);
    return pclose(output) == 0;
}

void replace_all(std::string& text, const std::string& from, const std::string& to) {
    for (size_t at = 0; (at = text.find(from, at)) != text.npos; at += to.size())
        text.replace(at, from.size(), to);
}

// The name before the parenthesis at `open`.
std::string name_before(const std::string& text, size_t open) {
    size_t end = text.find_last_not_of(" \n", open - 1) + 1, start = end;
    while (isalnum(text[start - 1]) || text[start - 1] == '_') start--;
    return text.substr(start, end - start);
}

size_t after_closing(const std::string& text, size_t open) {
    int depth = 0;
    do depth += (text[open] == '(') - (text[open] == ')');
    while (++open < text.size() && depth > 0);
    return open;
}

// Makes C++ of preprocessed CUDA C. Shared variables become the library's only zero-initialised
// data, and a table of the kernels is added.
std::string translate(std::string text) {
    std::string table;
    for (size_t at = 0; (at = text.find("__global__", at)) != text.npos; at++) {
        std::string bounds = "(1024)";
        size_t open = text.find('(', at);
        if (open == text.npos) break;
        if (name_before(text, open) == "__launch_bounds__") {
            size_t start = text.find("__launch_bounds__", at), end = after_closing(text, open);
            bounds = text.substr(open, end - open);
            open = text.erase(start, end - start).find('(', start);
        }
        std::string name = name_before(text, open);
        table += format("simulated::describe<%s>(\"%s\", simulated::first%s),\n", name.c_str(),
                        name.c_str(), bounds.c_str());
    }
    replace_all(text, "__global__", "__attribute__((flatten))");
    replace_all(text, "extern __shared__", "extern");
    replace_all(text, "static __shared__", "static");
    replace_all(text, "__shared__", "static");
    return text + "static constexpr simulated::Kernel simulated_kernels[] = {\n" + table +
           "{}};\n" +
           "extern \"C\" __attribute__((visibility(\"default\"))) const simulated::Library\n"
           "simulated_library = {simulated_kernels, __ehdr_start, __bss_start, _end};\n";
}

// Writes STEM.cu, which stays for those who read a fault's line number, and STEM.so.
bool build(const std::string& source, const std::string& folder, const std::string& stem,
           std::string& log) {
    std::string input = stem + ".cu", middle = stem + ".ii", draft = stem + ".draft";
    std::ofstream(input) << source;
    if (!run(format("g++ -E -std=c++17 -nostdinc -include '%s/shim.h' -x c++ '%s' -o '%s'",
                    folder.c_str(), input.c_str(), middle.c_str()),
             log))
        return false;
    std::string translated = translate(read_file(middle));
    std::ofstream(middle) << translated;
    bool built =
        run(format("g++ %s -shared -nostdlib -fno-use-linker-plugin '%s' '%s/libcuda.so.1' -o '%s'",
                   FLAGS, middle.c_str(), folder.c_str(), draft.c_str()),
            log);
    unlink(middle.c_str());
    return built && rename(draft.c_str(), (stem + ".so").c_str()) == 0;
}

}  // namespace

std::string Image::bytes() const {
    std::string magic = is_ptx ? "" : std::string(CUBIN_MAGIC, sizeof CUBIN_MAGIC);
    return magic + format("// simulated %d %d\n", architecture, nvrtc_version) + source + '\0';
}

Image Image::parse(const char* bytes) {
    Image image{};
    image.is_ptx = strcmp(bytes, CUBIN_MAGIC) != 0;
    if (!image.is_ptx) bytes += sizeof CUBIN_MAGIC;
    if (sscanf(bytes, "// simulated %d %d", &image.architecture, &image.nvrtc_version) != 2)
        throw Failure{INVALID_IMAGE};
    image.source = strchr(bytes, '\n') + 1;
    return image;
}

std::string miscompiled(std::string source) {
    std::string rule = setting("MISCOMPILE", "");
    size_t arrow = rule.find("=>");
    if (arrow != rule.npos) replace_all(source, rule.substr(0, arrow), rule.substr(arrow + 2));
    return source;
}

std::string source_file_of(const void* in_module) {
    std::string file = file_of(in_module);
    return file.erase(file.rfind('.')) + ".cu";
}

std::string fingerprint(const std::string& text) {
    return format("%016zx-%zx", std::hash<std::string>()(text), text.size());
}

Compiled compile(const std::string& source) {
    std::string folder = own_folder(), stem = folder + "/modules/" + fingerprint(source);
    Compiled compiled{stem + ".so", ""};
    // Whoever else wants this module waits for it, in any process.
    std::unique_ptr<FILE, int (*)(FILE*)> lock(fopen((stem + ".cu").c_str(), "ae"), fclose);
    if (lock) flock(fileno(lock.get()), LOCK_EX);
    if (access(compiled.library.c_str(), R_OK) != 0 && !build(source, folder, stem, compiled.log))
        compiled.library.clear();
    return compiled;
}
