package load

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"
)

// These limits are far beyond any machine's reach, and keep the arithmetic of
// a run and of a merge from overflowing.
const (
	maxConcurrency = 1_000_000
	maxRate        = 1e9
	maxShards      = 10_000
	maxStages      = 1000
	maxScenarios   = 64
	maxWeight      = 1_000_000
	maxDuration    = 365 * 24 * time.Hour
)

// FieldError says what is wrong with a field of a Plan.
type FieldError struct {
	Field   string // such as "Rate"
	problem string // in which {Name} stands for another field
}

func (e *FieldError) Error() string {
	return "load: Plan: " + e.Describe(func(field string) string { return field })
}

var fieldInProblem = regexp.MustCompile(`\{\w+\}`)

// Describe returns the message, with each field called what name returns for
// it. A command can so speak of its flags.
func (e *FieldError) Describe(name func(field string) string) string {
	return name(e.Field) + " " + fieldInProblem.ReplaceAllStringFunc(e.problem, func(field string) string {
		return name(field[1 : len(field)-1])
	})
}

// fieldRule is one way in which a field can be wrong.
type fieldRule struct {
	broken         bool
	field, problem string
}

func firstBroken(rules []fieldRule) error {
	for _, rule := range rules {
		if rule.broken {
			return &FieldError{rule.field, rule.problem}
		}
	}
	return nil
}

// Validate reports what Run would refuse in the plan, apart from its Client.
// The error is a *FieldError, unless a request or a threshold is malformed.
func (p Plan) Validate() error {
	p = p.withDefaults()
	if err := firstBroken(slices.Concat(p.workRules(), p.shapeRules())); err != nil {
		return err
	}
	for i := range p.Requests {
		if err := p.Requests[i].Request.Validate(); err != nil {
			return fmt.Errorf("load: Plan: Requests[%d]: %w", i, err)
		}
	}
	_, err := parseThresholds(p.Thresholds)
	return err
}

func (p *Plan) workRules() []fieldRule {
	list, single, mix := len(p.Requests) > 0, p.Scenario != nil, len(p.Mix) > 0
	names := map[string]bool{"": true}
	for _, scenario := range p.Mix {
		names[scenario.Name] = true
	}
	return []fieldRule{
		{!list && !single && !mix, "Requests", "is empty: give either {Requests}, a {Scenario} or a {Mix}"},
		{list && single, "Scenario", "is one too many: give either {Requests} or a {Scenario}"},
		{mix && (list || single), "Mix", "takes the place of {Requests} or a {Scenario}"},
		{len(p.Steps) > 0 && !single, "Steps", "needs a {Scenario}"},
		{slices.ContainsFunc(p.Requests, func(s Step) bool { return s.Request.BodyReader != nil }), "Requests", "are sent many times, so they need a Body rather than a BodyReader"},
		{len(p.Mix) > maxScenarios, "Mix", "has more than 64 scenarios"},
		{len(names) <= len(p.Mix), "Mix", "needs a different name for each scenario"},
		{slices.ContainsFunc(p.Mix, func(s Scenario) bool { return s.Run == nil }), "Mix", "has a scenario with no Run"},
		{slices.ContainsFunc(p.Mix, func(s Scenario) bool { return s.Weight < 0 || s.Weight > maxWeight }), "Mix", "has a weight that is not between 1 and 1,000,000"},
	}
}

func (p *Plan) shapeRules() []fieldRule {
	badRate := func(rate float64) bool { return !(rate >= 0 && rate <= maxRate) }
	badDuration := func(d time.Duration) bool { return d < 0 || d > maxDuration }
	badStage := func(s Stage) bool { return badRate(s.Rate) || badDuration(s.Duration) }
	badUserStage := func(s UserStage) bool { return s.Users < 0 || s.Users > maxConcurrency || badDuration(s.Duration) }
	shape := p.profile()
	idle := newCurve(shape.from, shape.stages).startsBy(math.Inf(1)) == 0
	return []fieldRule{
		{p.Concurrency < 0, "Concurrency", "is negative"},
		{p.Concurrency > maxConcurrency, "Concurrency", "is above 1,000,000"},
		{p.Users < 0 || p.Users > maxConcurrency, "Users", "is not between 0 and 1,000,000"},
		{p.Users > 0 && (!p.open() || len(p.Requests) > 0), "Users", "needs a scenario, and {Rate} or {Stages}"},
		{badRate(p.Rate), "Rate", "is not between 0 and 1e9"},
		{len(p.Stages) > maxStages, "Stages", "has more than 1,000 stages"},
		{slices.ContainsFunc(p.Stages, badStage), "Stages", "needs rates from 0 to 1e9, and times from 0 to a year"},
		{len(p.Stages) > 0 && idle, "Stages", "would schedule nothing"},
		{len(p.Ramp) > 0 && p.open(), "Ramp", "sets the number of users, so it excludes {Rate} and {Stages}"},
		{len(p.Ramp) > maxStages, "Ramp", "has more than 1,000 stages"},
		{slices.ContainsFunc(p.Ramp, badUserStage), "Ramp", "needs from 0 to 1,000,000 users, and times from 0 to a year"},
		{len(p.Ramp) > 0 && idle, "Ramp", "would start no user"},
		{p.Poisson && !p.open(), "Poisson", "needs {Rate} or {Stages}"},
		{badDuration(p.Duration), "Duration", "is not between 0 and a year"},
		{badDuration(p.Warmup), "Warmup", "is not between 0 and a year"},
		{p.Count < 0, "Count", "is negative"},
		{!p.Shard.valid(), "Shard", "is not i/n with 0 <= i < n <= 10,000"},
		{time.Until(p.StartAt) > maxDuration, "StartAt", "is more than a year away"},
		{p.ProgressEvery < 0, "ProgressEvery", "is negative"},
	}
}

// CheckScopes finds a threshold on a step or a scenario that the plan does not
// name, before the run rather than after it. It suits only a plan whose
// scenarios list all their Steps.
func (p Plan) CheckScopes() error {
	thresholds, err := parseThresholds(p.Thresholds)
	if err != nil || !slices.ContainsFunc(thresholds, func(t threshold) bool { return t.scope != "" }) {
		return err
	}
	p = p.withDefaults()
	planned := newRecorder(&p).close(0)
	for _, t := range thresholds {
		if _, found := planned.scope(t.scope); !found {
			var names []string
			for _, step := range planned.Steps[:min(len(planned.Steps), 12)] {
				names = append(names, step.Label())
			}
			return fmt.Errorf("load: threshold %q names no step; the steps are %q", t.text, names)
		}
	}
	return nil
}
