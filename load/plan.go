package load

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/asynchttp/asynchttp"
)

// Plan describes a run. It needs Requests, a Scenario or a Mix; any other zero
// field takes the default given beside it.
//
// A start is one request of a list, or one iteration of a scenario. With a
// Rate or Stages the model is open: starts follow a schedule, whatever the
// server does. Otherwise it is closed: each start follows the end of another.
type Plan struct {
	// Name labels the result, and only shards of one name merge: the name of
	// the first of Requests. A URL in it loses its userinfo and query.
	Name string

	Requests []Step            // sent in turn, round and round, with no goroutine for each
	Scenario func(*User) error // one iteration of a virtual user; see User
	Steps    []string          // the names of Scenario's steps, as in Scenario.Steps
	Mix      []Scenario        // several scenarios, which share the starts by weight

	// Concurrency is the number of starts in flight in the closed model: 64, or
	// with a Ramp 0. In the open model it is a cap, beyond which starts are
	// dropped: none. Each shard has the whole number.
	Concurrency int

	// Ramp changes the closed model's Concurrency over time. The run ends with
	// its last stage.
	Ramp []UserStage

	// Users spreads an open model's scenarios over at least this many users, who
	// take turns. Without it, starts stay on as few users as can make them.
	Users int

	// ShareConnections gives all users one pool of connections. Otherwise each
	// has its own, as real users do. The requests of a list always share.
	ShareConnections bool

	Rate    float64 // starts a second over all shards; with Stages, the rate that the first ramps from
	Stages  []Stage // ramps, one after another; the run ends with the last
	Poisson bool    // random gaps between starts, rather than even ones
	Seed    uint64  // of the Poisson gaps: random

	// The run stops starting at Duration or after Count starts over all shards,
	// whichever comes first. With neither, and no stages, Duration is 10 s.
	Duration time.Duration
	Count    int64

	// Warmup is a time of load before the measured run, in none of its figures.
	// It has the run's first rate, or number in flight, that is above zero.
	Warmup time.Duration

	// Drain is how long requests in flight may go on after an interrupt, and
	// how long scenarios may take further steps after Duration: 2 s. Negative:
	// not at all.
	Drain time.Duration

	Shard   Shard     // this process's part of the run: all of it
	StartAt time.Time // when to begin, warm-up included, to line shards up: at once

	Thresholds []string // such as "p99<200ms"; see Result.Judge

	// Client configures the run's own client. These zero fields differ from a
	// plain client's: Timeouts.Total is 30 s, no compression is offered, a list's
	// bodies are discarded, redirects are not followed, the pool has room for
	// everything in flight, and with no Jar each User has its own. The open model
	// sets LowLatency.
	Client asynchttp.Config

	// OnProgress is called every ProgressEvery (1 s), one call at a time, from
	// the start until just before Run returns. It does not hold up the load.
	OnProgress    func(Progress)
	ProgressEvery time.Duration
}

// Scenario is one part of a Plan's Mix.
type Scenario struct {
	Name   string            // for its figures and thresholds
	Weight int               // its share of the starts: 1
	Run    func(*User) error // one iteration

	// Steps optionally names the steps, in order. Each then has a row in the
	// result, and a warning if it never ran.
	Steps []string
}

// Step is a request, and how to judge and file its response.
type Step struct {
	// Name is what the result files the request under: its method and its
	// Template or URL, without userinfo or query.
	Name    string
	Request asynchttp.Request
	Expect  []int // the statuses that count as success: any below 400

	// Template stands in for a URL whose path holds an id or a secret, in the
	// default Name and in the step's errors: "/reset/{token}".
	Template string

	// Fill completes a copy of Request each time that a list sends it, given the
	// start's number in the shard. Calls overlap, and must not block. An error
	// fails the request unsent. A scenario has no use for it.
	Fill func(request *asynchttp.Request, sequence int64) error

	// ReadBody keeps the body for the scenario even though Plan.Client.BodyMode
	// is Discard.
	ReadBody bool
}

// Label returns the step's name as a result and its thresholds spell it.
func (s *Step) Label() string { return keyOf(0, s).label() }

// accepts reports whether a status is a success for the step.
func (s *Step) accepts(status int) bool {
	if len(s.Expect) == 0 {
		return status < 400
	}
	return slices.Contains(s.Expect, status)
}

// Stage changes the rate in a straight line, from where it stood to Rate.
type Stage struct {
	Duration time.Duration `json:"duration_ns"` // 0: jump
	Rate     float64       `json:"rate"`
}

// UserStage changes the number in flight in a straight line, from where it
// stood to Users. A user who is no longer wanted finishes its iteration.
type UserStage struct {
	Duration time.Duration `json:"duration_ns"` // 0: jump
	Users    int           `json:"users"`
}

func (p *Plan) open() bool { return p.Rate != 0 || len(p.Stages) > 0 }

// end returns the time after which nothing starts.
func (p *Plan) end() time.Duration { return cmp.Or(p.Duration, maxDuration) }

// quota returns the most measured starts that the shard makes.
func (p *Plan) quota() int64 { return p.Shard.count(cmp.Or(p.Count, math.MaxInt64)) }

// scenarios returns the Mix, or else the Scenario as a mix of one with no name.
func (p *Plan) scenarios() []Scenario {
	if p.Scenario != nil {
		return []Scenario{{Weight: 1, Run: p.Scenario, Steps: p.Steps}}
	}
	return p.Mix
}

// profile returns the rate over time in the open model, and the number in
// flight in the closed one.
func (p *Plan) profile() profile {
	if p.open() {
		return profile{p.Rate, p.Stages}
	}
	users := profile{from: float64(p.Concurrency)}
	for _, stage := range p.Ramp {
		users.stages = append(users.stages, Stage{stage.Duration, float64(stage.Users)})
	}
	return users
}

// withDefaults fills the zero fields. A Duration that stays zero is no limit.
func (p Plan) withDefaults() Plan {
	if p.Name == "" && len(p.Requests) > 0 {
		p.Name = p.Requests[0].Label()
	}
	p.Name = tidy(p.Name)
	p.Mix = slices.Clone(p.Mix)
	for i, scenario := range p.Mix {
		p.Mix[i].Name, p.Mix[i].Weight = tidy(scenario.Name), cmp.Or(scenario.Weight, 1)
	}
	if !p.open() && len(p.Ramp) == 0 {
		p.Concurrency = cmp.Or(p.Concurrency, 64)
	}
	if shape := p.profile(); len(shape.stages) > 0 {
		p.Duration = min(cmp.Or(p.Duration, shape.length()), shape.length())
	} else if p.Count == 0 {
		p.Duration = cmp.Or(p.Duration, defaultDuration)
	}
	p.Drain = min(max(cmp.Or(p.Drain, 2*time.Second), 0), maxDuration)
	p.Shard.Of = cmp.Or(p.Shard.Of, 1)
	p.ProgressEvery = cmp.Or(p.ProgressEvery, time.Second)
	return p
}

const defaultDuration = 10 * time.Second

// clientConfig returns Client with a run's defaults.
func (p *Plan) clientConfig() asynchttp.Config {
	c := p.Client
	c.Timeouts.Total = cmp.Or(c.Timeouts.Total, 30*time.Second)
	c.BodyMode = cmp.Or(c.BodyMode, asynchttp.Discard) // a User sets each request's
	c.MaxRedirects = cmp.Or(c.MaxRedirects, -1)
	c.LowLatency = c.LowLatency || p.open() // at a rate, latency is the result
	if c.Pool.MaxPerRoute == 0 {
		c.Pool.MaxPerRoute = -1
		shared := p.ShareConnections || len(p.Requests) > 0
		if shared && p.Concurrency > 0 && len(p.Ramp) == 0 && c.Pool.MaxTotal <= 0 {
			c.Pool.MaxPerRoute = max(p.Concurrency, c.Pool.MinIdle)
		}
	}
	c.Pool.MaxTotal = cmp.Or(c.Pool.MaxTotal, -1)
	return c
}

func (p *Plan) settings() Settings {
	s := Settings{
		Name: p.Name, Model: closedModel, Scenario: len(p.Requests) == 0,
		Concurrency: p.Concurrency, Ramp: slices.Clone(p.Ramp),
		Rate: p.Rate, Stages: slices.Clone(p.Stages), Poisson: p.Poisson,
		Seconds: p.Duration.Seconds(), WarmupSeconds: p.Warmup.Seconds(), Count: p.Count, StartAt: p.StartAt.UTC(),
	}
	if p.open() {
		s.Model = openModel
	}
	return s
}
