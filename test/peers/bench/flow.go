package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Both generators log in, capture a value with a script, send it with two more
// requests, and check the last body with a script.
var (
	scriptedFlow = client{name: "asynchttp load, scripts", program: runScriptedFlow}
	k6           = client{name: "k6", program: runK6}
)

// manyUsers is the size of the row in which users think.
const manyUsers = 5000

func flowRows() []row {
	return []row{{
		name: "flow", title: "a login flow of three steps, with scripts that capture and check; 64 users", maxRounds: 3,
		cells:   cells(small(workload{}), scriptedFlow, loadFile, k6),
		targets: []target{atMost(scriptedFlow, cpu, 1.0/4, k6)},
	}, {
		name: "flow-users", title: "the same flow, with 5,000 users who think for 0.5 to 1.5 s after each step", maxRounds: 1,
		cells:   cells(small(workload{inFlight: manyUsers}), scriptedFlow),
		targets: []target{atMost(scriptedFlow, rss, 300)},
	}}
}

const flowFile = `### login
POST $URL?step=login
Content-Type: application/json

{"user": "ann", "password": "secret"}

> {% client.global.set("token", response.body.name) %}

### browse
GET $URL?step=browse
Authorization: Bearer {{token}}

### buy
GET $URL?step=buy
Authorization: Bearer {{token}}

> {% client.test("is active", () => client.assert(response.body.active === true)) %}
`

// k6 keeps only the bodies that it reads, as we do.
const flowForK6 = `import http from "k6/http";
import { check } from "k6";

export const options = { discardResponseBodies: true, thresholds: { checks: ["rate==1"], http_req_failed: ["rate==0"] } };

export default function () {
  const login = http.post("$URL?step=login", '{"user": "ann", "password": "secret"}',
    { headers: { "Content-Type": "application/json" }, responseType: "text" });
  const headers = { Authorization: "Bearer " + login.json("name") };
  http.get("$URL?step=browse", { headers });
  const buy = http.get("$URL?step=buy", { headers, responseType: "text" });
  check(buy, { "is active": (r) => r.json("active") === true });
}

export function handleSummary(data) {
  return { stdout: data.metrics.http_reqs.values.count + " requests in " + data.state.testRunDurationMs + "ms" };
}
`

// flowRound makes each run last 5 s, so that k6's start counts for little.
const flowRound = 2500 * time.Millisecond

func runScriptedFlow(l *lab, j *job) (sample, error) {
	text, longer := strings.ReplaceAll(flowFile, "$URL", j.url(j.addr())), *j
	longer.Round = max(j.Round, flowRound)
	if j.inFlight == manyUsers {
		text = strings.NewReplacer("\nPOST", "\n# @think 500-1500ms\nPOST", "\nGET", "\n# @think 500-1500ms\nGET").Replace(text)
		longer.Round *= 4 // for the heap to settle
	}
	if err := l.Write("flow.http", []byte(text)); err != nil {
		return sample{}, err
	}
	return runLoad(l, &longer, []string{l.Path("flow.http")})
}

func runK6(l *lab, j *job) (sample, error) {
	if err := l.Write("flow.js", []byte(strings.ReplaceAll(flowForK6, "$URL", j.url(j.addr())))); err != nil {
		return sample{}, err
	}
	out, s, err := l.run(j, "k6", "run", "--no-usage-report", "--quiet", "--address=",
		"--vus", strconv.Itoa(j.inFlight), "--duration", fmt.Sprint(2*max(j.Round, flowRound)), l.Path("flow.js"))
	if err != nil { // as it is when a threshold is missed
		return s, err
	}
	s.Requests, s.Elapsed = out.count(`(\d+) requests in`), out.duration(`requests in (\S+)`, "")
	return out.checked(s, true)
}
