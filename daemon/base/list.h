/* list.h: a circular, intrusive, doubly linked list. A node outside any list points to itself. */
#ifndef DAEMON_LIST_H
#define DAEMON_LIST_H

#include <stdbool.h>

struct list {
    struct list *prev;
    struct list *next;
};

/* The body may remove `node`, but no other. */
#define LIST_EACH(node, head)                                                                      \
    for (struct list * (node) = (head)->next, *node##_next = (node)->next; (node) != (head);       \
         (node) = node##_next, node##_next = (node)->next)

static inline void list_init(struct list *node)
{
    node->prev = node->next = node;
}

static inline bool list_empty(const struct list *head)
{
    return head->next == head;
}

static inline void list_append(struct list *head, struct list *node)
{
    node->prev = head->prev;
    node->next = head;
    head->prev->next = node;
    head->prev = node;
}

static inline void list_remove(struct list *node)
{
    node->prev->next = node->next;
    node->next->prev = node->prev;
    list_init(node);
}

/* Removes and returns the first node of a list that is not empty. */
static inline struct list *list_shift(struct list *head)
{
    struct list *node = head->next;
    head->next = node->next;
    node->next->prev = head;
    list_init(node);
    return node;
}

/* Moves all of `from` to the end of `to`. */
static inline void list_splice(struct list *to, struct list *from)
{
    if (list_empty(from))
        return;
    from->next->prev = to->prev;
    to->prev->next = from->next;
    from->prev->next = to;
    to->prev = from->prev;
    list_init(from);
}

#endif
