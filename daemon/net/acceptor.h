/* acceptor.h: accepts connections on loop 0, and hands them to the loops in turn. */
#ifndef DAEMON_ACCEPTOR_H
#define DAEMON_ACCEPTOR_H

/* Past `max_connections`, new clients are turned away. */
void acceptor_start(unsigned max_connections);
/* Also closes the listeners. */
void acceptor_stop(void);

#endif
