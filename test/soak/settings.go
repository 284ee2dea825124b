package main

import (
	"fmt"
	"strings"
)

// Of the clients, the first onReactorClients use the reactor, and the rest Config.Dial.
const clientCount, onReactorClients = 6, 4

// features is a set of the client's layers and options.
type features uint16

// Those up to budgeted belong to a client, and the rest to one of its origins.
const (
	// Observe alone hears of a second completion that a future would swallow, but
	// it keeps futures from completing on a worker, which needs its soak too.
	observes features = 1 << iota
	observesAttempts
	intercepts
	signs // BeforeSend names the user, whom it takes from the context
	caches
	retries
	budgeted

	keyed // Origin.Header has a secret
	tokened
	rated
	guarded // by a breaker
	balanced
	pipelined
)

var featureNames = [...]string{
	"Observe", "ObserveAttempt", "interceptor", "BeforeSend", "cache", "retries", "budget",
	"header", "token", "rate", "breaker", "endpoints", "pipeline",
}

func (f features) has(one features) bool { return f&one != 0 }

func (f features) String() string {
	var names []string
	for i, name := range featureNames {
		if f.has(1 << i) {
			names = append(names, name)
		}
	}
	return "[" + strings.Join(names, ", ") + "]"
}

// settings holds what is in force for each client at each origin.
type settings [clientCount][len(protocolNames)]features

// drawSettings deals each feature to a random half of the clients or of their
// origins, so that every run has each both on and off.
func drawSettings(seed uint64) (s settings) {
	var d dice
	d.Seed(seed, ^seed)
	for f := observes; f <= pipelined; f <<= 1 {
		lucky := d.half(clientCount)
		for origin := range protocolNames {
			if f > budgeted {
				lucky = d.half(clientCount)
			}
			for _, client := range lucky {
				s[client][origin] |= f
			}
		}
	}
	return s
}

// half returns a random half of the numbers below n.
func (d *dice) half(n int) []int {
	order := make([]int, n)
	for i := range order {
		j := d.below(i + 1)
		order[i], order[j] = order[j], i
	}
	return order[:n/2]
}

func (s *settings) print() {
	const ofClient = keyed - 1
	for client, origins := range s {
		fmt.Printf("client %d, %s: %v\n", client, sessionNames[sessionOf(client)], origins[0]&ofClient)
		for origin, f := range origins {
			fmt.Printf("    %-13s %v\n", protocolNames[origin], f&^ofClient)
		}
	}
}

func sessionOf(client int) session {
	if client < onReactorClients {
		return onReactor
	}
	return portable
}
