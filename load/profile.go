package load

import "time"

// profile is a level over time: a rate, or a number in flight. It runs in
// straight lines from one stage's level to the next.
type profile struct {
	from   float64
	stages []Stage
}

// at returns the level at a time. After the last stage it stays as it is.
func (p profile) at(t time.Duration) float64 {
	level := p.from
	for _, stage := range p.stages {
		if t < stage.Duration {
			return level + (stage.Rate-level)*t.Seconds()/stage.Duration.Seconds()
		}
		t, level = t-stage.Duration, stage.Rate
	}
	return level
}

// first returns the first level above zero, or 0.
func (p profile) first() float64 {
	level := p.at(0)
	for _, stage := range p.stages {
		if level == 0 {
			level = stage.Rate
		}
	}
	return level
}

func (p profile) peak() float64 {
	peak := p.from
	for _, stage := range p.stages {
		peak = max(peak, stage.Rate)
	}
	return peak
}

// length returns how long the stages last, or just over maxDuration.
func (p profile) length() (total time.Duration) {
	for _, stage := range p.stages {
		total = min(total+stage.Duration, maxDuration+1)
	}
	return total
}
