// Package pool leases connections by route. It knows no sockets and no
// protocol: [Hooks] open and close the connections, and the pool decides when.
//
// # Rules
//
//  1. A lease takes its route's most recently used idle connection with the
//     same state, else a stateless one, which is then bound to that state for
//     life. A nil state never gets a bound connection.
//  2. With none, it connects if the route and the total both have room.
//     Connections in progress and draining ones count toward both.
//  3. With no room, an idle connection that cannot serve it is closed, oldest
//     first, to make room.
//  4. Otherwise it waits, first come first served within its route, and its
//     timeout runs. A released connection stays on its route, unless a route
//     that waits on the total holds none, or at least two fewer, or it is then
//     left idle for 100 ms.
//  5. A released connection is kept if it is reusable and inside its uses and
//     lifetime. Time that the machine spends suspended counts as idle time. A
//     route in use refills to MinIdle, never evicting, and backs off while its
//     connects fail or its new connections die unused.
//  6. A waiter takes whichever comes first, its own new connection or a
//     released one. A connect outlives its waiter and serves the next. A failed
//     connect fails only the waiter it was started for.
//  7. Limits can change at any time. A route is forgotten IdleTimeout after its
//     last lease ends or, without an IdleTimeout, as soon as it is empty.
//  8. Shutdown completes every waiter. Lease, release and cancel scan no
//     waiters, connections or routes, and call no hook or receiver under the lock.
//  9. A connection has a capacity, which can change or drain to zero, and is
//     filled before the next is used. A route that may multiplex starts at most
//     two connects until one of them ends.
//  10. A route's connections can be of several variants, such as one for each
//     server address. A connection serves only leases of its variant. Variants
//     share their route's limit as routes share the total.
//
// [Config.Patience] and [Config.Reserve] bend rules 2, 6 and 9, so that what is
// stuck holds up nothing else.
//
// # Threading
//
// Every method is safe from any goroutine, and from inside a hook or a
// receiver. Those run on whichever goroutine's call made them due, or on the
// pool's one timer, and must not block. The pool has no goroutine of its own.
package pool
