// Package exchange carries a request to its outcome through a chain of layers.
// Package asynchttp builds the chain, and is what most programs want.
//
// A [Sender] takes a request down, and a [Receiver] brings its response up. A
// [Layer] wraps a Sender, and may wrap the Receiver that it is given. At the
// bottom, [Connections] or [Transport] makes one attempt.
//
// # Rules for a layer
//
//  1. Each Send is answered by exactly one End, on any goroutine, perhaps before
//     Send returns. After passing End up, leave the request alone.
//  2. Send never waits, and never runs on a worker: one of the few goroutines that
//     do the I/O of all connections. To send again from a Receiver, go through
//     [Exchange.Go]. To wait, use [Exchange.After], or [Exchange.OnAbort] to hear
//     when to stop.
//  3. A Receiver's methods may run on a worker, so they neither block nor call a
//     user's code. [Exchange.Hook] calls that. To look at a head before the layers
//     above get it, put the response in a [Hold].
//  4. A change to the request lasts for every later send, redirects included.
//     To add something to one send, send a copy.
//  5. A request that outlives its caller's needs an exchange of its own, from
//     [Group.Detach].
//
// A layer does nothing about recycling: see [Exchange.Release].
//
// # Where to start
//
// A layer that only changes the request looks like [DefaultHeader]. One that may
// answer a response by sending again looks like [Tokens]: its receiver embeds
// relay, whose followUp keeps rules 1 to 3 for it, and it sets the exchange's why
// for the log. Test either on the rig in rig_test.go, and give it its line in the
// root package's chain.go.
package exchange
