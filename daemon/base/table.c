#include "daemon/base/table.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/util.h"
#include "record.h"

static struct table_node **bucket_of(const struct table *table, uint32_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static void link_node(struct table *table, struct table_node *node)
{
    struct table_node **bucket = bucket_of(table, node->hash);
    node->next = *bucket;
    *bucket = node;
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->bucket_count = old.bucket_count ? old.bucket_count * 2 : 16;
    table->buckets = must_zalloc(table->bucket_count * sizeof(struct table_node *));
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (struct table_node *node = old.buckets[i], *next; node; node = next) {
            next = node->next;
            link_node(table, node);
        }
    }
    free(old.buckets);
}

struct table_node *table_find(const struct table *table, const void *key, size_t key_size)
{
    if (table->count == 0)
        return NULL;
    uint32_t hash = rec_crc32c(0, key, key_size);
    for (struct table_node *node = *bucket_of(table, hash); node; node = node->next) {
        if (node->hash == hash && node->key_size == key_size && !memcmp(node->key, key, key_size))
            return node;
    }
    return NULL;
}

void table_insert(struct table *table, struct table_node *node, const void *key, size_t key_size)
{
    if (table->count == table->bucket_count)
        grow(table);
    node->key = key;
    node->key_size = key_size;
    node->hash = rec_crc32c(0, key, key_size);
    link_node(table, node);
    table->count++;
}

void table_remove(struct table *table, struct table_node *node)
{
    struct table_node **link = bucket_of(table, node->hash);
    while (*link != node)
        link = &(*link)->next;
    *link = node->next;
    if (--table->count == 0) {
        free(table->buckets);
        *table = (struct table){0};
    }
}
