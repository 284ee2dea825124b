package main

import "time"

// pipelined is the small GET on 4 connections by 16.
func pipelined() workload { return small(workload{pipeline: 16, pool: 4}) }

// batchedRows measure the ways in which many requests share one write.
func batchedRows() []row {
	fastPipelines := []client{fastPipeline(0), fastPipeline(20 * time.Microsecond), fastPipeline(100 * time.Microsecond)}
	return []row{{
		name: "best", title: "small GET over HTTPS, each client at its best protocol, 64 in flight",
		cells:   cells(small(workload{server: nginxH2}), execute, netHTTP, fastHTTP, http2Floor),
		targets: []target{atMost(execute, cpu, 1/2.3, fastHTTP), atMost(execute, cpu, 1.0/4, netHTTP)},
	}, {
		name: "pipeline", title: "small GET, pipelined: 4 connections by 16; fasthttp's PipelineClient with three batch delays",
		cells:   cells(pipelined(), append([]client{execute, executeWith, pipelineFloor}, fastPipelines...)...),
		targets: []target{atMost(execute, cpu, 1.0/2, fastPipelines...), atMost(executeWith, cpu, 1.0/2, fastPipelines...)},
	}}
}
