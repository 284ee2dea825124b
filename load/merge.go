package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Merge joins all the shards of one run, given in any order, and judges their
// thresholds again on the whole. Counts and histograms add up exactly. The run
// lasts from the first shard's start to the last one's end, and is valid only
// if every shard is. A whole run on its own merges to itself.
//
// The error names a shard that is damaged, repeated, missing or of another run.
func Merge(shards ...*Result) (*Result, error) {
	shards = slices.Clone(shards)
	if err := sortShards(shards); err != nil {
		return nil, fmt.Errorf("load: %w", err)
	}
	if len(shards) == 1 {
		whole := *shards[0]
		return &whole, nil
	}

	byStart := func(a, b *Result) int { return a.Start.Compare(b.Start) }
	first, last := slices.MinFunc(shards, byStart), slices.MaxFunc(shards, byStart)
	whole := &Result{
		Format: first.Format, Settings: first.Settings, Shard: Shard{0, 1}, Merged: len(shards), Start: first.Start,
		Statuses: map[int]int64{}, Protocols: map[string]int64{}, Steps: []StepResult{},
	}
	if skew := last.Start.Sub(first.Start); skew > noticeableSkew {
		whole.Warnings = []string{fmt.Sprintf(
			"shard %v began %v after shard %v, so the full load was not applied throughout; give the shards one start time",
			last.Shard, skew.Round(100*time.Millisecond), first.Shard)}
	}

	var origins hosts
	var thresholds []string
	for _, shard := range shards {
		whole.absorb(shard)
		for _, origin := range shard.Hosts {
			origins.addOrigin(origin)
		}
		for _, verdict := range shard.Thresholds {
			if len(thresholds) <= maxThresholds && !slices.Contains(thresholds, verdict.Threshold) {
				thresholds = append(thresholds, verdict.Threshold)
			}
		}
	}
	whole.Hosts = origins.sorted()
	whole.conclude()
	if err := whole.check(); err != nil {
		return nil, fmt.Errorf("load: the shards do not add up to a run: %w", err)
	}
	if err := whole.Judge(thresholds...); err != nil {
		return nil, err
	}
	return whole, nil
}

// sortShards puts the shards in order, if they are sound and make up one run.
func sortShards(shards []*Result) error {
	if len(shards) == 0 || slices.Contains(shards, nil) {
		return errors.New("there is no result to merge")
	}
	for _, shard := range shards {
		if err := shard.check(); err != nil {
			return fmt.Errorf("%s is damaged: %w", shard.describe(), err)
		}
		if what := shards[0].differsIn(shard); what != "" {
			return fmt.Errorf("%s and %s are of different runs: they differ in %s", shards[0].describe(), shard.describe(), what)
		}
	}
	slices.SortStableFunc(shards, func(a, b *Result) int { return cmp.Compare(a.Shard.Index, b.Shard.Index) })
	present := make([]*Result, shards[0].Shard.Of)
	for _, shard := range shards {
		if twin := present[shard.Shard.Index]; twin != nil {
			return fmt.Errorf("%s is repeated%s", twin.describe(), shard.origin())
		}
		present[shard.Shard.Index] = shard
	}
	return missingFrom(present)
}

func missingFrom(present []*Result) error {
	const listed = 10
	var missing []string
	for i, shard := range present {
		if shard == nil {
			missing = append(missing, Shard{i, len(present)}.String())
		}
	}
	switch {
	case len(missing) == 0:
		return nil
	case len(missing) == 1:
		return fmt.Errorf("shard %s is missing", missing[0])
	case len(missing) > listed:
		missing = append(missing[:listed], fmt.Sprintf("and %d more", len(missing)-listed))
	}
	return fmt.Errorf("shards %s are missing", strings.Join(missing, ", "))
}

func (r *Result) describe() string { return "shard " + r.Shard.String() + r.origin() }

func (r *Result) origin() string {
	if r.source == "" {
		return ""
	}
	return " (" + r.source + ")"
}

// differsIn names a setting that shows two results to be of different runs, or "".
func (r *Result) differsIn(other *Result) string {
	a, b := r.Settings, other.Settings
	sameShare := func(a, b ScenarioResult) bool { return a.Name == b.Name && a.Weight == b.Weight }
	for _, setting := range []struct {
		same bool
		name string
	}{
		{r.Shard.Of == other.Shard.Of, "the number of shards"},
		{r.Format == other.Format, "the format of their files"},
		{a.Name == b.Name, "name"},
		{slices.EqualFunc(r.Scenarios, other.Scenarios, sameShare), "the mix of scenarios"},
		{a.Model == b.Model, "model"},
		{a.Concurrency == b.Concurrency, "concurrency"},
		{a.Rate == b.Rate && a.Poisson == b.Poisson, "rate"},
		{slices.Equal(a.Stages, b.Stages), "stages"},
		{slices.Equal(a.Ramp, b.Ramp), "ramp"},
		{a.Seconds == b.Seconds, "duration"},
		{a.WarmupSeconds == b.WarmupSeconds, "warm-up"},
		{a.Count == b.Count, "count"},
		{a.StartAt.Equal(b.StartAt), "start time"},
	} {
		if !setting.same {
			return setting.name
		}
	}
	return ""
}
