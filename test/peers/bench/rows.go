package main

import (
	"fmt"
	"slices"
)

// row is one table of the report.
type row struct {
	name, title string
	cells       []cell
	targets     []target
	columns     []metric // beyond the usual ones
	maxRounds   int      // for slow rows whose figure hardly varies
}

// cell is a client under a workload. Its name is unique in its row.
type cell struct {
	client
	work workload
}

func table() []row {
	return slices.Concat(http1Rows(), resourceRows(), featureRows(), apiRows(), http2Rows(), batchedRows(), wideRows(), scalingRows(), serviceRows(), balanceRows(), leaseRows(), loadRows(), flowRows())
}

func findCell(rowName, cellName string) (cell, error) {
	for _, r := range table() {
		for _, c := range r.cells {
			if r.name == rowName && c.name == cellName {
				return c, nil
			}
		}
	}
	return cell{}, fmt.Errorf("no client %q in row %q", cellName, rowName)
}

func cells(w workload, clients ...client) []cell {
	var cells []cell
	for _, c := range clients {
		cells = append(cells, cell{c, w})
	}
	return cells
}

// small fills in what w leaves open from the small GET with 64 in flight.
func small(w workload) workload {
	if w.path == "" {
		w.path = "/small"
	}
	if w.inFlight == 0 {
		w.inFlight = 64
	}
	w.reply = smallSize
	return w
}

func download(server endpoint) workload {
	return workload{server: server, path: "/1m", reply: mib, inFlight: 8}
}

func upload(server endpoint) workload {
	return small(workload{server: server, path: "/upload", upload: mib, inFlight: 8})
}

// crowded is two waves of requests, each answered only once all of it has arrived.
func crowded(server endpoint) workload {
	return small(workload{server: server, path: "/crowd", warmPath: "/small", inFlight: crowd, count: 2 * crowd})
}

// cheapest is a row in which Execute is to cost no more than any peer that speaks the protocol.
func cheapest(name, title string, w workload) row {
	peers := []client{netHTTP, fastHTTP}
	if w.server.http2() {
		peers = peers[:1]
	}
	return row{name: name, title: title,
		cells:   cells(w, append([]client{execute}, peers...)...),
		targets: []target{atMost(execute, cpu, 1, peers...)}}
}

// pair is a row that runs one client under two workloads, the second of which
// may cost up to factor times the first.
func pair(name, title string, m metric, factor float64, base, larger cell) row {
	return row{name: name, title: title, maxRounds: 3,
		cells:   []cell{base, larger},
		targets: []target{atMost(larger.client, m, factor, base.client)}}
}

func (c client) under(label string, w workload) cell {
	c.name += ", " + label
	return cell{c, w}
}

func (r row) once() row {
	r.maxRounds = 1
	return r
}

// What the targets that are stated in words allow for noise.
const flat, linear = 1.15, 1.25

func http1Rows() []row {
	bulk := func(name, title string, w workload) row {
		return row{name: name, title: title,
			cells:   cells(w, execute, netHTTP, fastHTTP),
			targets: []target{atLeast(execute, rate, 1, fastHTTP), atMost(execute, cpu, 1, fastHTTP)}}
	}
	return []row{{
		name: "get", title: "small GET, 64 in flight",
		cells: cells(small(workload{}), execute, do, executeWith, unreleased, open, executeAll, roundTrip, netHTTP, fastHTTP, floor),
		targets: []target{
			atMost(execute, cpu, 1/1.15, fastHTTP), atMost(execute, cpu, 1.15, floor),
			atMost(executeWith, cpu, 1/1.15, fastHTTP), atMost(executeWith, cpu, 1.15, floor),
			atMost(execute, allocs, 3), atMost(do, allocs, 3), atMost(executeWith, allocs, 3), atMost(unreleased, allocs, 5),
			atMost(open, cpu, 1, netHTTP, fastHTTP), atMost(executeAll, cpu, 1, netHTTP, fastHTTP),
			atMost(roundTrip, cpu, 1/1.7, netHTTP),
		},
	}, {
		name: "get-1k", title: "small GET, 1,000 in flight",
		cells:   cells(small(workload{inFlight: 1000}), execute, executeWith, fastHTTP, floor),
		targets: []target{atMost(execute, cpu, 1/1.2, fastHTTP), atMost(executeWith, cpu, 1/1.2, fastHTTP)},
	}, {
		name: "tls", title: "small GET over TLS, 64 in flight",
		cells:   cells(small(workload{server: nginxTLS}), execute, executeWith, netHTTP, fastHTTP),
		targets: []target{atMost(execute, cpu, 1/1.1, fastHTTP), atMost(executeWith, cpu, 1/1.1, fastHTTP)},
	}, {
		name: "timeout", title: "small GET through an http.Client with Timeout, 64 in flight",
		cells:   cells(small(workload{clientTimeout: true}), roundTrip, netHTTP),
		targets: []target{atMost(roundTrip, cpu, 1, netHTTP)},
	}, {
		name: "10k", title: "10,000 connections in flight; Execute and the peers have a goroutine for each", maxRounds: 3,
		cells:   cells(crowded(originPlain), executeWith, execute, netHTTP, fastHTTP),
		targets: []target{atMost(executeWith, rss, 1.0/3, fastHTTP)},
	},
		bulk("down", "1 MiB downloads, 8 in flight", download(nginxPlain)),
		bulk("up", "1 MiB uploads, 8 in flight", upload(nginxPlain)),
		cheapest("up-file", "1 MiB uploads from a file, 8 in flight", small(workload{path: "/upload", upload: mib, inFlight: 8, streamed: true, fromFile: true})),
		{
			name: "serial", title: "one small GET at a time",
			cells:   cells(small(workload{inFlight: 1}), execute, netHTTP, fastHTTP),
			targets: []target{atMost(execute, p50, 1, fastHTTP)},
		}, {
			name: "gateway", title: "32 callers and a net/http server in one process, on two cores",
			cells: cells(small(workload{inFlight: 32, cohosted: true}), execute, netHTTP, fastHTTP),
			targets: []target{
				atLeast(execute, rate, 1.25, netHTTP), atLeast(execute, rate, 1, fastHTTP), atMost(execute, p99, 1, netHTTP, fastHTTP),
			},
		}, {
			name: "2g-down", title: "a 2 GiB download to a slow consumer", maxRounds: 1,
			cells:   cells(workload{path: "/2g", reply: 2 * gib, inFlight: 1, count: 1, streamed: true, slowReader: true}, open, netHTTP, fastHTTP),
			targets: []target{atMost(open, heap, 32)},
		}, {
			name: "2g-up", title: "a 2 GiB upload", maxRounds: 1,
			cells:   cells(small(workload{server: originPlain, path: "/sink", upload: 2 * gib, inFlight: 1, count: 1, streamed: true}), execute, netHTTP, fastHTTP),
			targets: []target{atMost(execute, heap, 32)},
		}, {
			name: "java", title: "small GET, 64 in flight, beside Apache HttpAsyncClient once its JIT is quiet", maxRounds: 3,
			cells:   cells(small(workload{}), executeWith, apache),
			targets: []target{atMost(executeWith, cpu, 1.0/2, apache)},
		}}
}

func featureRows() []row {
	proxy := func(name, title string, w workload) row {
		w.cancellable = true // as a server's requests are
		return row{name: name, title: title,
			cells:   cells(w, asyncProxy, netHTTPProxy),
			targets: []target{atLeast(asyncProxy, rate, 1, netHTTPProxy), atMost(asyncProxy, cpu, 1, netHTTPProxy)}}
	}
	return []row{
		proxy("rproxy", "httputil.ReverseProxy, small replies, 64 in flight", small(workload{})),
		proxy("rproxy-100m", "httputil.ReverseProxy, 100 MiB replies, 2 in flight", workload{path: "/100m", reply: 100 * mib, inFlight: 2}),
		cheapest("gzip-2k", "2 KiB of JSON in gzip, 64 in flight", workload{path: "/gzip-2k", reply: 2 * kib, inFlight: 64, gzipped: true}),
		cheapest("gzip-2m", "2 MiB of JSON in gzip, 4 in flight", workload{path: "/gzip-2m", reply: 2 * mib, inFlight: 4, gzipped: true}),
		cheapest("redirect", "a redirect and then a small GET", small(workload{path: "/redirect", redirected: true})),
		cheapest("tunnel", "small GET over TLS in CONNECT tunnels through tinyproxy", small(workload{server: nginxTLS, tunnelled: true})),
		cheapest("new-tcp", "a new connection for each request", small(workload{closing: true})),
		cheapest("new-tls", "a new TLS connection for each request, sessions resumed", small(workload{server: nginxTLS, closing: true})),
		pair("bulk", "ExecuteAll's memory is flat", rss, flat,
			executeAll.under("100,000", small(workload{count: 100_000})),
			executeAll.under("1,000,000", small(workload{count: 1_000_000}))).once(),
	}
}

func http2Rows() []row {
	bulk := func(name, title string, w workload) row {
		return row{name: name, title: title, cells: cells(w, execute, netHTTP), targets: []target{atMost(execute, cpu, 2.0/3, netHTTP)}}
	}
	return []row{{
		name: "h2-get", title: "small GET over HTTP/2 and TLS, 64 streams",
		cells: cells(small(workload{server: nginxH2}), execute, executeWith, open, executeAll, roundTrip, netHTTP, h2load),
		targets: []target{
			atMost(execute, cpu, 1.0/4, netHTTP), atMost(execute, cpu, 1, h2load), atMost(execute, allocs, 4),
			atMost(executeWith, cpu, 1.0/4, netHTTP), atMost(executeWith, cpu, 1, h2load), atMost(executeWith, allocs, 4),
			atMost(open, cpu, 1, netHTTP), atMost(executeAll, cpu, 1, netHTTP), atMost(roundTrip, cpu, 1/2.7, netHTTP),
		},
	}, {
		name: "h2-timeout", title: "small GET over HTTP/2 through an http.Client with Timeout, 64 streams",
		cells:   cells(small(workload{server: nginxH2, clientTimeout: true}), roundTrip, netHTTP),
		targets: []target{atMost(roundTrip, cpu, 1, netHTTP)},
	}, {
		name: "h2-10k", title: "10,000 streams in flight; Execute and net/http have a goroutine for each", maxRounds: 3,
		cells:   cells(crowded(originH2), executeWith, execute, netHTTP),
		targets: []target{atMost(executeWith, rss, 1.0/4, netHTTP)},
	},
		bulk("h2-down", "1 MiB downloads over HTTP/2, 8 streams", download(nginxH2)),
		bulk("h2-up", "1 MiB uploads over HTTP/2, 8 streams", upload(nginxH2)),
	}
}

func wideRows() []row {
	var rows []row
	for _, both := range []struct {
		name, title string
		work        workload
	}{
		{"headers", "30 more headers each way", workload{path: "/headers", headers: manyHeaders}},
		{"long-url", "URLs of 2 KiB", workload{padding: 2 * kib}},
		{"context", "a cancellable context on each request", workload{cancellable: true}},
		{"hosts", "1,000 hosts in turn", workload{addresses: manyHosts}},
		{"cold", "a new client and its first request", workload{inFlight: 1, count: 1, cold: true}},
	} {
		h2 := both.work
		h2.server = nginxH2
		rows = append(rows,
			cheapest(both.name, both.title, small(both.work)),
			cheapest("h2-"+both.name, both.title+", over HTTP/2", small(h2)))
	}
	everyCall := func(name, title string, w workload) row {
		r := cheapest(name, title, w)
		r.cells = slices.Insert(r.cells, 1, cells(w, open, roundTrip)...)
		r.targets = append(r.targets, atMost(open, cpu, 1, netHTTP), atMost(roundTrip, cpu, 1, netHTTP))
		return r
	}
	chunked := func(server endpoint) workload {
		return workload{server: server, path: "/chunked", reply: chunkedSize, inFlight: 64}
	}
	idle := func(name, title string, server endpoint) row {
		r := cheapest(name, title, small(workload{server: server, idle: true}))
		r.targets, r.maxRounds = []target{atMost(execute, busy, 0.1)}, 3
		return r
	}
	return append(rows,
		everyCall("post", "POSTs of 1 KiB", small(workload{path: "/upload", upload: kib})),
		everyCall("h2-post", "POSTs of 1 KiB, over HTTP/2", small(workload{server: nginxH2, path: "/upload", upload: kib})),
		everyCall("tls-down", "1 MiB downloads over TLS, 8 in flight", download(nginxTLS)),
		everyCall("tls-up", "1 MiB uploads over TLS, 8 in flight", upload(nginxTLS)),
		cheapest("chunked", "replies of 8 KiB in four chunks", chunked(nginxPlain)),
		cheapest("h2-chunked", "replies of 8 KiB and unknown length, over HTTP/2", chunked(nginxH2)),
		cheapest("queue", "6,400 requests in flight on 64 connections", small(workload{inFlight: 6400, pool: 64})),
		cheapest("h2-queue", "12,800 requests in flight on one HTTP/2 connection of 128 streams", small(workload{server: nginxH2, inFlight: 12_800, pool: 1})),
		idle("idle", "a client left idle with 64 connections", nginxPlain),
		idle("h2-idle", "a client left idle with an HTTP/2 connection", nginxH2))
}

func scalingRows() []row {
	queued := func(n int) workload { return small(workload{inFlight: n, count: n, pool: 64}) }
	dripped := func(size int) workload {
		return small(workload{server: originPlain, path: fmt.Sprint("/drip/", size), inFlight: 1, count: 1})
	}
	return []row{
		pair("scale-queue", "requests queued at once for 64 connections", cpu, linear,
			executeWith.under("100,000", queued(100_000)), executeWith.under("1,000,000", queued(1_000_000))).once(),
		pair("scale-routes", "routes used in turn", cpu, linear,
			execute.under("1,000", small(workload{names: 1000})), execute.under("10,000", small(workload{names: 10_000}))),
		pair("scale-head", "a head that arrives one byte at a time", cpu, 10*linear,
			execute.under("10 kB", dripped(10_000)), execute.under("100 kB", dripped(100_000))),
	}
}
