/* Wheels written in Rust, such as polars, take random bytes from ProcessPrng, which Wine 8 does not have. */
#include <windows.h>

#include <bcrypt.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(unsigned char *bytes, size_t count) {
    return BCRYPT_SUCCESS(BCryptGenRandom(NULL, bytes, (ULONG)count, BCRYPT_USE_SYSTEM_PREFERRED_RNG));
}
