// CUDA's maths functions and arithmetic intrinsics. The C library's stand in for the former.
#pragma once

#define SIMULATED_UNARY(name)        \
    extern "C" float name##f(float); \
    extern "C" double name(double);  \
    inline float name(float x) { return name##f(x); }
#define SIMULATED_BINARY(name)              \
    extern "C" float name##f(float, float); \
    extern "C" double name(double, double); \
    inline float name(float x, float y) { return name##f(x, y); }
SIMULATED_UNARY(acos)
SIMULATED_UNARY(acosh)
SIMULATED_UNARY(asin)
SIMULATED_UNARY(asinh)
SIMULATED_UNARY(atan)
SIMULATED_UNARY(atanh)
SIMULATED_UNARY(cbrt)
SIMULATED_UNARY(ceil)
SIMULATED_UNARY(cos)
SIMULATED_UNARY(cosh)
SIMULATED_UNARY(erf)
SIMULATED_UNARY(erfc)
SIMULATED_UNARY(exp)
SIMULATED_UNARY(exp10)
SIMULATED_UNARY(exp2)
SIMULATED_UNARY(expm1)
SIMULATED_UNARY(fabs)
SIMULATED_UNARY(floor)
SIMULATED_UNARY(lgamma)
SIMULATED_UNARY(log)
SIMULATED_UNARY(log10)
SIMULATED_UNARY(log1p)
SIMULATED_UNARY(log2)
SIMULATED_UNARY(nearbyint)
SIMULATED_UNARY(rint)
SIMULATED_UNARY(round)
SIMULATED_UNARY(sin)
SIMULATED_UNARY(sinh)
SIMULATED_UNARY(sqrt)
SIMULATED_UNARY(tan)
SIMULATED_UNARY(tanh)
SIMULATED_UNARY(tgamma)
SIMULATED_UNARY(trunc)
SIMULATED_BINARY(atan2)
SIMULATED_BINARY(copysign)
SIMULATED_BINARY(fdim)
SIMULATED_BINARY(fmax)
SIMULATED_BINARY(fmin)
SIMULATED_BINARY(fmod)
SIMULATED_BINARY(hypot)
SIMULATED_BINARY(nextafter)
SIMULATED_BINARY(pow)
SIMULATED_BINARY(remainder)

extern "C" {
float fmaf(float, float, float), ldexpf(float, int), frexpf(float, int*), modff(float, float*);
double fma(double, double, double), ldexp(double, int), frexp(double, int*), modf(double, double*);
void* memcpy(void*, const void*, unsigned long);
}
inline float fma(float x, float y, float z) { return fmaf(x, y, z); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __fdividef(float x, float y) { return x / y; }

namespace simulated {

constexpr double PI = 3.14159265358979323846;

// Hides a value from the optimiser, which then cannot fuse it into the next operation.
template <class T>
T rounded(T value) {
    asm("" : "+x"(value));
    return value;
}

// sin(pi x) where the argument is within [-1, 1], with exact zeros.
inline double sinpi_reduced(double x) {
    return sin(PI * (fabs(x) > 0.5 ? copysign(1.0, x) - x : x));
}

}  // namespace simulated

inline double sinpi(double x) { return simulated::sinpi_reduced(remainder(x, 2.0)); }
inline double cospi(double x) { return simulated::sinpi_reduced(0.5 - fabs(remainder(x, 2.0))); }
inline float sinpif(float x) { return sinpi(x); }
inline float cospif(float x) { return cospi(x); }

#define SIMULATED_FLOAT(T, letter)                                              \
    inline bool isnan(T x) { return __builtin_isnan(x); }                       \
    inline bool isinf(T x) { return __builtin_isinf(x); }                       \
    inline bool isfinite(T x) { return __builtin_isfinite(x); }                 \
    inline bool signbit(T x) { return __builtin_signbit(x); }                   \
    inline T abs(T x) { return fabs(x); }                                       \
    inline T rsqrt(T x) { return 1 / sqrt(x); }                                 \
    inline T min(T x, T y) { return fmin(x, y); }                               \
    inline T max(T x, T y) { return fmax(x, y); }                               \
    inline T __##letter##add_rn(T x, T y) {                                     \
        return simulated::rounded(x) + simulated::rounded(y);                   \
    }                                                                           \
    inline T __##letter##sub_rn(T x, T y) {                                     \
        return simulated::rounded(x) - simulated::rounded(y);                   \
    }                                                                           \
    inline T __##letter##mul_rn(T x, T y) { return simulated::rounded(x * y); } \
    inline T __##letter##div_rn(T x, T y) { return x / y; }
SIMULATED_FLOAT(float, f)
SIMULATED_FLOAT(double, d)

#define SIMULATED_EXTREMES(Result, X, Y)                                  \
    inline Result min(X x, Y y) { return (Result)x < (Result)y ? x : y; } \
    inline Result max(X x, Y y) { return (Result)x > (Result)y ? x : y; }
#define SIMULATED_INTEGER(T)                                 \
    inline T abs(T x) { return x < 0 ? -(unsigned T)x : x; } \
    SIMULATED_EXTREMES(T, T, T)                              \
    SIMULATED_EXTREMES(unsigned T, unsigned T, unsigned T)   \
    SIMULATED_EXTREMES(unsigned T, T, unsigned T)            \
    SIMULATED_EXTREMES(unsigned T, unsigned T, T)
SIMULATED_INTEGER(int)
SIMULATED_INTEGER(long)
SIMULATED_INTEGER(long long)

#define SIMULATED_BIT_CAST(name, From, To) \
    inline To name(From x) { return __builtin_bit_cast(To, x); }
SIMULATED_BIT_CAST(__float_as_int, float, int)
SIMULATED_BIT_CAST(__float_as_uint, float, unsigned)
SIMULATED_BIT_CAST(__int_as_float, int, float)
SIMULATED_BIT_CAST(__uint_as_float, unsigned, float)
SIMULATED_BIT_CAST(__double_as_longlong, double, long long)
SIMULATED_BIT_CAST(__longlong_as_double, long long, double)

inline unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
    return (unsigned __int128)x * y >> 64;
}
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
