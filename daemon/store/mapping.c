#include "daemon/store/mapping.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/base/util.h"

/* Linux allows 65,530 mappings by default, and indexes need theirs. */
#define MAX_MAPPINGS 30000

/* ThreadSanitizer runs handlers with all signals blocked, whatever their flags. */
#ifdef __SANITIZE_THREAD__
#define HANDLER_BLOCKS_SIGNALS 1
#else
#define HANDLER_BLOCKS_SIGNALS 0
#endif

static _Thread_local sigjmp_buf *volatile guard;
static atomic_uint mapping_count;
static uintptr_t page_size;

static void on_bus_error(int number, siginfo_t *about, void *context)
{
    (void)context;
    if (guard)
        siglongjmp(*guard, 1);
    /* Someone has cut a mapped index. Zeros fail the checks on a record, and then the audit. */
    char *page = (char *)about->si_addr - (uintptr_t)about->si_addr % page_size;
    if (about->si_code == BUS_ADRERR &&
        mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1,
             0) == page)
        return;
    signal(number, SIG_DFL);
    raise(number);
}

void mappings_init(void)
{
    page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    /* SA_NODEFER leaves the signal mask alone, so sigsetjmp needs no system call to save it. */
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_NODEFER};
    sigaction(SIGBUS, &action, NULL);
}

bool mapping_copy(void *into, const uint8_t *mapped, uint64_t size)
{
    sigjmp_buf escape;
    if (sigsetjmp(escape, HANDLER_BLOCKS_SIGNALS)) {
        guard = NULL;
        return false;
    }
    guard = &escape;
    atomic_signal_fence(memory_order_seq_cst);
    memcpy(into, mapped, size);
    atomic_signal_fence(memory_order_seq_cst);
    guard = NULL;
    return true;
}

struct mapping *mapping_new(int fd, uint64_t file_size)
{
    uint64_t size = file_size + file_size / 4 + MIB;
    void *bytes = ++mapping_count <= MAX_MAPPINGS && size <= SIZE_MAX
                      ? mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0)
                      : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        mapping_count--;
        return NULL;
    }
    /* If a page is not cached after all, wait for that page alone. */
    madvise(bytes, size, MADV_RANDOM);
    struct mapping *mapping = must_zalloc(sizeof *mapping);
    *mapping = (struct mapping){.bytes = bytes, .size = size, .refs = 1};
    return mapping;
}

struct mapping *mapping_ref(struct mapping *mapping)
{
    if (mapping)
        mapping->refs++;
    return mapping;
}

void mapping_unref(struct mapping *mapping)
{
    if (!mapping || --mapping->refs)
        return;
    munmap((void *)mapping->bytes, mapping->size);
    mapping_count--;
    free(mapping);
}
