package describe

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/asynchttp/asynchttp"
	"github.com/asynchttp/asynchttp/load"
)

// Failure is the failed requests of one kind in one step.
type Failure struct {
	load.Failure
	Step string // "" where the result does not say, or the run is of one URL
}

func (f Failure) String() string {
	return Text(Count(f.Count) + " × " + f.Kind + when(f.Step != "", " in "+f.Step))
}

// Failures returns a run's failures by step and kind, commonest first.
func Failures(r *load.Result) (all []Failure) {
	if r.Format == 1 || len(r.Steps) == 1 && !r.Settings.Scenario {
		for _, failure := range r.Failures {
			all = append(all, Failure{failure, ""})
		}
		return all
	}
	for _, step := range r.Steps {
		for _, failure := range step.Failures {
			all = append(all, Failure{failure, step.Label()})
		}
	}
	slices.SortStableFunc(all, func(a, b Failure) int { return cmp.Compare(b.Count, a.Count) })
	return all
}

// limits words the client's errors that name a field of its Config.
var limits = []struct {
	cause error
	text  string
}{
	{asynchttp.ErrTotalTimeout, "not finished within --timeout"},
	{asynchttp.ErrAttemptTimeout, "not finished within the step's @timeout"},
	{asynchttp.ErrHeadTimeout, "no response within the step's @timeout"},
	{asynchttp.ErrStallTimeout, "nothing arrived for too long"},
	{asynchttp.ErrConnectTimeout, "not connected in time"},
	{asynchttp.ErrLeaseTimeout, "no connection became free in time"},
	{asynchttp.ErrBodyTooLarge, "the body is over 256 MiB"},
	{asynchttp.ErrHeaderTooLarge, "the head is over 256 KiB"},
	{asynchttp.ErrTooManyRedirects, "more than 20 redirects"},
}

// Cause returns why a request failed, in the command's terms. It leaves out the
// URL, whose path may hold a secret.
func Cause(err error) string {
	failure, ok := errors.AsType[*asynchttp.Error](err)
	if !ok {
		return strings.TrimPrefix(err.Error(), "load: ")
	}
	for _, limit := range limits {
		if errors.Is(err, limit.cause) {
			return limit.text + when(failure.Timeout() && failure.Response != nil, ", while the body was arriving")
		}
	}
	return failure.Err.Error()
}
