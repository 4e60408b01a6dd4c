// Rust's standard library takes its random numbers from this DLL of Windows 10, which Wine 8 lacks.

#include <windows.h>

// RtlGenRandom, under the name that advapi32 exports.
BOOLEAN NTAPI SystemFunction036(PVOID buffer, ULONG length);

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T length) {
    return SystemFunction036(buffer, (ULONG)length);
}
