package load

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"
)

// Trial is one run of FindRate's search.
type Trial struct {
	Rate     float64      `json:"rate"` // starts a second
	Passed   bool         `json:"passed"`
	Valid    bool         `json:"valid"`            // false: the generator could not keep this rate
	Reason   string       `json:"reason,omitempty"` // why it did not pass
	RPS      float64      `json:"rps"`
	Requests Counts       `json:"requests"`
	Latency  Distribution `json:"latency_ms"`
}

// FirstTrialRate is where FindRate begins if the plan has no Rate.
const FirstTrialRate = 100

const (
	defaultErrorLimit = "error_rate<1%" // or a server that sheds load quickly would meet any limit on latency

	searchGrowth    = 4    // between trials, until one has passed and one has failed
	searchPrecision = 1.05 // between the highest pass and the lowest failure, at the end
	trialBudget     = 12   // within which a failure may be tried again
	fewestStarts    = 5    // in a trial that is still worth running
)

// FindRate searches for the highest rate at which the plan meets its thresholds.
// It makes a series of runs, each of the plan's Warmup and Duration, beginning at
// the plan's Rate. Unless a threshold limits the errors, it adds
// "error_rate<1%".
//
// The result is that of the best trial, or of the last if none passed, with
// MaxRate, Trials and GeneratorLimited filled in. An error is as Run's.
func FindRate(ctx context.Context, plan Plan) (*Result, error) {
	plan.Rate, plan.Duration = cmp.Or(plan.Rate, FirstTrialRate), cmp.Or(plan.Duration, defaultDuration)
	if err := plan.validateSearch(); err != nil {
		return nil, err
	}
	if thresholds, _ := parseThresholds(plan.Thresholds); !slices.ContainsFunc(thresholds, threshold.boundsErrors) {
		plan.Thresholds = append(slices.Clip(plan.Thresholds), defaultErrorLimit)
	}
	s := search{lowestRate: fewestStarts / plan.Duration.Seconds()}
	report := plan.OnProgress
	if report != nil {
		plan.OnProgress = func(p Progress) {
			p.Trial = len(s.trials) + 1
			report(p)
		}
	}
	for {
		result, err := Run(ctx, plan)
		if err != nil {
			return nil, err
		}
		if result.Exhausted && s.best == nil {
			s.trials = append(s.trials, unfinishedTrial(result))
		}
		if result.Interrupted || result.Exhausted {
			return s.result(result), nil
		}
		plan.Rate, plan.StartAt = s.next(result), time.Time{}
		if plan.Rate == 0 {
			return s.result(result), nil
		}
	}
}

func (p *Plan) validateSearch() error {
	const chosenBySearch = "cannot be set in a search, which chooses each trial's rate and runs it for {Duration}"
	thresholds, _ := parseThresholds(p.Thresholds) // Validate reports the error
	return cmp.Or(firstBroken([]fieldRule{
		{len(p.Thresholds) == 0, "Thresholds", "must say what a rate has to meet, such as p99<200ms"},
		{slices.ContainsFunc(thresholds, func(t threshold) bool { return t.metric.name == "rps" }), "Thresholds", "cannot limit rps in a search, which varies it"},
		{len(p.Stages) > 0, "Stages", chosenBySearch},
		{len(p.Ramp) > 0, "Ramp", chosenBySearch},
		{p.Count != 0, "Count", chosenBySearch},
		{p.Shard.Of > 1, "Shard", "cannot be set in a search, since each trial's rate depends on the whole of the last"},
	}), p.Validate())
}

// search is what the trials so far have shown.
type search struct {
	trials     []Trial
	best       *Result // the highest pass
	failure    *Result // the lowest failure
	lowestRate float64
	repeated   float64 // the latest rate to be tried twice
}

func unfinishedTrial(r *Result) Trial {
	trial := trialOf(r)
	trial.Passed, trial.Reason = false, "its data or its users ran out"
	return trial
}

func trialOf(r *Result) Trial {
	trial := Trial{Rate: r.Settings.Rate, Passed: r.Err() == nil, Valid: r.Valid, Reason: r.shortfall(), RPS: r.RPS, Requests: r.Requests, Latency: r.Latency}
	if !r.Valid {
		trial.Reason = r.Invalid[0]
	}
	return trial
}

// next takes in a trial, and returns the rate to try next, or 0 when the search is over.
func (s *search) next(r *Result) float64 {
	trial := trialOf(r)
	s.trials = append(s.trials, trial)
	switch {
	case trial.Passed:
		s.best = r
	case s.mayBeAHiccup(r):
		s.repeated = trial.Rate
		return trial.Rate
	default:
		s.failure = r
	}
	return s.narrow()
}

// mayBeAHiccup reports whether a failed trial is worth one more try. A failure
// caps the search for good, and a moment's stall can cause one in a server that
// otherwise kept up.
func (s *search) mayBeAHiccup(r *Result) bool {
	keptUp := r.Requests.Failed == 0 && r.RateSeconds <= 1.02*r.SendingSeconds
	span, bracketing := float64(searchGrowth), 1
	if s.best != nil {
		span, bracketing = r.Settings.Rate/s.best.Settings.Rate, 0
	}
	halvings := max(int(math.Ceil(math.Log2(math.Log(span)/math.Log(searchPrecision)))), 0)
	return keptUp && s.repeated != r.Settings.Rate && len(s.trials)+1+bracketing+halvings <= trialBudget && (s.best != nil || s.failure == nil)
}

// narrow returns a rate beyond the trials so far or between them, or 0.
func (s *search) narrow() float64 {
	var next float64
	switch {
	case s.failure == nil:
		next = s.best.Settings.Rate * searchGrowth
	case s.best == nil:
		next = s.failure.Settings.Rate / searchGrowth
		if next < s.lowestRate {
			return 0
		}
	case s.failure.Settings.Rate > s.best.Settings.Rate*searchPrecision:
		next = math.Sqrt(s.best.Settings.Rate * s.failure.Settings.Rate)
	}
	if next == 0 || next > maxRate {
		return 0
	}
	rounded, _ := parseRate(fmt.Sprintf("%.3g", next))
	return rounded
}

// result returns the outcome of a search whose latest run was last.
func (s *search) result(last *Result) *Result {
	r := cmp.Or(s.best, last)
	r.Trials, r.Interrupted = s.trials, last.Interrupted
	r.GeneratorLimited = s.failure != nil && s.failure.generatorLimited()
	if s.best != nil {
		r.MaxRate = s.best.Settings.Rate
	}
	w := warnings(r.Warnings)
	w.addIf(s.best != nil && r.GeneratorLimited, "the generator was the limit, so the server may take a higher rate; use more cores, or a faster machine")
	w.addIf(s.best != nil && last.Exhausted, "the search ended early because its data or its users had run out, so the server may take a higher rate")
	r.Warnings = w
	return r
}

// generatorLimited reports whether a failed run is the generator's doing. One
// that is late in making starts is as late in reading replies, so its lag need
// be only a good part of the latency.
func (r *Result) generatorLimited() bool {
	lag := r.Lag.Percentile(99)
	return !r.Valid || r.Requests.Errors() == 0 && lag > noticeableLag && lag >= r.Latency.Percentile(99)/4
}
