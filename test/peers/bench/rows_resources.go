package main

// resourceRows measure what a client holds under many connections, and what it
// spends when there is little to do.
func resourceRows() []row {
	steady := func(name, title string, server endpoint, connections int, share float64) row {
		w := small(workload{server: server, inFlight: connections, count: 200_000, cold: true})
		return row{name: name, title: title, maxRounds: 3,
			cells:   cells(w, executeWith, fastHTTP),
			targets: []target{atMost(executeWith, rss, share, fastHTTP)}}
	}
	return []row{
		steady("steady-10k", "steady traffic on 10,000 connections, from a cold start", nginxPlain, 10_000, 1.0/3),
		steady("steady-tls", "steady traffic on 3,000 TLS connections, from a cold start", nginxTLS, 3000, 1.0/2),
		{
			name: "light", title: "150 requests a second, to a server that takes 5 ms",
			cells:   cells(small(workload{server: originPlain, path: "/slow", inFlight: 1, rate: 150}), execute, netHTTP, fastHTTP),
			targets: []target{atMost(execute, cpu, 1, netHTTP)},
		},
	}
}
