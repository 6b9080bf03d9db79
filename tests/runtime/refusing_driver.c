// Stands between Rekindle and the real library REAL, and refuses one chosen call. The test appends a line for
// each function. A CPU device appears as a GPU on a host of four threads, so that it is tuned and its launches
// are deferred.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static const char* only;
static long countdown = -1;
static int refusal;

// After so many calls of the function, or of any. Says whether the last refusal was still due.
int refuse(const char* function, long after, int status) {
  const long left = __atomic_exchange_n(&countdown, -1, __ATOMIC_SEQ_CST);
  only = function ? strdup(function) : 0, refusal = status;
  __atomic_store_n(&countdown, after, __ATOMIC_SEQ_CST);
  return left >= 0;
}

static int is_refused(const char* function) {
  if (only && strcmp(only, function)) return 0;
  return __atomic_fetch_sub(&countdown, 1, __ATOMIC_SEQ_CST) == 0;
}

int get_nprocs(void) { return 4; }

// PoCL keeps a whole work group on one stack, and a GPU's tile takes over 8 MiB there if it is not optimised.
__attribute__((constructor)) static void enlarge_stacks(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 64 << 20);
  pthread_setattr_default_np(&attributes);
}

// Every argument of these APIs is a word.
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k
#define REAL_CALL(name)                                                                    \
  ({                                                                                       \
    static long (*real)(WORDS);                                                            \
    if (!real) real = dlsym(dlopen(REAL, RTLD_NOW), #name);   \
    real(a, b, c, d, e, f, g, h, i, j, k);                                                 \
  })
#define PASSES(name) \
  long name(WORDS) { return REAL_CALL(name); }
#define RETURNS_STATUS(name) \
  long name(WORDS) { return is_refused(#name) ? refusal : REAL_CALL(name); }
#define SETS_STATUS(name, last)                      \
  long name(WORDS) {                                 \
    if (!is_refused(#name)) return REAL_CALL(name);  \
    *(int*)last = refusal;                           \
    return 0;                                        \
  }
#define SHOWS_A_GPU(name)                            \
  long name(WORDS) {                                 \
    const long status = REAL_CALL(name);             \
    if ((int)b == 0x1000 && d) *(long*)d = 1 << 2;   \
    return status;                                   \
  }
