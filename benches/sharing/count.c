/* LLVM's pass for ThreadSanitizer turns each atomic operation into a call. These take those calls, and count writes. */
#define _GNU_SOURCE
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WORDS (1 << 22)
#define STRICT __ATOMIC_SEQ_CST

/* `Word` in src/main.rs. */
struct word {
    void *address, *site, *lock_site;
    uint64_t writes, locks, threads;
} sharing_words[WORDS];
int sharing_counts;

static void count(const volatile void *at, void *site, int is_lock) {
    if (!__atomic_load_n(&sharing_counts, STRICT))
        return;
    for (uint64_t slot = (uintptr_t)at * 0x9e3779b97f4a7c15 >> 42;; slot = (slot + 1) % WORDS) {
        struct word *word = &sharing_words[slot];
        void *found = 0;
        if (__atomic_compare_exchange_n(&word->address, &found, (void *)at, 0, STRICT, STRICT) || found == at) {
            __atomic_store_n(is_lock ? &word->lock_site : &word->site, site, STRICT);
            __atomic_fetch_add(&word->writes, 1, STRICT);
            __atomic_fetch_add(&word->locks, is_lock, STRICT);
            __atomic_fetch_or(&word->threads, 1ull << syscall(SYS_gettid) % 64, STRICT);
            return;
        }
    }
}

#define SITE __builtin_return_address(0)
#define CHANGE(bits, name, builtin)                                                      \
    uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t *at, uint##bits##_t value, int order) { \
        count(at, SITE, 0);                                                              \
        return builtin(at, value, STRICT);                                               \
    }
/* A lock is taken by exchanging a zero, with acquire order. */
#define OPERATIONS(bits)                                                                 \
    CHANGE(bits, exchange, __atomic_exchange_n) CHANGE(bits, fetch_add, __atomic_fetch_add) \
    CHANGE(bits, fetch_sub, __atomic_fetch_sub) CHANGE(bits, fetch_and, __atomic_fetch_and) \
    CHANGE(bits, fetch_or, __atomic_fetch_or) CHANGE(bits, fetch_xor, __atomic_fetch_xor) \
    uint##bits##_t __tsan_atomic##bits##_load(uint##bits##_t *at, int order) {           \
        return __atomic_load_n(at, STRICT);                                              \
    }                                                                                    \
    void __tsan_atomic##bits##_store(uint##bits##_t *at, uint##bits##_t value, int order) { \
        count(at, SITE, 0);                                                              \
        __atomic_store_n(at, value, STRICT);                                             \
    }                                                                                    \
    uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(                           \
        uint##bits##_t *at, uint##bits##_t old, uint##bits##_t new, int order, int on_failure) { \
        count(at, SITE, bits <= 32 && old == 0 && order == __ATOMIC_ACQUIRE);            \
        __atomic_compare_exchange_n(at, &old, new, 0, STRICT, STRICT);                   \
        return old;                                                                      \
    }

OPERATIONS(8) OPERATIONS(16) OPERATIONS(32) OPERATIONS(64)

void __tsan_atomic_thread_fence(int order) { __atomic_thread_fence(STRICT); }
void __tsan_atomic_signal_fence(int order) {}
void __tsan_init(void) {}
