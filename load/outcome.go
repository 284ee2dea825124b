package load

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Err returns nil if the run was valid and uninterrupted, met every threshold
// and has no Breakdown. Otherwise it gives each reason.
func (r *Result) Err() error {
	var reasons []string
	for _, cause := range r.Invalid {
		reasons = append(reasons, "invalid run: "+cause)
	}
	if r.Interrupted {
		reasons = append(reasons, "interrupted")
	}
	if shortfall := r.shortfall(); shortfall != "" {
		reasons = append(reasons, shortfall)
	}
	if reasons == nil {
		return nil
	}
	return errors.New("load: " + strings.Join(reasons, "; "))
}

// shortfall says what the server fell short in, or returns "".
func (r *Result) shortfall() string {
	var reasons []string
	if breakdown := r.Breakdown(); breakdown != "" {
		reasons = append(reasons, breakdown)
	}
	for _, v := range r.Thresholds {
		if !v.Passed {
			reasons = append(reasons, fmt.Sprintf("threshold %s failed: %s", v.Threshold, v.Actual))
		}
	}
	return strings.Join(reasons, "; ")
}

// Breakdown says why the run fails whatever its latency was, or returns "". That
// is so if no request succeeded, no iteration finished, or a search ran out of
// data before it had found a rate. It is also so if most requests or iterations
// failed, unless a threshold that the run met allows for that, as
// "error_rate<90%" does.
func (r *Result) Breakdown() string {
	mostFailed := func(c Counts, what string) string {
		return fmt.Sprintf("most %s failed: %s%%", what, significant(100*c.ErrorRate(), 3))
	}
	switch {
	case r.Requests.OK == 0:
		return "no request succeeded"
	case (r.Settings.Scenario || r.Iterations.Scheduled > 0) && r.Iterations.OK+r.Iterations.Failed == 0:
		return "no iteration finished"
	case r.Exhausted && len(r.Trials) > 0 && r.MaxRate == 0:
		return "the data or the users ran out before any rate had passed"
	case slices.ContainsFunc(r.Thresholds, allowsMostToFail):
		return ""
	case r.Requests.ErrorRate() > 0.5:
		return mostFailed(r.Requests, "requests")
	case r.Iterations.ErrorRate() > 0.5:
		return mostFailed(r.Iterations, "iterations")
	}
	return ""
}

func allowsMostToFail(v Verdict) bool {
	t, err := parseThreshold(v.Threshold)
	return err == nil && v.Passed && t.boundsErrors() && t.limit >= 0.5
}
