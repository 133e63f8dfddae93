/* table.h: an intrusive hash table with byte-string keys. A zeroed table is empty. */
#ifndef DAEMON_TABLE_H
#define DAEMON_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct table_node {
    struct table_node *next;
    const void *key;
    size_t key_size;
    uint32_t hash;
};

struct table {
    struct table_node **buckets;
    size_t bucket_count;
    size_t count;
};

struct table_node *table_find(const struct table *table, const void *key, size_t key_size);
/* Borrows `key`, which must not be in the table yet. */
void table_insert(struct table *table, struct table_node *node, const void *key, size_t key_size);
/* A table that becomes empty holds no memory. */
void table_remove(struct table *table, struct table_node *node);

#endif
