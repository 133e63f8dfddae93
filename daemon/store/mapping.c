#include "daemon/store/mapping.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/base/util.h"

static _Thread_local sigjmp_buf *volatile guard;

static void on_bus_error(int number)
{
    if (guard)
        siglongjmp(*guard, 1);
    signal(number, SIG_DFL);
    raise(number);
}

void mappings_init(void)
{
    /* SA_NODEFER leaves the signal mask alone, so sigsetjmp needs no system call to save it. */
    struct sigaction action = {.sa_handler = on_bus_error, .sa_flags = SA_NODEFER};
    sigaction(SIGBUS, &action, NULL);
}

bool mapping_copy(const struct mapping *mapping, uint64_t file_offset, void *into, uint64_t size)
{
    sigjmp_buf escape;
    if (sigsetjmp(escape, 0)) {
        guard = NULL;
        return false;
    }
    guard = &escape;
    atomic_signal_fence(memory_order_seq_cst);
    memcpy(into, mapping->bytes + file_offset, size);
    atomic_signal_fence(memory_order_seq_cst);
    guard = NULL;
    return true;
}

struct mapping *mapping_new(int fd, uint64_t file_size)
{
    uint64_t size = file_size + file_size / 4 + 16 * MIB;
    void *bytes = size <= SIZE_MAX ? mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return NULL;
    /* If a page is not cached after all, wait for that page alone. */
    madvise(bytes, size, MADV_RANDOM);
    madvise(bytes, size, MADV_DONTDUMP);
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
    free(mapping);
}
