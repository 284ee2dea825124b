package load

import "time"

// Format is the version of the result file that this package writes.
const Format = 2

// Result is what a run measured. It holds no header values, bodies, passwords
// or query strings. Its texts are single lines of printable characters.
type Result struct {
	Format      int      `json:"format"`            // of the file that it was read from, if any
	Valid       bool     `json:"valid"`             // false: the numbers describe the generator, not the server
	Invalid     []string `json:"invalid,omitempty"` // the causes
	Interrupted bool     `json:"interrupted"`
	Exhausted   bool     `json:"exhausted,omitempty"` // the scenarios ran out of data or users before the end
	Warnings    []string `json:"warnings,omitempty"`

	Settings Settings `json:"settings"`
	Hosts    []string `json:"hosts,omitempty"`  // the origins that requests went to; see OtherSteps
	Shard    Shard    `json:"shard"`            // 0/1 for a whole run, merged or not
	Merged   int      `json:"merged,omitempty"` // how many shards were merged

	Start          time.Time `json:"start"`
	Seconds        float64   `json:"duration_s"` // from Start until the schedule and the last start had ended
	SendingSeconds float64   `json:"sending_s"`  // the part of it in which starts were made

	// RPS is the rate at which the requests in Latency ended. The wait for a few
	// stragglers does not lower it, but a backlog does. RateSeconds is the time
	// that all of them take at that rate.
	RPS         float64 `json:"rps"`
	RateSeconds float64 `json:"rate_s"`

	// Requests counts every request. A dropped start is one dropped request.
	Requests Counts `json:"requests"`
	// Iterations counts the starts of a scenario. It is zero for a list.
	Iterations Counts `json:"iterations,omitzero"`

	// Latency holds every ok and failed request that was attempted, timeouts included,
	// from its scheduled time. Service holds the same from when they were really sent.
	Latency          Distribution `json:"latency_ms"`
	Service          Distribution `json:"service_ms"`
	OKLatency        Distribution `json:"ok_latency_ms"`
	FailedLatency    Distribution `json:"failed_latency_ms"`
	IterationLatency Distribution `json:"iteration_ms,omitzero"` // whole iterations, think time included
	Lag              Distribution `json:"lag_ms,omitzero"`       // how late the open model's starts were made

	// FirstByte is Latency up to the first byte of the body, or all of it where
	// none came. EventGap is the times between the events of each event stream.
	FirstByte Distribution `json:"first_byte_ms,omitzero"`
	EventGap  Distribution `json:"event_gap_ms,omitzero"`
	Events    int64        `json:"events,omitempty"`

	Connect Distribution `json:"connect_ms,omitzero"` // TCP and any tunnel, for requests that opened a connection
	TLS     Distribution `json:"tls_ms,omitzero"`     // their handshakes

	Statuses  map[int]int64    `json:"statuses"`         // responses by status, whole or not
	Protocols map[string]int64 `json:"protocols"`        // responses by "HTTP/1.1" and so on
	Failures  []Failure        `json:"errors,omitempty"` // failed requests by kind, commonest first

	Sockets      int64 `json:"sockets"`        // connections opened
	PeakInFlight int64 `json:"peak_in_flight"` // starts; the sum of the peaks of merged shards
	Resends      int64 `json:"resends"`        // repeats after a connection turned out stale
	Retries      int64 `json:"retries"`        // repeats under Config.Retry
	Redirects    int64 `json:"redirects"`      // followed
	BytesSent    int64 `json:"bytes_sent"`     // of the bodies of answered requests
	BytesRead    int64 `json:"bytes_read"`     // of response bodies, before decoding

	Scenarios  []ScenarioResult `json:"scenarios,omitempty"` // of a Mix
	Steps      []StepResult     `json:"steps"`               // as planned, then in order of first use; see OtherSteps
	Timeline   Timeline         `json:"timeline"`
	Thresholds []Verdict        `json:"thresholds,omitempty"`

	// FindRate's search, of which the rest of the result is one trial.
	MaxRate          float64 `json:"max_rate,omitempty"` // the highest rate that passed; 0 if none did
	Trials           []Trial `json:"trials,omitempty"`
	GeneratorLimited bool    `json:"generator_limited,omitempty"` // the server may take more than MaxRate

	source string // the file it was read from, for Merge's errors
}

// Settings is the part of a Plan that the shards of one run have in common.
type Settings struct {
	Name          string      `json:"name"`
	Model         string      `json:"model"`              // "closed" or "open"
	Scenario      bool        `json:"scenario,omitempty"` // the starts are iterations
	Concurrency   int         `json:"concurrency,omitempty"`
	Ramp          []UserStage `json:"ramp,omitempty"`
	Rate          float64     `json:"rate,omitempty"`
	Stages        []Stage     `json:"stages,omitempty"`
	Poisson       bool        `json:"poisson,omitempty"`
	Seconds       float64     `json:"duration_s,omitempty"`
	WarmupSeconds float64     `json:"warmup_s,omitempty"`
	Count         int64       `json:"count,omitempty"`
	StartAt       time.Time   `json:"start_at,omitzero"`
}

// RateAt returns the starts a second that were asked of all shards together, so
// many seconds into the run. It is 0 in the closed model.
func (s Settings) RateAt(seconds float64) float64 {
	return profile{s.Rate, s.Stages}.at(time.Duration(seconds * float64(time.Second)))
}

const (
	closedModel = "closed"
	openModel   = "open"
)

// Counts says what became of the work. In a Result, Scheduled is always the sum
// of the other four.
type Counts struct {
	Scheduled int64 `json:"scheduled"`
	OK        int64 `json:"ok"`
	Failed    int64 `json:"failed"`    // an error, a timeout, an unexpected status or a failed check
	Dropped   int64 `json:"dropped"`   // due, but never sent
	Cancelled int64 `json:"cancelled"` // cut short by the run, with no verdict
}

// Errors returns the failed and the dropped together.
func (c Counts) Errors() int64 { return c.Failed + c.Dropped }

// ErrorRate returns Errors as a fraction of all that has a verdict, or 0.
func (c Counts) ErrorRate() float64 {
	return ratio(float64(c.Errors()), float64(c.OK+c.Errors()))
}

// outcome is the fate of a request or an iteration.
type outcome uint8

const (
	succeeded outcome = iota
	failed
	dropped
	cancelled
)

// count adds n of one outcome, keeping Scheduled the sum.
func (c *Counts) count(o outcome, n int64) {
	c.Scheduled += n
	switch o {
	case succeeded:
		c.OK += n
	case failed:
		c.Failed += n
	case dropped:
		c.Dropped += n
	case cancelled:
		c.Cancelled += n
	}
}

func (c *Counts) add(other Counts) {
	c.count(succeeded, other.OK)
	c.count(failed, other.Failed)
	c.count(dropped, other.Dropped)
	c.count(cancelled, other.Cancelled)
}

// ScenarioResult is the part of a Result that belongs to one scenario of a Mix.
// Dropped starts belong to none.
type ScenarioResult struct {
	Name             string       `json:"name"`
	Weight           int          `json:"weight"`
	Iterations       Counts       `json:"iterations"`
	IterationLatency Distribution `json:"iteration_ms"`
	Requests         Counts       `json:"requests"`
	Latency          Distribution `json:"latency_ms"`
}

// StepResult is the part of a Result that was filed under one name. Dropped
// starts belong to no step. A file of format 1 has Name, Requests and Latency.
type StepResult struct {
	Scenario  string       `json:"scenario,omitempty"` // in a Mix
	Name      string       `json:"name"`
	Requests  Counts       `json:"requests"`
	Latency   Distribution `json:"latency_ms"`
	OKLatency Distribution `json:"ok_latency_ms,omitzero"`
	FirstByte Distribution `json:"first_byte_ms,omitzero"`
	EventGap  Distribution `json:"event_gap_ms,omitzero"`
	Failures  []Failure    `json:"errors,omitempty"`
	Tests     []TestResult `json:"tests,omitempty"`
	Timeline  Timeline     `json:"timeline,omitzero"`

	WarmupOnly   bool             `json:"warmup_only,omitempty"`   // it ran in the warm-up, and never afterwards
	Unfollowed   int64            `json:"unfollowed,omitempty"`    // redirects that were neither followed nor in Step.Expect
	RedirectedTo map[string]int64 `json:"redirected_to,omitempty"` // requests that ended on another step's URL, by its name
}

// Label returns the step's name, after its scenario's and a slash in a Mix.
func (s StepResult) Label() string {
	if s.Scenario == "" {
		return s.Name
	}
	return s.Scenario + "/" + s.Name
}

// TestResult counts the outcomes of one User.Test or User.Check. A step keeps
// 32 names, and files the rest under OtherSteps.
type TestResult struct {
	Name   string `json:"name"`
	Passed int64  `json:"passed"`
	Failed int64  `json:"failed"`
}

// Failure counts the failed requests of one kind.
type Failure struct {
	// Kind is "status 503", "check NAME", "scenario error", "timeout",
	// "connection refused", "dns", "tls" and so on.
	Kind  string `json:"kind"`
	Count int64  `json:"count"`
	// Err is the first error of the kind, or nil. A scenario or a server can
	// put anything in its text, so it is not written to a file.
	Err error `json:"-"`
}

// ratio divides, taking anything over nothing as zero.
func ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}
