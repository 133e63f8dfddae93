/*
 * permute.c: the order of Shuffle. Saved states depend on it, so a change needs a new version
 * there.
 *
 * A Feistel network permutes the smallest power of two that holds n. A result of n or more goes
 * through it again, which leaves a permutation of 0 to n - 1.
 */
#include "python/ext/ext.h"

/* Halves of few bits mix slowly, so small sets are cut from a larger one. */
#define MIN_BITS 8
#define ROUNDS 12
#define GOLDEN 0x9e3779b97f4a7c15

struct network {
    uint64_t keys[ROUNDS];
    unsigned low_bits;
    uint64_t low_mask;
    uint64_t high_mask;
};

/* The finalizer of SplitMix64. */
static uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

static struct network network_for(uint64_t n, uint64_t seed, uint64_t epoch)
{
    unsigned bits = MIN_BITS;
    while (bits < 64 && (n - 1) >> bits)
        bits++;
    struct network network = {.low_bits = bits / 2,
                              .low_mask = ((uint64_t)1 << bits / 2) - 1,
                              .high_mask = ((uint64_t)1 << (bits - bits / 2)) - 1};
    uint64_t state = mix(mix(mix(seed + GOLDEN) + epoch) + n);
    for (size_t i = 0; i < ROUNDS; i++)
        network.keys[i] = mix(state += GOLDEN);
    return network;
}

/* It adds, since with exclusive or a network gives only even permutations. */
static uint64_t encipher(const struct network *network, uint64_t x)
{
    uint64_t high = x >> network->low_bits, low = x & network->low_mask;
    for (size_t i = 0; i < ROUNDS; i += 2) {
        high = (high + mix(network->keys[i] + low)) & network->high_mask;
        low = (low + mix(network->keys[i + 1] + high)) & network->low_mask;
    }
    return high << network->low_bits | low;
}

PyObject *ext_permute(PyObject *Py_UNUSED(module), PyObject *args)
{
    unsigned long long n, seed, epoch;
    Py_buffer buffer;
    if (!PyArg_ParseTuple(args, "KKKw*", &n, &seed, &epoch, &buffer))
        return NULL;
    struct network network = network_for(n, seed, epoch);
    uint64_t *positions = buffer.buf;
    for (size_t i = 0; n && i < (size_t)buffer.len / sizeof *positions; i++) {
        uint64_t x = positions[i] < n ? positions[i] : positions[i] % n;
        do
            x = encipher(&network, x);
        while (x >= n);
        positions[i] = x;
    }
    PyBuffer_Release(&buffer);
    return Py_NewRef(Py_None);
}
