package describe

import (
	"fmt"

	"github.com/asynchttp/asynchttp/load"
)

// Outcome is how a run ended.
type Outcome string

// The outcomes. Where several apply, the first counts.
const (
	Interrupted Outcome = "INTERRUPTED"
	Invalid     Outcome = "INVALID"
	Failed      Outcome = "FAILED"
	WithErrors  Outcome = "PASSED WITH ERRORS"
	Fine        Outcome = "OK"
)

// Passed reports whether the command exits with 0.
func (o Outcome) Passed() bool { return o == Fine || o == WithErrors }

// Judge returns a run's outcome, and the reason for it.
func Judge(r *load.Result) (Outcome, string) {
	breakdown, missed := r.Breakdown(), missed(r.Thresholds)
	switch {
	case r.Interrupted:
		return Interrupted, "the figures cover the run until then"
	case !r.Valid:
		return Invalid, "the figures describe this machine, not the server"
	case len(r.Trials) > 0 && r.MaxRate == 0 && r.Err() != nil:
		return Failed, "no rate met the thresholds"
	case breakdown != "" || missed != "":
		return Failed, list(breakdown, missed)
	case r.Requests.Errors() > 0:
		return WithErrors, list(highestRate(r), Percent(r.Requests.ErrorRate())+" errors",
			met(r.Thresholds), when(len(r.Thresholds) == 0, "and no threshold to judge them by"))
	}
	return Fine, list(highestRate(r), met(r.Thresholds), when(len(r.Thresholds) == 0, "no errors"))
}

func highestRate(r *load.Result) string {
	return when(r.MaxRate > 0, "the highest rate is "+when(r.GeneratorLimited, "at least ")+Rate(r.MaxRate))
}

func met(verdicts []load.Verdict) string {
	return when(len(verdicts) > 0, CountOf(int64(len(verdicts)), "threshold")+" met")
}

func missed(verdicts []load.Verdict) string {
	n := 0
	for _, verdict := range verdicts {
		if !verdict.Passed {
			n++
		}
	}
	return when(n > 0, fmt.Sprintf("%d of %s missed", n, CountOf(int64(len(verdicts)), "threshold")))
}

// TrialVerdict returns a word for how one trial of a search ended.
func TrialVerdict(search *load.Result, trial load.Trial) string {
	switch {
	case trial.Passed && trial.Rate == search.MaxRate:
		return "highest"
	case trial.Passed:
		return "passed"
	case trial.Valid:
		return "failed"
	}
	return "invalid"
}
